"""Matching the ids and labels that a user gives to the target's rows and the source's classes."""

import collections
import functools
import re
from collections.abc import Hashable, Iterable, Sequence

from jaxts.data.answer_lines import Line
from jaxts.data.arrays import digest
from jaxts.data.dataset import Label, listed
from jaxts.data.labels import matched_by
from jaxts.data.tables.cells import LOWER_BLANKS
from jaxts.data.tables.table import title
from jaxts.errors import InputError

BLANK, NOT_SURE, NONE_OF_THESE = "", "not sure", "none of these"
Answer = int | str
"""A class's index, or one of those three."""

# Spreadsheets round long numbers and rewrite dates, beyond repair.
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FRAGILE = re.compile(rf"\d{{12,}}|\d+e\d+|\d+([-/.: t]\d+)+|\d*[ /-]?{_MONTH}[ /-]?\d*", re.I)
_REWRITTEN = re.compile(
    r"[\d.,]+E\+\d+|\d{5}|\d{11,}0|\d+([-/.: ]\d+)+( [AP]M)?|\d+\W+\w{3}\.?|\w{3}\W\d\d"
)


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


def key_of(row_id: Label) -> str:
    """Another name for an id, which no spreadsheet changes."""
    return f"k{digest(row_id)[:10]}"


def spelling_of(answer: str, classes: Sequence[Label]) -> str:
    """In brackets if a class has that name."""
    return answer if Lookup(classes).place(answer) is None else f"({answer})"


def read_answers(
    lines: Iterable[Line],
    ids: Sequence[Label],
    classes: Sequence[Label],
    unknown: str,
) -> dict[int, Answer]:
    """By their place among `ids`. `unknown` ends the message about an id that is not."""
    rows, names = Lookup(ids), Lookup(classes)
    by_key = functools.cache(lambda: {key_of(row_id): place for place, row_id in enumerate(ids)})

    def row_of(line: Line) -> int | None:
        if (place := rows.place(line.id)) is not None or not line.key:
            return place
        if (place := by_key().get(line.key)) is None or line.id == line.key:
            return place
        is_lost = _FRAGILE.fullmatch(str(ids[place])) and _REWRITTEN.fullmatch(line.id)
        return place if is_lost else None

    found: dict[int, tuple[Answer, Line]] = {}
    for line in lines:
        place = row_of(line)
        if line.may_be_header and place is None and names.place(line.label) is None:
            continue
        answer = _answer(line, names, classes)
        if place is None and answer != BLANK:
            raise InputError(f"{line.where()}: the id {listed([line.id])} {unknown}")
        if place is None:
            continue
        earlier, first = found.get(place, (BLANK, line))
        if BLANK not in (answer, earlier) and answer != earlier:
            raise InputError(
                f"{line.where()}: gives {listed([line.id])} the label {listed([line.label])}, but "
                f"{first.where()} gives it {listed([first.label])}; keep one"
            )
        if earlier == BLANK:
            found[place] = answer, line
    return {place: answer for place, (answer, _) in found.items()}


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
