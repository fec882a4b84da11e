"""Writing a file so that a kill or a full disk leaves the old content or the new, never a part.

Windows refuses to replace or remove a file that any program has open, so these wait for a reader.
"""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

Result = TypeVar("Result")
_PAUSES = (0.01, 0.04, 0.15, 0.3, *[0.5] * 59)  # seconds between tries, which add up to 30


def partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` once it is whole."""
    partial = partial_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _synced(partial, "wb", name=path) as file:
            yield file
        replace(partial, path)
    finally:
        discard(partial)


def replace(new: Path, path: Path) -> None:
    once_released(path, lambda: new.replace(path))


def remove(path: Path) -> None:
    once_released(path, lambda: path.unlink(missing_ok=True))


def discard(path: Path) -> None:
    """Remove a file that does no harm if it stays, as it will while a reader holds it."""
    with contextlib.suppress(PermissionError):
        path.unlink(missing_ok=True)


def once_released(path: Path, change: Callable[[], Result]) -> Result:
    """Call `change`, and try again for a while if another program seems to hold `path`."""
    pauses = iter(_PAUSES)
    while True:
        try:
            return change()
        except PermissionError as error:
            if not _may_change(path):
                raise
            if (pause := next(pauses, None)) is None:
                advice = f"{error.strerror}; if another program has this file open, close it"
                raise PermissionError(error.errno, advice, str(path)) from error
        time.sleep(pause)


def _may_change(path: Path) -> bool:
    """Whether the permissions allow it. If they do not, waiting would not help."""
    return all(os.access(own, os.W_OK) for own in (path, path.parent) if own.exists())


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=2) + "\n")


def append(path: Path, content: str | bytes) -> None:
    """Not atomic: whoever reads the file must allow for an end that is cut off."""
    with _synced(path, "ab", name=path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextlib.contextmanager
def _synced(path: Path, mode: str, name: Path) -> Iterator[Any]:
    try:
        with once_released(path, lambda: path.open(mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if error.errno and not error.filename:  # as on a full disk
            error.filename = str(name)
        raise
