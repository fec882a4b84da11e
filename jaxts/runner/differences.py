"""Where the target differs from the source: in which columns, and in which rows."""

from typing import Any

import numpy as np

from jaxts.data.arrays import Rows, sample_rows
from jaxts.data.schema import Schema
from jaxts.data.tables.encoding import Column, as_written
from jaxts.runner.columns import compared_rows
from jaxts.store.exhibits import columns_of

_MOST_MOVED = 8
_WIDEST_UNNAMED = 256  # beyond which columns with no names are taken for an embedding
_NEIGHBOURS = 3
_USUAL = 0.99  # of the source's rows


def moved_columns(schema: Schema, source: Rows, target: Rows) -> list[dict[str, Any]]:
    """The "column", "distance", and the "source" and "target" in words, furthest first."""
    if not (schema.encoding or schema.columns or schema.width <= _WIDEST_UNNAMED):
        return []
    columns = columns_of(schema)
    owners = [(column, place) for column in columns for place in range(len(column.features))]
    if not owners:
        return []
    both = [own[compared_rows(own)].astype(float) for own in (source, target)]
    distances, found = ks_distances(*both), dict[str, dict[str, Any]]()
    for feature in np.argsort(-distances, kind="stable"):
        column, place = owners[feature]
        if column.name not in found and len(found) < _MOST_MOVED and column.kind != "list":
            before, after = (_in_words(column, place, own[:, feature]) for own in both)
            distance = float(distances[feature])
            found[column.name] = {"distance": distance, "source": before, "target": after}
    return [{"column": name, **facts} for name, facts in found.items()]


def ks_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Kolmogorov and Smirnov's statistic of each column: the widest gap between two CDFs."""
    values = np.concatenate([first, second]).T
    order = values.argsort(axis=1)
    gaps = np.where(order < len(first), 1 / len(first), -1 / len(second)).cumsum(axis=1)
    ends_a_tie = np.diff(np.take_along_axis(values, order, axis=1), axis=1) > 0
    return np.abs(gaps[:, :-1] * ends_a_tie).max(axis=1)


def _in_words(column: Column, place: int, values: np.ndarray) -> str:
    if column.marks_blanks and place == len(column.features) - 1:
        return f"{values.mean():.0%} blank"
    if column.kind == "category":
        return f"{values.mean():.0%} {column.categories[place]}"
    if column.kind == "yes/no":
        return f"{values.mean():.0%} yes"
    if place:  # a date's place in the week or the year
        return f"{column.features[place]} has mean {values.mean():.2f}"
    quartiles = np.quantile(values, [0.25, 0.75], method="nearest")
    if column.kind == "date":
        return "{} to {}".format(*quartiles.astype(int).astype("datetime64[D]"))
    return "{} to {}".format(*(as_written(float(f"{value:.4g}")) for value in quartiles))


def oddness(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each target row's distance from its nearest source rows. 1% of the source's exceed 1."""
    centre, count = source.mean(axis=0), min(_NEIGHBOURS, len(source) - 1)
    source, target = source - centre, target - centre

    def distances(rows: np.ndarray, skipped: int) -> np.ndarray:
        squares = np.square(source).sum(axis=1) - 2 * rows @ source.T
        nearest = np.sort(np.partition(squares, count, axis=1)[:, : count + 1], axis=1)
        own = nearest[:, skipped : count + skipped] + np.square(rows).sum(axis=1, keepdims=True)
        return np.sqrt(own.clip(0)).mean(axis=1)

    usual = np.quantile(distances(source[sample_rows(len(source), len(target))], 1), _USUAL)
    return distances(target, 0) / max(usual, 1e-3 * np.linalg.norm(source, axis=1).mean(), 1e-9)
