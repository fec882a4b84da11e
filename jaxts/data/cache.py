"""Decoded data on disk. An entry is named for all that decides its content, so none goes stale."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import filelock
import numpy as np

from jaxts.data.arrays import LazyRows, on_disk

_LAYOUT = 1  # raise it when the same key would give other content


def folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("JAXTS_CACHE") or Path(base, "jaxts"))


def entry(key: Iterable[object], suffix: str, write: Callable[[Path], None]) -> Path:
    """The file for `key`. `write` makes it, under another name, if it is not there yet."""
    name = hashlib.sha256(repr((_LAYOUT, *key)).encode()).hexdigest()[:32]
    path = folder() / f"{name}{suffix}"
    if path.exists():
        return path
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds copies of users' data
    partial = path.with_suffix(".partial")
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            try:
                write(partial)
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    return path


def rows(key: Iterable[object], count: int, make: Callable[[], Iterable[np.ndarray]]) -> LazyRows:
    """The `count` rows that `make` yields in chunks, which is called only the first time."""

    def write(path: Path) -> None:
        with path.open("wb") as file:
            for chunk in make():
                if not file.tell():
                    header = {
                        "descr": np.lib.format.dtype_to_descr(chunk.dtype),
                        "fortran_order": False,
                        "shape": (count, *chunk.shape[1:]),
                    }
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(np.ascontiguousarray(chunk).data)

    return on_disk(entry(key, ".npy", write))
