"""Files with one text in each row, whose commas and spaces separate nothing."""

import collections
import itertools
import re

from jaxts.data.formats.header import Known
from jaxts.data.formats.records import first_lines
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


def from_heading(text: Text, known: Known) -> tuple[Text, bool]:
    """Such a file without any title above its heading, and whether it has a heading."""
    names = {*known.named, *map(folded, known.columns)}
    first = itertools.islice(text.numbered_lines(), _MOST_TITLES if text.is_table else 1)
    top = next((number for number, line in first if folded(title(line).strip('"')) in names), 0)
    header = known.header if known.header is not None else bool(top) or _has_heading(text)
    above = "".join(itertools.islice(text.lines(), max(0, top - 1)))
    if above.strip():
        # Blank lines take the title's place, so that the others keep their numbers.
        content = b"\n" * (top - 1) + text.content[len(above.encode()) :]
        note = f"{text.path}: left out the title above line {top}"
        return Text(text.path, content, (*text.notes, note)), header
    notes = (f"{text.path}: its first row is taken as a text",) * (text.is_table and not header)
    return text._replace(notes=text.notes + notes), header


def _has_heading(text: Text) -> bool:
    """A program that saves a table names its column, often with one word."""
    first = title(next(line for _, line in text.numbered_lines())).strip('"')
    most_words = 3 if text.is_table else 1
    if prose.is_text_name(first) and re.fullmatch(r"[\w -]+", first):
        return len(first.split()) <= most_words
    return text.is_table and bool(re.fullmatch(r"\w+", first))


def _are_codes(cells: tuple[str, ...]) -> bool:
    """Such as ids or labels."""
    return all(len(cell.split()) <= 1 for cell in cells) or 4 * len(set(cells)) <= len(cells)
