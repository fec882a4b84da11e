"""Files with one text in each row, whose commas and spaces separate nothing."""

import collections
import re

from jaxts.data.formats.header import Known, Start
from jaxts.data.formats.records import Record, first_lines
from jaxts.data.formats.text import Text
from jaxts.data.tables import prose
from jaxts.data.tables.names import LABEL_NAMES
from jaxts.data.tables.table import folded, title

_EVEN = 0.8  # of the lines
_MOST_TITLES = 10


def holds_only_texts(text: Text, separator: str, known: Known) -> bool:
    """`separator` is the one that splits it best."""
    lines = first_lines(text)
    if not (lines and (known.only_text or prose.is_prose(lines))):
        return False
    rows = [line.split(None if separator == " " else separator) for line in lines]
    width, alike = collections.Counter(map(len, rows)).most_common(1)[0]
    if separator == " ":
        return known.only_text or alike < len(rows)
    names = {*known.named, *map(folded, known.columns or (*LABEL_NAMES, "id"))}
    if rows[0][1:] and names & {*map(folded, map(title, rows[0]))}:
        return False
    if width == 1 or separator == "\t":
        return width == 1
    if alike < _EVEN * len(rows):
        return True
    columns = list(zip(*(cells for cells in rows if len(cells) == width), strict=True))
    # In a sentence, a space follows the mark.
    spaced = known.only_text and all(cell[:1] == " " for cells in columns[1:] for cell in cells)
    return not text.is_table and (spaced or not any(map(_are_codes, columns)))


def start_of_texts(text: Text, first: list[Record], known: Known) -> Start:
    """The heading of such a file is a known name below any titles, or else looks like a name."""
    names = {*known.named, *map(folded, known.columns)}
    tops = [title(cells[0]) for _, cells in first[: _MOST_TITLES if text.is_table else 1]]
    place = next((place for place, top in enumerate(tops) if folded(top) in names), 0)
    is_heading = folded(tops[place]) in names or _is_name(tops[0], in_table=text.is_table)
    has_header = is_heading if known.header is None else known.header
    return Start(place, (tops[place],) if has_header else None, 0, 1)


def _is_name(cell: str, *, in_table: bool) -> bool:
    """A program that saves a table names its column, often with one word."""
    if prose.is_text_name(cell) and re.fullmatch(r"[\w -]+", cell):
        return len(cell.split()) <= (3 if in_table else 1)
    return in_table and bool(re.fullmatch(r"\w+", cell))


def _are_codes(cells: tuple[str, ...]) -> bool:
    """Such as ids or labels."""
    return all(len(cell.split()) <= 1 for cell in cells) or 4 * len(set(cells)) <= len(cells)
