"""Columns that predict the source's labels for a wrong reason: row numbers, and the label again.

The functions take a column as [N] numbers, or codes for its categories, with NaN for blanks.
"""

import math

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
    counts = bool(_COUNTER_WORDS.intersection([name, *words_of(name)[-1:]]))
    if (steps == steps[0]).all() or (counts and ((steps > 0).all() or (steps < 0).all())):
        return True
    ordered = np.sort(values[~np.isnan(values)])
    rows, span = len(ordered), 2 * (ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4])
    by_chance = (
        rows + span * math.expm1(-rows / span) if span else 0
    )  # repeats, if they were uniform
    return bool(by_chance > 7 and np.count_nonzero(np.diff(ordered) == 0) < by_chance / 10)


def repeats_label(
    name: str, values: np.ndarray, classes: np.ndarray, label: str | None, *, is_text: bool
) -> bool:
    """Whether it is the label in other words, or the grade that the label was made from.

    One that is named like a label need only come near that, or be a coarser one.
    """
    words = set(words_of(name))
    named = bool(words & (LABEL_NAMES - {"y"})) or name.lower() == "y"
    named |= label is not None and set(words_of(label)) <= words and bool(words_of(label))
    if not named and len(values) < _FEWEST_ROWS:
        return False
    count = int(classes.max()) + 1
    most = math.inf if named else count if is_text else max(count, _MOST_GRADES)
    if len(np.unique(values[:: len(values) // _GLANCE + 1])) > most + 1:
        return False
    filled = ~np.isnan(values)
    distinct, own = np.unique(values[filled], return_inverse=True)
    classes = classes[filled]
    if not 2 <= len(distinct) <= min(most, len(own) / 2) or 2 * len(own) < len(values):
        return False
    if named:
        return max(_explained(own, classes), _explained(classes, own)) >= _NEARLY
    return len(own) >= 5 * len(distinct) and _explained(own, classes) == 1


def _explained(given: np.ndarray, wanted: np.ndarray) -> float:
    """The share of mistakes that knowing `given` saves, over always naming the commonest."""
    pairs, counts = np.unique(given * (wanted.max() + 1) + wanted, return_counts=True)
    best = np.zeros(given.max() + 1, int)
    np.maximum.at(best, pairs // (wanted.max() + 1), counts)
    commonest = np.bincount(wanted).max()
    return float(best.sum() - commonest) / max(1, len(wanted) - commonest)
