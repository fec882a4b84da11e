"""Columns that predict the source's labels for a wrong reason: row numbers, and the label again.

The functions take a column as [N] numbers, or codes for its categories, with NaN for blanks.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxts.data.tables.names import LABEL_NAMES, words_of

_FEWEST_ROWS = 20  # with fewer, chance explains too much
_GLANCE = 512  # rows that settle it for nearly every column
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "key", "serial", "#"}
_MOST_GRADES = 20
_NEARLY = 0.9


def numbers_rows(name: str, values: np.ndarray) -> bool:
    """Whether they step evenly, or are whole and repeat far less often than measurements would."""
    glance = values[:_GLANCE]
    if len(values) < _FEWEST_ROWS or len(np.unique(glance)) < _NEARLY * len(glance):
        return False
    if not (glance == np.round(glance)).all():
        return False
    steps = np.diff(values)
    counts = name.lower().endswith("id") or _COUNTER_WORDS & {name, *words_of(name)[-1:]}
    if (steps == steps[0]).all() or (counts and _is_monotonic(values)):
        return True
    ordered = np.sort(values[~np.isnan(values)])
    rows, span = len(ordered), 2 * (ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4])
    by_chance = span and rows + span * math.expm1(-rows / span)  # repeats, if they were uniform
    return bool(by_chance > 7 and np.count_nonzero(np.diff(ordered) == 0) < by_chance / 10)


def follows_order(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether they only rise or fall down a table that is sorted by class, as ids and times do."""
    if len(values) < _FEWEST_ROWS or not _is_monotonic(values[:_GLANCE]):
        return False
    is_sorted = 0 < np.count_nonzero(np.diff(classes)) < len(np.unique(classes))
    return bool(is_sorted) and _is_monotonic(values)


class Labels(NamedTuple):
    classes: np.ndarray  # [N] places among the names
    names: Sequence[object]
    column: str | None

    def are_named_in(self, name: str) -> bool:
        """Whether a column's name holds a word for a label, or the label column's own name."""
        words, own = set(words_of(name)), set(words_of(self.column or ""))
        usual = bool(words & (LABEL_NAMES - {"y"})) or name.lower() == "y"
        return usual or (bool(own) and own <= words)


def repeats_label(name: str, values: np.ndarray, labels: Labels, *, is_text: bool) -> bool:
    """Whether it is the label in other words, or the grade that the label was made from.

    One that is named like a label need only come near that, or be a coarser one. So may one that
    is named for a class.
    """
    count, named = len(labels.names), labels.are_named_in(name)
    most = max(_MOST_GRADES, 2 * count) if named or not is_text else count + 1  # with one slip
    if len(np.unique(values[:: len(values) // _GLANCE + 1])) > most + 1:
        return False
    filled = ~np.isnan(values)
    distinct, own = np.unique(values[filled], return_inverse=True)
    classes = labels.classes[filled]
    if not 2 <= len(distinct) <= min(most, len(own) / 2) or not (named or len(own) >= _FEWEST_ROWS):
        return False
    if named:
        return max(_explained(own, classes), _explained(classes, own)) >= _NEARLY
    if len(distinct) == 2 and _explained(classes, own) == 1:
        words = set(words_of(name))
        if any(
            set(words_of(str(label))) <= words for label in labels.names if words_of(str(label))
        ):
            return True
    finer = len(distinct) > count and is_text and np.bincount(own).min() > len(own) / 50
    return not finer and len(own) >= 5 * len(distinct) and _explained(own, classes) == 1


def tells_class(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether categories give every row's class. That may be a leak, or the rule to be learnt."""
    for step in (len(codes) // _GLANCE + 1, 1):
        own = np.nan_to_num(codes[::step] + 1).astype(int)  # a blank is one more
        of_code = np.zeros(own.max() + 1, int)
        of_code[own] = classes[::step]
        if (of_code[own] != classes[::step]).any():
            return False
    return bool(len(own) >= max(_FEWEST_ROWS, 5 * own.max()))


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _explained(given: np.ndarray, wanted: np.ndarray) -> float:
    """The share of mistakes that knowing `given` saves, over always naming the commonest."""
    pairs, counts = np.unique(given * (wanted.max() + 1) + wanted, return_counts=True)
    best = np.zeros(given.max() + 1, int)
    np.maximum.at(best, pairs // (wanted.max() + 1), counts)
    commonest = np.bincount(wanted).max()
    return float(best.sum() - commonest) / max(1, len(wanted) - commonest)
