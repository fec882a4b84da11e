"""The one way in: any form of data, or a list of them, as `Dataset`s."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxts.data.dataset import Dataset, listed
from jaxts.data.formats import label_files
from jaxts.data.formats.delimited import read_delimited
from jaxts.data.formats.header import Known
from jaxts.data.formats.image_tables import images_in
from jaxts.data.formats.npz import open_npy
from jaxts.data.formats.text import read_text
from jaxts.data.joining import joined
from jaxts.data.labels import LabelUse, checked_labels, joined_labels, labels_for
from jaxts.data.opening import is_frame, is_text, opened
from jaxts.data.options import NO_OPTIONS, ReadOptions
from jaxts.data.tables.encoding import Encoding
from jaxts.data.tables.learning import learn
from jaxts.data.tables.roles import Sorted, sort_columns
from jaxts.data.tables.table import Table, spelt_as, title
from jaxts.errors import InputError

One = str | os.PathLike[str] | ArrayLike | tuple[Any, Any] | Mapping[str, Any] | Dataset
Data = One | Sequence[One]
"""A path, `tfds:NAME[:SPLIT]`, an array, a DataFrame, `(x, y)` or a mapping of both; or a list."""


class Expected(NamedTuple):
    """What the source was, for the data that must go with it."""

    name: str
    width: int | None  # None for images
    columns: tuple[str, ...] | None = None
    encoding: Encoding | None = None
    open_width: bool = False

    def matched(self, dataset: Dataset) -> Dataset:
        if self.width is not None:
            return dataset.with_columns(
                self.columns, self.width, self.name, may_cut=self.open_width
            )
        if dataset.is_table:
            raise InputError(f"{dataset.name}: holds feature rows, but {self.name} holds images")
        return dataset


class Source(NamedTuple):
    parts: list[Dataset]
    encoding: Encoding | None = None  # if any of them was a table
    left_out: Mapping[str, str] = {}  # its columns that are no features, and why


def read(data: Data, *, name: str, labels: LabelUse, options: ReadOptions = NO_OPTIONS) -> Dataset:
    """Data on its own, which messages call `name` unless it is a file.

    `labels` is "required" for a source, "optional" for a target, whose labels may be absent or
    faulty, and "ignored" for an input to predict.
    """
    if labels == "required":
        return joined(read_source(data, name, options).parts)
    return joined(read_parts(data, name, labels, options))


def read_source(data: Data, name: str, options: ReadOptions) -> Source:
    found = _parts(data, name, "required", options, None)
    tables = [part for part in found if isinstance(part, Sorted)]
    if not tables:
        return Source([part for part in found if isinstance(part, Dataset)])
    tables.sort(key=lambda part: part.table.header is None)
    labels = joined_labels([part.labels for part in tables if part.labels is not None])
    classes = np.split(np.unique(labels, return_inverse=True)[1], np.cumsum([*map(len, tables)]))
    encoding, left_out = learn(tables, classes[:-1], options)
    return Source([_encoded(part, encoding) for part in found], encoding, left_out)


def read_parts(
    data: Data, name: str, use: LabelUse, options: ReadOptions, expected: Expected | None = None
) -> list[Dataset]:
    """Data to go with a source. The caller has yet to see that it is `matched`."""
    encoding = expected.encoding if expected else None
    if encoding:
        options = dataclasses.replace(
            options,
            decimal=options.decimal or encoding.decimal,
            day_first=encoding.day_first if options.day_first is None else options.day_first,
        )
    return [_encoded(part, encoding) for part in _parts(data, name, use, options, expected)]


def _parts(
    data: Data, name: str, use: LabelUse, options: ReadOptions, expected: Expected | None
) -> list[Dataset | Sorted]:
    items = _items(data, expected)
    names = [f"{name}[{place}]" for place in range(len(items))] if items[1:] else [name]
    pairs = [_pair(item, own) for item, own in zip(items, names, strict=True)]
    known, encoding = _known(options, expected), expected.encoding if expected else None
    found = [
        joined(read_parts(x, own, "ignored", options, expected))
        if len(_items(x, expected)) > 1 or _items(x, expected)[0] is not x
        else opened(_as_table(x, encoding), own, use if y is None else "ignored", options, known)
        for (x, y), own in zip(pairs, names, strict=True)
    ]
    headers = [part.header for part in found if isinstance(part, Table) and part.header]
    parts = []
    for part, (_, y) in zip(found, pairs, strict=True):
        if isinstance(part, Table) and not expected:
            part = _named_alike(part, headers)
        own = _sorted(part, use if y is None else "ignored", options, expected)
        parts.append(_labelled(own, y, use, options))
    return parts


def _items(data: Any, expected: Expected | None) -> list[Any]:
    """The inputs of a list. One of rows or of single images is an array, as it is to NumPy."""

    def is_input(item: Any) -> bool:
        if isinstance(item, tuple):
            return len(item) == 2 and (is_input(item[0]) or np.ndim(item[0]) > 1)
        if isinstance(item, str | os.PathLike | Mapping | Dataset) or is_frame(item):
            return True
        shape: Sequence[int] = getattr(item, "shape", ())
        if len(shape) == 2:
            return hasattr(item, "tocsr") or bool(expected and expected.width)
        return len(shape) == 4 or (len(shape) == 3 and min(shape[0], shape[2]) > 4)

    return data if isinstance(data, list) and data and is_input(data[0]) else [data]


def _pair(data: Any, name: str) -> tuple[Any, Any]:
    if not isinstance(data, Mapping):
        return data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if "x" not in data:
        raise InputError(f"{name}: has no array named x")
    return data["x"], data.get("y")


def _known(options: ReadOptions, expected: Expected | None) -> Known:
    given = options.label_column, options.id_column, *options.ignore_column, *options.categorical
    named = {title(name).lower() for name in given if name}
    if not (encoding := expected and expected.encoding):
        return Known(named)
    columns = [column.name for column in encoding.columns]
    width = len(encoding.layout)
    return Known(named, columns, (len(columns), width - bool(encoding.label), width))


def _as_table(x: Any, encoding: Encoding | None) -> Any:
    """Rows in memory that have the source's cells, and not yet its features, as a DataFrame."""
    if not (encoding and encoding.columns[0].fill + encoding.columns[0].categories):
        return x
    if not isinstance(x, list) and type(x) is not np.ndarray:
        return x
    import pandas as pd

    cells = np.array(x, object) if isinstance(x, list) else x
    plain = cells.dtype.kind in "biuf" and np.isfinite(cells).all()
    if cells.ndim != 2 or (plain and cells.shape[1] == len(encoding.features)):
        return x
    return pd.DataFrame(cells)


def _named_alike(table: Table, headers: Sequence[tuple[str, ...]]) -> Table:
    """With the header of another source if it has none, and else in the first one's case."""
    if table.header is None:
        header = next((own for own in headers if len(own) == table.width), None)
    else:
        header = spelt_as(headers[0], table.header)
    return dataclasses.replace(table, header=header)


def _sorted(
    part: Dataset | Table, use: LabelUse, options: ReadOptions, expected: Expected | None
) -> Dataset | Sorted:
    if isinstance(part, Dataset):
        return part
    found = sort_columns(part, use, options, expected.encoding if expected else None)
    if expected and expected.width:
        return found
    return images_in(found, expected=bool(expected)) or found


def _labelled(part: Dataset | Sorted, y: Any, use: LabelUse, options: ReadOptions) -> Any:
    name = part.name if isinstance(part, Dataset) else part.table.name
    if y is None:
        if use == "required" and isinstance(part, Dataset):
            part.require_labels()
        return dataclasses.replace(part, labels=None) if use == "ignored" else part

    def read_labels() -> np.ndarray:
        if is_frame(y) and y.shape[1] > 1 and not all(isinstance(c, int) for c in y.columns):
            return from_table(opened(y, "y", use, options, Known()))
        if not isinstance(y, str | os.PathLike):
            return checked_labels(name, y, len(part))
        path, known = Path(y), _known(options, None)
        if path.suffix.lower() == ".npy" and path.is_file():
            return checked_labels(str(path), open_npy(path)[:], len(part))
        if not is_text(path):
            return from_table(opened(y, "y", use, options, known))
        text = read_text(path, options.charset)
        if label_files.is_keyed(text, known):
            return from_table(read_delimited(text, known))
        return label_files.listed_labels(text, len(part), options)

    def from_table(table: Dataset | Table) -> np.ndarray:
        if isinstance(table, Dataset):
            raise InputError(f"{table.name}: is not a list or a table of labels")
        return label_files.joined_labels(table, name, part.ids, len(part), options)

    labels, notes = labels_for(use, read_labels)
    return dataclasses.replace(part, labels=labels, notes=part.notes + notes)


def _encoded(part: Dataset | Sorted, encoding: Encoding | None) -> Dataset:
    if isinstance(part, Dataset):
        return part
    name = part.table.name
    if encoding is None:
        if not part.cells:
            raise InputError(f"{name}: has no feature columns, only {listed(part.layout)}")
        encoding = Encoding.of_numbers(list(part.cells), has_header=bool(part.table.header))
    x, notes = encoding.apply(name, part.cells)
    if unused := sorted(part.left_out.keys() - set(encoding.layout)):
        notes += (f"{name}: columns not used as features: {listed(unused)}",)
    columns = encoding.features if encoding.has_header else None
    return Dataset(name, x, part.labels, columns, part.ids, part.notes + notes)
