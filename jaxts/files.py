"""Writing a file so that a kill or a full disk leaves the old content or the new, never a part."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO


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
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
        with path.open(mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if error.errno and not error.filename:  # as on a full disk
            error.filename = str(name)
        raise
