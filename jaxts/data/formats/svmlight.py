"""svmlight (LIBSVM) files: `label index:value index:value ...`."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.dataset import Dataset
from jaxts.data.formats.text import Text
from jaxts.data.labels import LabelUse, labels_by_line
from jaxts.data.layouts import MAX_FEATURES, checked
from jaxts.errors import InputError

SVMLIGHT_LINE = re.compile(r"([^\s:#]+\s+)?(qid:\d+\s+)?\d+:[-+.\d][-+.\deE]*(\s+\d+:|\s*#|$)")


def read_svmlight(text: Text, use: LabelUse) -> Dataset:
    path = text.path
    # Labels are set aside, so that a target's may be absent or malformed.
    numbers, cells, rows = [], [], []
    for number, line in text.numbered_lines():
        if words := line.partition("#")[0].split():
            numbers.append(number)
            cells.append("" if ":" in words[0] else words.pop(0))
            rows.append(" ".join(["0", *words]).encode())
            if not words and not re.fullmatch(r"[-+.\deE?]+", cells[-1]):
                raise InputError(f"{path}: line {number}, {line[:40]!r}, has no index:value pairs")
    if not rows:
        raise InputError(f"{path}: is empty")
    if use == "required" and (several := [row for row, own in enumerate(cells) if "," in own]):
        cause = f"line {numbers[several[0]]} has several labels, and a row takes one"
        raise InputError(f"{path}: {cause}")
    matrix = _parse(path, rows, numbers)
    labels, notes = labels_by_line(str(path), cells, numbers, use)
    if not any(cells) and (blank := numbers[-1] - numbers[0] + 1 - len(numbers)):
        notes += (f"{path}: {blank:,} empty lines are not rows; write a row of zeros as 0:0",)
    from_one = bool(matrix.nnz and matrix.indices.min() > 0)
    dense = from_one and all(row.count(b":") == matrix.shape[1] - 1 for row in rows)
    if from_one and not dense:
        notes += (f"{path}: index 0 never occurs, so the first feature is zero in every row",)
    x = checked(str(path), matrix)
    return Dataset(str(path), x, labels, notes=notes, open_width=True, counts_from_one=dense)


def _parse(path: Path, rows: list[bytes], numbers: list[int]) -> Any:
    from sklearn.datasets import load_svmlight_file

    try:
        # Index i is always column i. Guessing the base for each file could shift one of two.
        matrix = load_svmlight_file(io.BytesIO(b"\n".join(rows)), zero_based=True)[0]
        if matrix.shape[1] > MAX_FEATURES:
            raise OverflowError
        if not np.isfinite(matrix.data).all():
            raise ValueError("it holds a NaN or an infinity")
    except (ValueError, OverflowError) as error:
        if (half := len(rows) // 2) > 0:  # the parser names no line, so halve until one is left
            _parse(path, rows[:half], numbers[:half])
            _parse(path, rows[half:], numbers[half:])
        too_wide = f"an index is beyond the limit of {MAX_FEATURES:,} features"
        cause = too_wide if isinstance(error, OverflowError) else str(error)[:120]
        where = f"{path}: line {numbers[0]}"
        raise InputError(f"{where} cannot be read as svmlight ({cause})") from None
    return matrix
