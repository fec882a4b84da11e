"""Finding row counters, and asking about columns that tell the class as a leak would."""

import dataclasses
import math
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.labels import joined_labels
from jaxts.data.tables.cells import LOWER_BLANKS
from jaxts.data.tables.encoding import FEWEST_ROWS, Column
from jaxts.data.tables.names import words_of
from jaxts.data.tables.roles import Sorted
from jaxts.errors import InputError

_GLANCE = 512  # rows that settle it for nearly every column
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "key", "serial", "#"}
_MOST_GRADES = 20  # more distinct numbers are measurements
_SLIPS = 0.01  # of the rows
_TREND = 0.05  # χ² for each row; a counter that says less of the class is no loss
_MOST_PAIRS = 2**24  # of a value and a class


def ask_about_leaks(sources: Sequence[Sorted], columns: Sequence[Column]) -> None:
    """Stop if columns that the user has not kept tell the class, in one source or in all."""
    judged = [column for column in columns if column.name not in sources[0].kept]
    found = {c.name for c in judged for source in sources if _orders_classes(c, source)}
    for group in [sources, *([source] for source in sources if sources[1:])]:
        if sum(map(len, group)) >= FEWEST_ROWS:
            found.update(_telling(judged, group))
    if names := [column.name for column in judged if column.name in found]:
        raise InputError(
            f"{sources[0].table.name}: the class can be told from {listed(names, len(names))}, and "
            "the data cannot show whether that is a leak of the label or a real feature. Give "
            f"--ignore-column {shlex.join(names)} for what is known only along with the label, or "
            f"--keep-column {shlex.join(names)} for what new rows will have too (in Python, "
            "ignore_column=[...] or keep_column=[...])"
        )


def numbers_rows(column: Column, source: Sorted) -> bool:
    """Whether it looks like a counter, and either plainly counts or says nothing of the class."""
    if not _is_like_a_counter(column, values := _values(column, [source])):
        return False
    is_plain = _has_a_counters_name(column) or values.min() in (0, 1)
    counts = is_plain and (np.diff(np.sort(values)) == 1).all()
    return counts or not _orders_classes(column, source)


def _has_a_counters_name(column: Column) -> bool:
    last = {column.name, *words_of(column.name)[-1:]}
    return column.name.lower().endswith("id") or bool(last & _COUNTER_WORDS)


def _is_like_a_counter(column: Column, values: np.ndarray) -> bool:
    """Its whole numbers step evenly, rise under a counter's name, or repeat too seldom."""
    if column.kind != "number" or not _are_distinct_and_whole(values):
        return False
    steps, gaps = np.diff(values), np.diff(np.sort(values[~np.isnan(values)]))
    is_sorted = bool((steps > 0).all() or (steps < 0).all())
    # So many rows would repeat a value if they were drawn evenly from twice the middle half.
    rows, span = len(gaps) + 1, 2 * gaps[len(gaps) // 4 : 3 * len(gaps) // 4].sum()
    repeats = span and rows + span * math.expm1(-rows / span)
    seldom_repeats = bool(repeats > 7 and np.count_nonzero(gaps == 0) < repeats / 10)
    return seldom_repeats or not np.ptp(steps) or (is_sorted and _has_a_counters_name(column))


def _are_distinct_and_whole(values: np.ndarray) -> bool:
    glance = values[:_GLANCE]
    is_varied = len(np.unique(glance)) >= 0.9 * len(glance)
    return len(values) >= FEWEST_ROWS and is_varied and not (glance % 1).any()


def _orders_classes(column: Column, source: Sorted) -> bool:
    """Whether the classes follow a counter or a clock, as they would the best measurement."""
    values = _values(column, [source]) if column.kind in ("number", "date") else np.zeros(0)
    if len(values) < FEWEST_ROWS or not (column.kind == "date" or _are_distinct_and_whole(values)):
        return False
    sizes = np.bincount(classes := _classes([source])[values.argsort(kind="stable")])
    changes, slips = np.count_nonzero(np.diff(classes)), 2 * _SLIPS * (sizes.sum() - sizes.max())
    in_turn = bool(0 < changes < len(sizes) + slips) and len(np.unique(values)) >= FEWEST_ROWS
    if not _is_like_a_counter(column, values):
        return in_turn and (column.kind == "date" or len({*np.sign(np.diff(values))} - {0}) == 1)
    # Pearson's χ² between the classes and the tenths of the rows, beyond what chance gives.
    tenths = np.array([np.bincount(own, None, len(sizes)) for own in np.array_split(classes, 10)])
    expected, freedom = np.outer(tenths.sum(axis=1), sizes) / len(classes), 9 * (len(sizes) - 1)
    excess = ((tenths - expected) ** 2 / expected).sum() - freedom - 6 * freedom**0.5
    return in_turn or excess > _TREND * len(classes)


def _values(column: Column, sources: Sequence[Sorted]) -> np.ndarray:
    """[N] numbers, or codes for all its categories however rare, with NaN for blanks."""
    parts = [source.cells[column.name] for source in sources]
    if column.categories:
        texts = {own for c in parts for own in c.categories[1] if own.lower() not in LOWER_BLANKS}
        column = dataclasses.replace(column, categories=(*sorted({*texts, *column.categories}),))
    each = [column.read(cells)[0][:, 0] for cells in parts]
    return np.concatenate(each) if each[1:] else each[0]


def _classes(sources: Sequence[Sorted]) -> np.ndarray:
    every = joined_labels([source.labels for source in sources if source.labels is not None])
    return np.searchsorted(np.unique(every), every)


def _telling(columns: Sequence[Column], sources: Sequence[Sorted]) -> Iterator[str]:
    """Name the columns whose few values or blanks tell the class, alone or as a one-hot set."""
    sizes, flags = np.bincount(classes := _classes(sources)), {}
    for column in columns:
        values = _values(column, sources)
        if (codes := _few_values(column, values, len(sizes))) is None:
            continue
        if _tells(codes, classes, len(columns)):
            yield column.name
        elif codes.max() <= 2 and (is_on := values == 1).any():
            flags[column.name] = is_on
    sets: dict[int, dict[str, np.ndarray]] = {}  # of flags that are on only in this class
    for name, is_on in sorted(flags.items(), key=lambda flag: -flag[1].sum()):
        counts = np.bincount(classes[is_on])
        own = sets.setdefault(int(counts.argmax()), {})
        is_pure = counts.sum() - counts.max() <= 2 * _SLIPS * (sizes.sum() - sizes[counts.argmax()])
        if is_pure and sum(other[is_on].sum() for other in own.values()) <= _SLIPS * counts.sum():
            own[name] = is_on
    for own in filter(None, sets.values()):
        if _tells(np.argmax([np.zeros(len(classes), bool), *own.values()], 0), classes, len(flags)):
            yield from own


def _few_values(column: Column, values: np.ndarray, class_count: int) -> np.ndarray | None:
    """Number the values from 1, with 0 for a blank. Of measurements, only the commonest counts."""
    import pandas as pd

    glance = np.random.default_rng(0).choice(values, min(len(values), _GLANCE), replace=False)
    distinct, counts = np.unique(glance[~np.isnan(glance)], return_counts=True)
    rows_for_a_grade = 10 if (distinct % 1).any() else 5  # rounded measurements repeat too
    grades = min(max(_MOST_GRADES, 2 * class_count), len(values) / rows_for_a_grade)
    if column.categories or len(distinct) <= max(grades, class_count + 1):
        return (pd.factorize(values)[0] + 1).clip(max=_MOST_PAIRS // class_count)
    blank = np.isnan(values)
    if counts.max() <= 2 and not blank.any():
        return None
    return ~blank * (1 + (values == distinct[counts.argmax()]))


def _tells(codes: np.ndarray, classes: np.ndarray, tried: int) -> bool:
    """Whether each value's commonest class is right in 99% of the rows, or of the filled rows.

    Telling one class from the rest counts too. Chance must not explain it in `tried` columns.
    """
    count = classes.max() + 1
    pairs = np.bincount(codes * count + classes, minlength=(codes.max() + 1) * count)
    for table in (pairs.reshape(-1, count), pairs.reshape(-1, count)[1:]):
        table = table[table.any(axis=1)]  # it counts the rows of each value and class
        rows, sizes, best = max(1, table.sum()), table.sum(axis=0), table.argmax(axis=1)
        right, said = (np.bincount(best, own, count) for own in (table.max(1), table.sum(1)))
        # Each array has an entry for each class against the rest, and a last for all classes.
        mistakes = np.append(sizes + said - 2 * right, rows - right.sum())
        overall = min(max(1, _SLIPS * rows), (rows - sizes.max()) / 5)  # the largest class is free
        allowed = np.append(2 * _SLIPS * np.minimum(sizes, rows - sizes), overall)
        # A rule is real if it and its mistakes take fewer nats to write down than the labels do.
        of_labels = sizes * np.log(rows / sizes.clip(1))
        of_rules = np.bincount(best, minlength=count) * np.log(max(1, len(table)))
        cost = np.append(of_rules, len(table) * np.log(count)) + mistakes * np.log(rows)
        is_real = cost + np.log(tried / _SLIPS) < np.append(of_labels, of_labels.sum())
        if (is_real & (mistakes <= allowed)).any():
            return True
    return False
