"""Reading the labels that a user gives for some target rows."""

import collections
import functools
import math
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxts.data.arrays import digest
from jaxts.data.dataset import Label, listed
from jaxts.data.formats.delimited import read_delimited
from jaxts.data.formats.header import Known
from jaxts.data.formats.text import read_text
from jaxts.data.forms import is_frame
from jaxts.data.labels import matched_by
from jaxts.data.opening import is_text, opened
from jaxts.data.options import ReadOptions
from jaxts.data.tables.cells import LOWER_BLANKS, Cells
from jaxts.data.tables.names import LABEL_NAMES
from jaxts.data.tables.table import Table, title
from jaxts.errors import InputError

BLANK, NOT_SURE, NONE_OF_THESE = "", "not sure", "none of these"
Answer = int | str
"""A class's index, or one of those three."""
Labels = str | os.PathLike[str] | Mapping[Any, Any] | Sequence[str | os.PathLike[str]] | Any
"""Labels by id: a mapping, a Series, a DataFrame or a file with both columns, or a list."""

# Spreadsheets round long numbers and rewrite dates, beyond repair.
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FRAGILE = re.compile(rf"\d{{12,}}|\d+e\d+|\d+([-/.: t]\d+)+|\d*[ /-]?{_MONTH}[ /-]?\d*", re.I)
_REWRITTEN = re.compile(
    r"[\d.,]+E\+\d+|\d{5}|\d{11,}0|\d+([-/.: ]\d+)+( [AP]M)?|\d+\W+\w{3}\.?|\w{3}\W\d\d"
)
SHEET_COLUMNS = ("id", "label", "key")


class Line(NamedTuple):
    where: Callable[[], str]  # for a message; finding a file's line takes a pass over it
    id: str
    label: str
    key: str = ""  # if it is from a query's file
    may_be_header: bool = False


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
        return (
            place if _FRAGILE.fullmatch(str(ids[place])) and _REWRITTEN.fullmatch(line.id) else None
        )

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


def lines_of(labels: Labels, options: ReadOptions, like: tuple[str | None, ...]) -> Iterator[Line]:
    """`like` are the names of the id column and the label column that training had."""
    if isinstance(labels, list):
        for one in labels:
            yield from lines_of(one, options, like)
    elif hasattr(labels, "items") and not is_frame(labels):
        yield from (
            Line(lambda: "labels", _text(key), _text(label)) for key, label in labels.items()
        )
    elif isinstance(labels, str | os.PathLike) or is_frame(labels):
        yield from _lines_of_table(labels, options, like)
    else:
        kind = type(labels).__name__
        raise InputError(f"labels must be a mapping from ids to labels, or a file, not {kind}")


def _text(value: Any) -> str:
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_missing else str(value)


def _lines_of_table(data: Any, options: ReadOptions, like: tuple[str | None, ...]) -> list[Line]:
    given = options.id_column, options.label_column
    usual: Any = ["id", like[0], "file", "path", "key"], ["label", like[1], *sorted(LABEL_NAMES)]
    known = Known({title(name).lower() for name in (*given, *usual[0], *usual[1]) if name})
    table = _table(data, options, known)
    header = [name.lower() for name in table.header or ()]
    # The flags may be meant for the training data, which a query's file does not go by.
    is_sheet = {*SHEET_COLUMNS} <= {*header}
    wanted = (
        [own, *others * is_sheet] if own else others
        for own, others in zip(given, usual, strict=True)
    )
    names = [[title(name).lower() for name in own if name] for own in (*wanted, ["key"])]
    places = [next((header.index(name) for name in own if name in header), None) for own in names]
    if table.width == 2 and not any(given):
        if places[:2] == [None, None]:  # its first row is known by its content, if at all
            table = _table(data, options, known._replace(header=False))
        first = places[0] if places[0] is not None else int(places[1] == 0)
        places = [first, 1 - first, places[2]]
    for place, own, role in zip(places, names, ("id", "label"), strict=False):
        if place is None:
            raise InputError(
                f"{table.name}: has no column {own[0]!r}; name it so, or give --{role}-column"
            )
    body = table.load(range(table.width))
    columns = [
        Cells(body.columns[p], "", table, body.where).texts() for p in places if p is not None
    ]

    def where(row: int) -> str:
        return f"{table.name}, {body.where(row)}"

    return [
        Line(functools.partial(where, row), *cells)._replace(
            may_be_header=not (row or table.header)
        )
        for row, cells in enumerate(zip(*columns, strict=True))
    ]


def _table(data: Any, options: ReadOptions, known: Known) -> Table:
    if not is_frame(data) and (path := Path(data)).is_file() and is_text(path):
        return read_delimited(read_text(path, options.charset), known)
    if not isinstance(table := opened(data, "labels", "ignored", options, known), Table):
        raise InputError(f"{table.name}: is not a table of ids and labels")
    return table
