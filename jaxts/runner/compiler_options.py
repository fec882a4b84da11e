"""The options with which XLA compiles a program, and the turns that programs take to autotune."""

import contextlib
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxts.data import cache
from jaxts.runtime import platform


def compiler_options(*, brief: bool, autotune: bool, graphs: bool) -> dict[str, Any]:
    """The platform's options, less any that the user has set in `XLA_FLAGS`."""
    own = platform.current()
    options = {
        **own.options,
        **(own.brief_options if brief else {}),
        **({} if autotune else own.untuned_options),
        **(own.graph_options if graphs else {}),
    }
    given = _set_by_user()
    return {name: value for name, value in options.items() if name not in given}


@contextlib.contextmanager
def turn_to_autotune() -> Iterator[dict[str, Any]]:
    """Wait until no other run on this host autotunes. Gives the option that keeps the results.

    Autotuning times kernels on the device, and stalls when many processes do that at once.
    """
    folder, option = cache.folder() / "autotuning", "xla_gpu_per_fusion_autotune_cache_dir"
    with contextlib.ExitStack() as held:
        keeping = {}
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            for own in (cache.folder(), folder):
                cache.private_folder(own)
            held.enter_context(filelock.FileLock(folder / f"{socket.gethostname()}.lock"))
            keeping = {} if option in _set_by_user() else {option: str(folder)}
        yield keeping


def xla_flags() -> str:
    """The user's flags. XLA reads a value that does not start with a flag as a file's name."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    return Path(flags).read_text() if flags and not flags.startswith("--") else flags


def _set_by_user() -> list[str]:
    return re.findall(r"(?<!\S)--(\w+)", xla_flags())
