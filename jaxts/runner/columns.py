"""Choosing the columns of a table that a person is shown, and reading their cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxts.data.arrays import sample_rows
from jaxts.data.dataset import Dataset
from jaxts.data.schema import Schema
from jaxts.data.tables.encoding import MOST_SHOWN, Column
from jaxts.store.exhibits import columns_of, readable_columns

_MOST_ROWS, _MOST_VALUES = 2_000, 2**20


def compared_rows(table: Any) -> np.ndarray:
    """Enough rows to compare columns by, and fewer of a wide table."""
    return sample_rows(len(table), min(_MOST_ROWS, max(100, _MOST_VALUES // table.shape[1])))


def telling_columns(schema: Schema, source: Dataset) -> list[str]:
    """The names of the columns that best tell the source's classes apart, the best first."""
    if not (names := readable_columns(schema)):
        return []
    rows = compared_rows(source.table)
    ratios = _correlation_ratios(source.table[rows].astype(float), source.require_labels()[rows])
    blocks = _blocks(schema)
    return sorted(names, key=lambda name: -ratios[blocks[name][1]].max(initial=0))[:MOST_SHOWN]


def in_table_order(schema: Schema, names: Sequence[str]) -> list[str]:
    return [name for name in readable_columns(schema) if name in names]


def cells_of(schema: Schema, dataset: Dataset, names: Sequence[str]) -> list[tuple[object, ...]]:
    """Each row's cells in these columns.

    A data set keeps only its first columns as they were written. The features give the others.
    """
    found: dict[str, list[Any]] = {}
    if schema.encoding and dataset.cells is not None:
        found |= zip(schema.encoding.shown, dataset.cells[:].T.tolist(), strict=True)
    if missing := [name for name in names if name not in found]:
        features, blocks = dataset.table[:], _blocks(schema)
        for name in missing:
            column, places = blocks[name]
            found[name] = [_decoded(column, row) for row in features[:, places].tolist()]
    return [*zip(*(found[name] for name in names), strict=True)]


def _blocks(schema: Schema) -> dict[str, tuple[Column, slice]]:
    """Each column by its name, with the places of its features."""
    found, start = {}, 0
    for column in columns_of(schema):
        found[column.name] = column, slice(start, start := start + len(column.features))
    return found


def _correlation_ratios(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of each feature's variance that lies between the classes."""
    centred = features - features.mean(axis=0)
    centred /= np.abs(centred).max(axis=0).clip(1e-300)  # so that no square overflows
    between = sum(
        np.square(centred[labels == label].sum(axis=0)) / count
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True)
    )
    varies = np.ptp(features, axis=0) > 0
    return varies * between / np.square(centred).sum(axis=0).clip(1)


def _decoded(column: Column, features: list[float]) -> object:
    if column.marks_blanks and features[-1]:
        return ""
    if column.kind == "category":
        return column.categories[features.index(1)] if 1 in features else "(another)"
    if column.kind == "yes/no":
        return "yes" if features[0] >= 0.5 else "no"
    return np.datetime64(int(features[0] // 1), "D") if column.kind == "date" else features[0]
