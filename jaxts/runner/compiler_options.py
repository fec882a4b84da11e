"""The options with which XLA compiles a program, and the turns that programs take to autotune."""

import contextlib
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import jax

from jaxts.data import cache
from jaxts.runtime import platform


class Tuning(NamedTuple):
    """What is known of a program's work, from which each platform takes its options."""

    brief: bool = False  # it has so little to do that optimising it takes longer
    autotune: bool = False  # it runs long enough to repay timing several kernels for each operation
    overlap: bool = False  # its kernels are too small to fill a GPU one at a time
    graphs: bool = True  # it has not failed as a graph


def uses_graphs(tuning: Tuning) -> bool:
    """Several hosts do not: one that fell back alone would leave the others waiting."""
    return tuning.graphs and bool(platform.current().graph_options) and jax.process_count() == 1


def compiler_options(tuning: Tuning) -> dict[str, Any]:
    """The platform's options, less any that the user has set in `XLA_FLAGS`."""
    own, graphs = platform.current(), uses_graphs(tuning)
    options = {
        **own.options,
        **(own.brief_options if tuning.brief else {}),
        **({} if tuning.autotune else own.untuned_options),
        **(own.graph_options if graphs else {}),
        **(own.overlap_options if graphs and tuning.overlap else {}),
    }
    given = _set_by_user()
    return {name: value for name, value in options.items() if name not in given}


@contextlib.contextmanager
def turn_to_autotune() -> Iterator[dict[str, Any]]:
    """Wait until no other run on this host autotunes. Gives the option that keeps the results.

    Autotuning times kernels on the device, and stalls when many processes do that at once.
    """
    option = "xla_gpu_per_fusion_autotune_cache_dir"
    with contextlib.ExitStack() as held:
        keeping = {}
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            folder = cache.private_folder("autotuning")
            held.enter_context(filelock.FileLock(folder / f"{socket.gethostname()}.lock"))
            keeping = {} if option in _set_by_user() else {option: str(folder)}
        yield keeping


def xla_flags() -> str:
    """The user's flags. XLA reads a value that does not start with a flag as a file's name."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    return Path(flags).read_text() if flags and not flags.startswith("--") else flags


def _set_by_user() -> list[str]:
    return re.findall(r"(?<!\S)--(\w+)", xla_flags())
