"""Matching the labels that a user gives to the source's classes."""

import collections
import functools
import re
from collections.abc import Callable, Hashable, Iterable, Sequence

from jaxts.data.answer_lines import Line
from jaxts.data.dataset import Label, listed
from jaxts.data.labels import matched_by
from jaxts.data.tables.cells import LOWER_BLANKS
from jaxts.data.tables.table import title
from jaxts.errors import InputError

BLANK, NOT_SURE, NONE_OF_THESE = "", "not sure", "none of these"
Answer = int | str
"""A class's index, or one of those three."""


class Lookup:
    """Finds a name, also as a spreadsheet or a hand has changed it, if only one can be meant."""

    def __init__(self, names: Sequence[Label]) -> None:
        self._exact = {str(name): place for place, name in enumerate(names)}

    def place(self, text: str) -> int | None:
        spellings = text, text.removeprefix("'")
        for spelling in filter(self._exact.__contains__, spellings):
            return self._exact[spelling]
        found = {place for own in spellings for key in _keys(own) for place in self._alike[key]}
        return found.pop() if len(found) == 1 else None

    @functools.cached_property
    def _alike(self) -> dict[Hashable, list[int]]:
        alike = collections.defaultdict(list)
        for name, place in self._exact.items():
            for key in _keys(name):
                alike[key].append(place)
        return alike


def _keys(name: str) -> set[Hashable]:
    """007 is 7, 1,50 is 1.5, and case and the kind of slash do not matter."""
    text = title(name).casefold().replace("\\", "/")
    is_number = re.fullmatch(r"[+-]?\d{1,15}([.,]\d+)?", text)
    return {matched_by(name), float(text.replace(",", ".")) if is_number else text}


def read_answers(
    lines: Iterable[tuple[Line, int | None]],
    classes: Sequence[Label],
    unknown: Callable[[Line], InputError],
) -> dict[int, Answer]:
    """Return each row's answer. A line comes with its row, or with None if its id is `unknown`."""
    names = Lookup(classes)
    found: dict[int, tuple[Answer, Line]] = {}
    for line, row in lines:
        if line.may_be_header and row is None and names.place(line.label) is None:
            continue
        answer = _answer(line, names, classes)
        if row is None and answer != BLANK:
            raise unknown(line)
        if row is None:
            continue
        earlier, first = found.get(row, (BLANK, line))
        if BLANK not in (answer, earlier) and answer != earlier:
            raise InputError(
                f"{line.where()}: gives {listed([line.id])} the label {listed([line.label])}, but "
                f"{first.where()} gives it {listed([first.label])}; keep one"
            )
        if earlier == BLANK:
            found[row] = answer, line
    return {row: answer for row, (answer, _) in found.items()}


def _answer(line: Line, names: Lookup, classes: Sequence[Label]) -> Answer:
    if line.label and (place := names.place(line.label)) is not None:
        return place
    if (words := title(line.label).lower().strip("()")) in (NOT_SURE, NONE_OF_THESE):
        return words
    if words in LOWER_BLANKS:
        return BLANK
    raise InputError(
        f"{line.where()}: {listed([line.label])} is not a class; give one of {listed(classes)}, "
        f"{NOT_SURE!r} or {NONE_OF_THESE!r}"
    )
