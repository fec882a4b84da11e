"""Writing a file so that a kill leaves the old content or the new, never a part."""

import os
from pathlib import Path


def partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def write_atomically(path: Path, content: str | bytes) -> None:
    partial = partial_path(path)
    with partial.open("wb") as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
