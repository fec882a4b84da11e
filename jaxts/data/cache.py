"""Decoded data on disk. An entry is named for all that decides its content, so none goes stale."""

import contextlib
import hashlib
import io
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import filelock
import numpy as np

from jaxts.data.arrays import LazyRows, on_disk
from jaxts.files import append, discard, replace, replacing

_LAYOUT = 1  # raise it when the same key would give other content
_UNREADABLE = OSError, ValueError, EOFError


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

    def make(path: Path) -> None:
        with replacing(path) as file:
            write(file, path)

    return _made(_path(key, suffix), make, is_whole)


def rows(
    key: Iterable[object], count: int, make: Callable[[int], Iterable[np.ndarray]]
) -> LazyRows:
    """`count` rows. `make` yields those from a given row on, in chunks, until all are stored.

    The rows that it had yielded before a kill are kept.
    """

    def fill(path: Path) -> None:
        unfinished = path.with_suffix(".unfinished")
        try:
            if (done := _whole_rows(unfinished)) < count:
                for chunk in make(done):
                    header = b"" if done else _header(chunk, count)
                    append(unfinished, header + chunk.tobytes())
                    done += len(chunk)
        except Exception:  # such as a faulty image or a full disk, which no repeat gets past
            discard(unfinished)
            raise
        replace(unfinished, path)

    return on_disk(_made(_path(key, ".npy"), fill, lambda path: len(on_disk(path)) == count))


def existing_rows(key: Iterable[object], count: int) -> LazyRows | None:
    """What `rows` has stored, if anything."""
    path = _path(key, ".npy")
    return on_disk(path) if _passes(lambda p: len(on_disk(p)) == count, path) else None


def remembered(key: Iterable[object], make: Callable[[], np.ndarray]) -> np.ndarray:
    """A small array that can be made again, so a cache that cannot be written only costs time."""
    path = _path(key, ".npy")
    with contextlib.suppress(*_UNREADABLE):
        return np.load(path)
    array = make()
    with contextlib.suppress(OSError):
        private_folder()
        with replacing(path) as file:
            np.save(file, array)
    return array


def private_folder(name: str = "") -> Path:
    """Make the cache, and any subfolder, for the owner's eyes alone: they hold users' data."""
    for path in (folder(), folder() / name):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def _path(key: Iterable[object], suffix: str) -> Path:
    return folder() / (hashlib.sha256(repr((_LAYOUT, *key)).encode()).hexdigest()[:32] + suffix)


def _made(path: Path, make: Callable[[Path], None], is_whole: Callable[[Path], bool]) -> Path:
    if not _passes(is_whole, path):
        private_folder()
        with filelock.FileLock(path.with_suffix(".lock")):
            if not _passes(is_whole, path):
                make(path)
    return path


def _passes(check: Callable[[Path], bool], path: Path) -> bool:
    with contextlib.suppress(*_UNREADABLE):
        return check(path)
    return False


def _header(chunk: np.ndarray, count: int) -> bytes:
    kind, shape = np.lib.format.dtype_to_descr(chunk.dtype), (count, *chunk.shape[1:])
    fields = {"descr": kind, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), fields)
    return header.getvalue()


def _whole_rows(path: Path) -> int:
    """How many an unfinished `.npy` holds. What is not part of them is cut off."""
    with path.open("a+b") as file:
        file.seek(0)
        try:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        except ValueError:
            done = end = 0
        else:
            start, size = file.tell(), math.prod(shape[1:]) * dtype.itemsize
            done = min(shape[0], (path.stat().st_size - start) // size)
            end = done and start + done * size
        file.truncate(end)
    return done
