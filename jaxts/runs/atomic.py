"""Writing a file so that a kill leaves the old content or the new, never a part."""

import os
from pathlib import Path


def partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def write_atomically(path: Path, text: str) -> None:
    partial = partial_path(path)
    with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
