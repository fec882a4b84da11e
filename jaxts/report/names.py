"""Shortening long names so that they can still be told apart."""

import itertools
import re
from collections.abc import Iterable

_LONGEST_WHOLE = 60  # characters
_WORD = re.compile(r"\w{1,12}\W{0,2}|\W{1,12}")
_FIRST, _LAST = 3, 2  # words that are kept at each end
_BEFORE, _AFTER = 1, 4  # words that are kept around a difference


def abridged(names: Iterable[object]) -> list[str]:
    """Each long name keeps its two ends, and every place at which it parts from another.

    >>> start = "A complaint about the delivery of an order that was placed online and came "
    >>> abridged([start + "late", start + "wet", "Praise"])
    ['A complaint about the … came late', 'A complaint about the … came wet', 'Praise']
    """
    split = [tuple(_WORD.findall(str(name))) for name in names]
    forks = {_common_start(*pair) for pair in itertools.pairwise(sorted(set(split)))}
    lengths = {*map(len, forks)}

    def short(words: tuple[str, ...]) -> str:
        if len(whole := "".join(words)) <= _LONGEST_WHOLE:
            return whole
        kept = {*range(_FIRST), *range(len(words) - _LAST, len(words))}
        for length in lengths:
            if words[:length] in forks:
                kept.update(range(length - _BEFORE, length + _AFTER))
        runs = itertools.groupby(range(len(words)), kept.__contains__)
        return "".join("".join(words[n] for n in run) if keep else "… " for keep, run in runs)

    return [*map(short, split)]


def _common_start(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    same = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return tuple(word for word, _ in same)
