"""Where a table starts among the first rows of a file, and whether it has a header."""

import collections
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from jaxts.data.formats.records import Record
from jaxts.data.image_files import is_image
from jaxts.data.tables import prose
from jaxts.data.tables.cells import LOWER_BLANKS
from jaxts.data.tables.names import LABEL_NAMES
from jaxts.data.tables.table import folded, title
from jaxts.errors import InputError

_VALUE = re.compile(r"[-+−($€£]*[.,]?\d[\d.,:/' \u00a0\u202fT+-]*(?:[eE][+-]?\d+)?[%)$€£Z]?")
_DIGITS = re.compile(r"\d+")
_MOST_TITLES = 30


class Known(NamedTuple):
    """What the options and the source say about an input, such as its first row."""

    named: Collection[str] = ()  # any of these makes it a header, in lower case
    columns: Collection[str] = ()  # and so do all of these
    widths: Collection[int] = ()  # of the source; with one of them, blank columns are no margin
    header: bool | None = None  # as the user says
    decimal: str | None = None
    only_text: bool = False  # the source's one feature is free text
    features: int | None = None  # in a row of the source
    images: bool = False  # whether the source holds images


class Start(NamedTuple):
    titles: int  # rows above the table
    header: tuple[str, ...] | None
    margin: int  # empty columns on the left
    width: int  # without those on either side


def find_start(name: str, first: Sequence[Record], known: Known) -> Start:
    rows = [[title(cell) for cell in cells] for _, cells in first]
    titles = _count_titles(rows)
    names, body = list(rows[titles]), rows[titles + 1 :]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
    if _lacks_row_names(names, body):
        names.insert(0, "")
    if (is_header := _is_header(names, body, known)) is None:
        cause = f"line {first[titles][0]} may be a header or a row of data"
        raise InputError(f"{name}: {cause}; give --header or --no-header")
    if is_header:
        margin, end = min(map(_margin, rows[titles:])), _filled_width(names)
        return Start(titles, tuple(names[margin:end]), margin, end - margin)
    if all(len(cells) == len(names) and sum(map(bool, cells)) > 1 for cells in rows[:titles]):
        titles = 0  # they are rows with many blanks
    if len(names) in known.widths:
        return Start(titles, None, 0, len(names))
    margin = min(map(_margin, rows[titles:]))
    filled = max(_filled_width(cells[: len(names)]) for cells in rows[titles:])
    return Start(titles, None, margin, filled - margin)


def is_units(row: list[str], below: list[str]) -> bool:
    """Whether the row under a header holds no value, but a word or a dash above each number."""
    pairs = [(cell.strip(), other.strip()) for cell, other in zip(row, below, strict=False)]
    over_numbers = [cell for cell, other in pairs if _VALUE.fullmatch(other)]
    over_text = [cell for cell, other in pairs if not _VALUE.fullmatch(other)]
    worded = sum(cell == "-" or cell.lower() not in LOWER_BLANKS for cell in over_numbers)
    valued = any(map(_VALUE.fullmatch, over_numbers)) or {*over_text} - {"", "-"}
    return worded > 1 and not valued


def _count_titles(rows: list[list[str]]) -> int:
    """A title fills at most half of the columns, and starts with text, unlike a row of values."""
    filled = [[cell for cell in cells if cell] for cells in rows]
    usual = max(map(len, filled[:_MOST_TITLES]))
    for place, cells in enumerate(filled[:_MOST_TITLES]):
        comment = cells[0].startswith("#") and len(cells) < usual
        over_an_index = usual == 2 and rows[place] == ["", cells[0]]  # as pandas writes a Series
        if _VALUE.fullmatch(cells[0]) or over_an_index or not (comment or 2 * len(cells) <= usual):
            return place
    return 0


def _lacks_row_names(names: list[str], body: list[list[str]]) -> bool:
    """As R writes a table: each row starts with a name of its own, which has no heading."""
    longer = all(len(cells) == len(names) + 1 for cells in body) and any(c[-1] for c in body)
    distinct = len({cells[0] for cells in body}) == len(body)
    return longer and distinct and not _VALUE.fullmatch(names[0])


def _is_header(names: list[str], body: list[list[str]], known: Known) -> bool | None:
    """None if in doubt. Columns may be named by numbers, but a first row must not be lost."""
    filled = [name for name in names if name]
    if known.header is not None:
        return known.header
    if known.columns and {*map(folded, known.columns)} <= {*map(folded, filled)}:
        return True
    if len(filled) > 2 and filled == [str(place) for place in range(len(filled))]:
        return True
    if known.only_text and prose.is_prose([max(names, key=len)]):
        return False
    if known.only_text and names == ["", "0"]:  # as pandas writes a Series with no name
        return True
    signs = collections.Counter(
        _sign(name, [c[place] for c in body if place < len(c) and c[place]], known)
        for place, name in enumerate(names)
        if name.lower() not in LOWER_BLANKS
    )
    if signs["known"] or signs["word over values"]:
        return bool(signs["known"]) or signs["word over values"] >= signs["value"]
    if signs["new category"] > signs["cell"] and not known.columns:
        return None if signs["value"] else True
    return not (signs["value"] or signs["cell"])


def _sign(name: str, below: list[str], known: Known) -> str:
    """What a cell of the first row is, beside those `below` it."""
    below = [cell for cell in below if cell.lower() not in LOWER_BLANKS]
    if _VALUE.fullmatch(name):
        return "value"
    is_usual = name.lower() in {*LABEL_NAMES, "id"} and below.count(name) < 2
    if is_usual or name.lower() in known.named:
        return "known"
    if name in below:
        return "cell"
    if below and 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in below[:50]) >= len(below[:50]):
        return "word over values"
    if below and min(collections.Counter(below).values()) > 2:  # so no category is that rare
        return "new category"
    # It may name a row as the cells below it do, and then it is no heading.
    pattern, *others = (_DIGITS.sub("0", cell) for cell in (name, *below[:50]))
    return "cell" if is_image(name) or ("0" in pattern and pattern in others) else "other"


def _filled_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def _margin(cells: list[str]) -> int:
    return next(place for place, cell in enumerate(cells) if cell)
