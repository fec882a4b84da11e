"""The one way in: any form of data, or a list of them, as `Dataset`s."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxts.data.dataset import Dataset, as_id, listed
from jaxts.data.formats import label_files
from jaxts.data.formats.delimited import read_delimited
from jaxts.data.formats.header import Known
from jaxts.data.formats.image_tables import images_in
from jaxts.data.formats.npz import open_npy
from jaxts.data.formats.text import read_text
from jaxts.data.forms import Data, as_pair, as_table, is_frame, is_list_of_inputs
from jaxts.data.joining import joined
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.data.opening import is_text, opened
from jaxts.data.options import NO_OPTIONS, ReadOptions
from jaxts.data.tables.encoding import Encoding
from jaxts.data.tables.learning import learn, still_serves
from jaxts.data.tables.roles import Sorted, sort_columns
from jaxts.data.tables.table import Table, spelt_as, title
from jaxts.errors import InputError

_KINDS = {True: "feature rows", False: "images"}


class Expected(NamedTuple):
    """What the source was, for the data that must go with it."""

    name: str
    width: int | None  # None for images
    columns: tuple[str, ...] | None = None
    encoding: Encoding | None = None
    open_width: bool = False

    def matched(self, dataset: Dataset) -> Dataset:
        if self.encoding and self.encoding.texts and dataset.texts is None:
            held = "only numbers" if dataset.is_table else "images"
            raise InputError(f"{dataset.name}: holds {held}, but {self.name} has free text")
        if dataset.is_table == (self.width is None):
            held, other = _KINDS[dataset.is_table], _KINDS[not dataset.is_table]
            raise InputError(f"{dataset.name}: holds {held}, but {self.name} holds {other}")
        if self.width is None:
            return dataset
        return dataset.with_columns(self.columns, self.width, self.name, may_cut=self.open_width)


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


def read_source(
    data: Data,
    name: str,
    options: ReadOptions,
    stored: Encoding | None = None,
    lacking: Sequence[str] = (),
) -> Source:
    """`stored` is the encoding of a run that is resumed. `lacking` is as for `learn`."""
    found = _parts(data, name, "required", options, None)
    tables = [part for part in found if isinstance(part, Sorted)]
    if not tables:
        if used := options.used_columns:
            raise InputError(f"the source is no table of features, so it has no column {used[0]!r}")
        return Source([part for part in found if isinstance(part, Dataset)])
    apart = any(table.label is None for table in tables)  # the label may be another file's column
    for given, message in tables[0].absent.items():
        if all(given in t.absent for t in tables) and not (apart and given == options.label_column):
            raise InputError(message)
    tables.sort(key=lambda part: part.table.header is None)
    if stored and still_serves(stored, tables[0]):
        unused = tables[0].cells.keys() - stored.names
        encoding, left_out = stored, tables[0].left_out | dict.fromkeys(unused, "as it was before")
    else:
        encoding, left_out = learn(tables, options, lacking if len(tables) == len(found) else ())
    return Source([_encoded(part, encoding) for part in found], encoding, left_out)


def read_parts(
    data: Data, name: str, use: LabelUse, options: ReadOptions, expected: Expected | None = None
) -> list[Dataset]:
    """Data to go with a source. The caller has yet to see that it is `matched`."""
    encoding = expected.encoding if expected else None
    if encoding and options.day_first is None:
        options = dataclasses.replace(options, day_first=encoding.day_first)
    return [_encoded(part, encoding) for part in _parts(data, name, use, options, expected)]


def _parts(
    data: Data, name: str, use: LabelUse, options: ReadOptions, expected: Expected | None
) -> list[Dataset | Sorted]:
    of_rows, known = bool(expected and expected.width is not None), _known(options, expected)
    if expected:
        known = known._replace(features=expected.width, images=not of_rows)
    items: Any = data if is_list_of_inputs(data, of_rows=of_rows) else [data]
    names = [f"{name}[{place}]" for place in range(len(items))] if items[1:] else [name]
    pairs = [*map(as_pair, items, names)]

    def open_one(x: Any, y: Any, name: str) -> Dataset | Table:
        if is_list_of_inputs(x, of_rows=of_rows):  # such as image files, with one list of labels
            return joined(read_parts(x, name, "ignored", options, expected))
        x = as_table(x, expected.encoding if expected else None)
        return opened(x, name, use if y is None else "ignored", options, known)

    found = [open_one(x, y, own) for (x, y), own in zip(pairs, names, strict=True)]
    headers = [part.header for part in found if isinstance(part, Table) and part.header]
    parts = []
    for part, (_, y) in zip(found, pairs, strict=True):
        if isinstance(part, Table) and not expected:
            part = _named_alike(part, headers)
        # With a file of labels, a number counts that file's columns.
        is_file, column = isinstance(y, str | os.PathLike), str(options.label_column)
        by_number = is_file and column.lstrip("-").isdecimal()
        for_rows = dataclasses.replace(options, label_column=None) if by_number else options
        own = _sorted(part, use if y is None else "ignored", for_rows, expected)
        parts.append(_labelled(own, y, use, options))
    return parts


def _known(options: ReadOptions, expected: Expected | None) -> Known:
    given = options.label_column, options.id_column, *options.ignore_column
    given += options.categorical + options.text_column
    named = {title(name).lower() for name in given if name}
    if not (encoding := expected and expected.encoding):
        return Known(named, header=options.header, decimal=options.decimal)
    columns, width = encoding.names, len(encoding.layout)
    widths = len(columns), width - bool(encoding.label), width
    return Known(named, columns, widths, options.header, options.decimal, encoding.is_only_text)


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
    encoding = expected.encoding if expected else None
    # A file with another separator may come from where the other mark is used.
    like_source = encoding.decimal if encoding and encoding.separator == part.separator else None
    part = dataclasses.replace(part, decimal=part.decimal or options.decimal or like_source)
    found = sort_columns(part, use, options, encoding)
    if expected and expected.width is not None:
        return found
    return images_in(found, expected=bool(expected), with_id=not options.id_column) or found


def _labelled(part: Dataset | Sorted, y: Any, use: LabelUse, options: ReadOptions) -> Any:
    name = part.name if isinstance(part, Dataset) else part.table.name
    if y is None:
        if use == "required" and isinstance(part, Dataset):
            part.require_labels()
        return dataclasses.replace(part, labels=None) if use == "ignored" else part

    labels, notes = labels_for(use, lambda: _labels_apart(y, name, part, options))
    return dataclasses.replace(part, labels=labels, notes=part.notes + notes)


def _labels_apart(y: Any, name: str, part: Dataset | Sorted, options: ReadOptions) -> np.ndarray:
    known, is_path = _known(options, None)._replace(header=None), isinstance(y, str | os.PathLike)
    has_keys = is_frame(y) and y.shape[1] > 1 and not y.isin([0, 1]).all(axis=None)  # one-hot
    if not (is_path or has_keys):
        if isinstance(part, Sorted) and _is_reordered(part.table.index, y, len(part)):
            raise InputError(
                f"{name}: y has the index of x in another order; give y.to_numpy() if their "
                "rows are in the same order already, and y.loc[x.index] if the index pairs them"
            )
        return checked_labels(name, y, len(part))
    if is_path and is_text(Path(y)):
        text = read_text(Path(y), options.charset)
        if not label_files.is_keyed(text, known):
            return label_files.listed_labels(text, len(part), options)
        table: Dataset | Table = read_delimited(text, known)
    elif is_path and Path(y).suffix.lower() == ".npy" and Path(y).is_file():
        return checked_labels(str(y), open_npy(Path(y))[:], len(part))
    else:
        table = opened(y, "y", "ignored", options, known)
    if isinstance(table, Dataset):
        raise InputError(f"{table.name}: is not a list or a table of labels")
    columns = part.cells | part.others if isinstance(part, Sorted) else None
    keys = label_files.Keys(name, len(part), [*map(str, part.ids or ())], columns)
    return label_files.keyed_labels(table, keys, options)


def _is_reordered(index: Any, y: Any, rows: int) -> bool:
    if not hasattr(y, "iloc") or len(y) != rows:
        return False
    own = [*range(rows)] if index is None else index.tolist()
    return y.index.tolist() != own and not y.index.equals(index) and {*y.index} <= {*own}


def _encoded(part: Dataset | Sorted, encoding: Encoding | None) -> Dataset:
    if isinstance(part, Dataset):
        return part
    name = part.table.name
    if encoding is None:
        if not part.cells:
            raise InputError(f"{name}: has no feature columns, only {listed(part.layout)}")
        encoding = Encoding.of_numbers(list(part.cells), has_header=bool(part.table.header))
    x, notes, lacking = encoding.apply(name, part.cells)
    if unused := sorted(part.left_out.keys() - set(encoding.layout)):
        notes += (f"{name}: columns not used as features: {listed(unused)}",)
    columns = encoding.features if encoding.has_header else None
    index, notes = part.table.index, part.notes + notes
    by_index = index is not None and part.id in (None, title(index.name))
    ids: Any = [*map(as_id, index.tolist())] if by_index else part.ids
    written: Any = {"texts": encoding.texts_of(part.cells), "cells": encoding.cells_of(part.cells)}
    return Dataset(name, x, part.labels, columns, ids, notes, lacking=lacking, **written)
