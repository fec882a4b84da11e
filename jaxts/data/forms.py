"""The forms that data may take in Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxts.data.dataset import Dataset
from jaxts.data.tables.encoding import Encoding
from jaxts.errors import InputError

One = str | os.PathLike[str] | ArrayLike | tuple[Any, Any] | Mapping[str, Any] | Dataset
Data = One | Sequence[One]
"""A path, `tfds:NAME[:SPLIT]`, an array, a DataFrame, a Series, `(x, y)` or a mapping of both; or
a list."""


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")  # without importing pandas


def is_texts(data: Any) -> bool:
    """Whether it is a Series, or an array of one axis, with strings."""
    if getattr(data, "ndim", 0) != 1 or data.dtype.kind not in "OUT":
        return False
    return any(isinstance(cell, str) for cell in data)


def is_list_of_inputs(data: Any, *, of_rows: bool) -> bool:
    """A list of rows or of single images is not: it is an array, as it is to NumPy.

    `of_rows` says that rows are expected, so that an item with two axes is no image.
    """

    def is_input(item: Any) -> bool:
        if isinstance(item, tuple):
            return len(item) == 2 and (is_input(item[0]) or np.ndim(item[0]) > 1)
        is_whole_input = isinstance(item, str | os.PathLike | Mapping | Dataset)
        if is_whole_input or is_frame(item) or is_texts(item):
            return True
        shape: Sequence[int] = getattr(item, "shape", ())
        if len(shape) == 2:
            return hasattr(item, "tocsr") or of_rows
        return len(shape) == 4 or (len(shape) == 3 and min(shape[0], shape[2]) > 4)

    return isinstance(data, list) and bool(data) and is_input(data[0])


def as_pair(data: Any, name: str) -> tuple[Any, Any]:
    if not isinstance(data, Mapping):
        return data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if "x" not in data:
        raise InputError(f"{name}: has no array named x")
    return data["x"], data.get("y")


def as_table(x: Any, encoding: Encoding | None) -> Any:
    """Rows in memory that have the source's cells, and not yet its features, as a DataFrame."""
    if is_texts(x):  # its name need not be the source's
        import pandas as pd

        return pd.Series(x).to_frame().set_axis(range(1), axis="columns")
    if encoding is None or not (isinstance(x, list) or type(x) is np.ndarray):
        return x
    if not (encoding.texts or encoding.columns[0].fill + encoding.columns[0].categories):
        return x
    import pandas as pd

    cells = np.array(x, object) if isinstance(x, list) else x
    plain = not encoding.texts and cells.dtype.kind in "biuf" and np.isfinite(cells).all()
    if cells.ndim != 2 or (plain and cells.shape[1] == len(encoding.features)):
        return x
    return pd.DataFrame(cells)
