"""Finding row counters, and asking about columns that tell the class as a leak would."""

import math
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.labels import joined_labels
from jaxts.data.tables.encoding import FEWEST_ROWS, Column
from jaxts.data.tables.names import words_of
from jaxts.data.tables.roles import Sorted
from jaxts.errors import InputError

_GLANCE = 512  # rows that settle it for nearly every column
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "key", "serial", "#"}
_MOST_GRADES = 20  # more distinct numbers are measurements
_SLIPS = 0.01  # of the rows
_MOST_PAIRS = 2**24  # of a value and a class


def ask_about_leaks(sources: Sequence[Sorted], columns: Sequence[Column]) -> None:
    """Stop if columns that the user has not kept tell the class, in one source or in all."""
    judged = [column for column in columns if column.name not in sources[0].kept]
    found = {c.name for c in judged for source in sources if numbers_rows(c, source) is None}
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


def numbers_rows(column: Column, source: Sorted) -> bool | None:
    """Say whether a column only numbers the rows. None means that the data cannot tell.

    That is so if the classes follow its order, as they would that of the table's best measurement.
    """
    if column.kind not in ("number", "date") or (rows := len(source)) < FEWEST_ROWS:
        return False
    name, glance = column.name, (values := _values(column, [source]))[:_GLANCE]
    has_fractions = column.kind == "number" and (glance % 1).any()
    if has_fractions or len(np.unique(glance)) < 0.9 * len(glance):
        return False
    steps, gaps = np.diff(values), np.diff(np.sort(values))
    is_sorted = (steps > 0).all() or (steps < 0).all()
    named = name.lower().endswith("id") or bool(_COUNTER_WORDS & {name, *words_of(name)[-1:]})
    rows -= np.isnan(values).sum()
    span = 2 * gaps[rows // 4 : 3 * rows // 4].sum()
    by_chance = span and rows + span * math.expm1(-rows / span)  # repeats, if they were uniform
    seldom_repeats = by_chance > 7 and np.count_nonzero(gaps == 0) < by_chance / 10
    if not (is_sorted or seldom_repeats):
        return False
    changes = np.count_nonzero(np.diff(classes := _classes([source])[values.argsort()]))
    if column.kind == "number" and (seldom_repeats or named or not np.ptp(steps)):
        is_counter = (gaps == 1).all() and (named or values.min() in (0, 1))
        at_random = len(classes) - np.square(np.bincount(classes)).sum() / len(classes)
        return True if is_counter or 2 * changes >= at_random else None
    return None if is_sorted and 0 < changes <= classes.max() else False


def _values(column: Column, sources: Sequence[Sorted]) -> np.ndarray:
    """[N] numbers, or codes for its categories, with NaN for blanks."""
    each = [column.read(source.cells[column.name])[0][:, 0] for source in sources]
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
    grades = 0 if (distinct % 1).any() else min(max(_MOST_GRADES, 2 * class_count), len(values) / 5)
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
        table = table[table.any(axis=1)]
        rows, sizes, best = max(1, table.sum()), table.sum(axis=0), table.argmax(axis=1)
        right, said = (np.bincount(best, own, count) for own in (table.max(1), table.sum(1)))
        # Each array has an entry for each class against the rest, and a last for all classes.
        mistakes = np.append(sizes + said - 2 * right, rows - right.sum())
        overall = min(max(1, _SLIPS * rows), (rows - sizes.max()) / 5)  # the largest class is free
        allowed = np.append(2 * _SLIPS * np.minimum(sizes, rows - sizes), overall)
        # In nats: how unlikely the labels are, and how many rules could have been fitted to them.
        surprise = sizes * np.log(rows / sizes.clip(1))
        rules = np.bincount(best, minlength=count) * np.log(max(1, len(table)))
        luck = np.append(rules, len(table) * np.log(count)) + mistakes * np.log(rows)
        is_real = np.append(surprise, surprise.sum()) > luck + np.log(tried / _SLIPS)
        if (is_real & (mistakes <= allowed)).any():
            return True
    return False
