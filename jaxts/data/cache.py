"""Decoded data on disk. An entry is named for all that decides its content, so none goes stale."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import filelock
import numpy as np

from jaxts.data.arrays import LazyRows, on_disk
from jaxts.files import replacing

_LAYOUT = 1  # raise it when the same key would give other content


def folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("JAXTS_CACHE") or Path(base, "jaxts"))


def entry(
    key: Iterable[object],
    suffix: str,
    write: Callable[[BinaryIO, Path], None],
    is_whole: Callable[[Path], bool],
) -> Path:
    """The file for `key`. `write` fills it if it is not there yet, or has been damaged."""
    name = hashlib.sha256(repr((_LAYOUT, *key)).encode()).hexdigest()[:32]
    path = folder() / f"{name}{suffix}"

    def is_usable() -> bool:
        try:
            return is_whole(path)
        except (OSError, ValueError, EOFError):
            return False

    if not is_usable():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds users' data
        with filelock.FileLock(path.with_suffix(".lock")):
            if not is_usable():
                with replacing(path) as file:
                    write(file, path)
    return path


def rows(key: Iterable[object], count: int, make: Callable[[], Iterable[np.ndarray]]) -> LazyRows:
    """The `count` rows that `make` yields in chunks, which is called only the first time."""

    def write(file: BinaryIO, _: Path) -> None:
        for chunk in make():
            if not file.tell():
                header = {
                    "descr": np.lib.format.dtype_to_descr(chunk.dtype),
                    "fortran_order": False,
                    "shape": (count, *chunk.shape[1:]),
                }
                np.lib.format.write_array_header_1_0(file, header)
            file.write(np.ascontiguousarray(chunk).data)

    return on_disk(entry(key, ".npy", write, lambda path: len(on_disk(path)) == count))
