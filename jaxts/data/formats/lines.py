"""Text files with one row to a line."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxts.data.faults import blamed_on
from jaxts.data.formats.npz import open_npy
from jaxts.data.formats.roles import LABEL_NAMES
from jaxts.data.labels import checked_labels, column_labels
from jaxts.data.layouts import check_loaded_size
from jaxts.errors import InputError


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    with blamed_on(path, "text"), path.open(encoding="utf-8-sig") as file:
        check_loaded_size(str(path), path.stat().st_size)
        for number, line in enumerate(file, 1):
            if text := line.strip():
                yield number, text


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def read_label_file(path: Path, rows: int) -> np.ndarray:
    """An `.npy`, or text with one label to a line."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() == ".npy":
        return checked_labels(str(path), open_npy(path)[:], rows)
    lines = [(number, unquoted(text)) for number, text in numbered_lines(path)]
    if lines and lines[0][1].lower() in LABEL_NAMES:
        # A header, unless it is also the name of a class.
        lines = lines if any(text == lines[0][1] for _, text in lines[1:]) else lines[1:]
    if len(lines) != rows:
        raise InputError(f"{path}: holds {len(lines):,} labels, one to a line, for {rows:,} rows")
    return column_labels(str(path), [text for _, text in lines], lambda r: f"line {lines[r][0]}")
