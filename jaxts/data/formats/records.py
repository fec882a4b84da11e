"""Splitting text into rows of cells, with the line that each row starts on."""

import collections
import operator
import re
from collections.abc import Iterator

from jaxts.data.formats.text import Text

Record = tuple[int, list[str]]

_SEPARATORS = "\t;|, "  # the comma loses a tie, since it may be a decimal mark; so does the space
_FIRST_LINES = 30
NO_SEPARATOR = "\0"  # for a table of one column


def first_lines(text: Text) -> list[str]:
    """With one word in place of each quoted cell."""
    start = text.content[: text.content.find(b"\n", 2**18) + 1 or None].decode()
    unquoted = re.sub(r'(?<![^\t;|, \n])"(?:[^"]|"")*+"(?![^\t;|, \n])', "text", start)
    return [line for line in unquoted.split("\n") if line.strip()][:_FIRST_LINES]


def separator_of(text: Text) -> str:
    """The one that splits most of the first lines into equally many cells."""
    lines = first_lines(text)
    if _is_aligned(lines):
        return " "

    def regularity(separator: str) -> float:
        cut = None if separator == " " else separator
        counts = collections.Counter(len(line.split(cut)) - 1 for line in lines)
        most = max((alike for count, alike in counts.items() if count), default=0)
        if separator == " ":  # it also stands between words, and after other separators
            return most / 2 if 2 * most >= len(lines) + 1 else 0
        return most

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else NO_SEPARATOR


def _is_aligned(lines: list[str]) -> bool:
    """Whether they are numbers between gaps of any width, which tabs alone would split wrongly."""
    rows = [line.split() for line in lines]
    numbers = sum(bool(re.fullmatch(r"[-+.\deE?]+", cell)) for cells in rows for cell in cells)
    regular = len({*map(len, rows)}) == 1 and 4 * numbers >= 3 * sum(map(len, rows))
    by_tabs = {line.count("\t") + 1 for line in lines}
    return regular and len(rows) > 1 and (len(by_tabs) > 1 or 2 * max(by_tabs) < len(rows[0]))


def records(text: Text, separator: str) -> Iterator[Record]:
    """All rows, even blank ones. A quotation mark that does not enclose a cell is just text."""
    unsure = True
    for line, cells in _split(text, separator, by_line=False):
        if unsure and "\n" in "".join(cells):  # two stray marks look like a cell of several lines
            if _are_rows(text, separator, line):
                yield from (row for row in _split(text, separator, by_line=True) if row[0] >= line)
                return
            unsure = False
        yield line, cells


def is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _split(text: Text, separator: str, *, by_line: bool) -> Iterator[Record]:
    """The `csv` module would let one stray quotation mark swallow the rows below it."""
    marks, gap = (" \t", "[ \t]++") if separator == " " else (separator, f"[{separator}] *+")
    inside = '[^"\n]' if by_line else '[^"]'
    cell = rf'(?:"({inside}*+(?:""{inside}*+)*+)" *?(?![^{marks}\n])|([^{marks}\n]*+))'
    next_cell, line = re.compile(gap + cell), 1
    for row in re.finditer(rf'[^"\n]*+\n| *+{cell}(?:{gap}{cell})*+\n?'.encode(), text.content):
        written = row[0].decode().removesuffix("\n").strip(marks if separator == " " else " ")
        if '"' in written:
            found = next_cell.findall(separator + written)
            yield line, [plain or quoted.replace('""', '"') for quoted, plain in found]
        else:
            yield line, written.split(None if separator == " " else separator)
        line += row[0].count(b"\n")


def _are_rows(text: Text, separator: str, first_line: int) -> bool:
    """Whether each line from this one on is a whole row, with a cell like other rows'."""
    if separator == NO_SEPARATOR:  # any line passes for a row, but a table's cell may have several
        return not text.is_table
    rows, width = [], 0
    for line, cells in _split(text, separator, by_line=True):
        if line >= first_line and is_filled(cells) and len(cells) != (width := width or len(cells)):
            return False
        rows.append([re.sub(r"\d+", "0", cell) for cell in cells])
    plain = [cells for cells in rows if len(cells) == width and '"' not in "".join(cells)]
    if separator == "\t":  # a cell may hold as many commas as a row has, but hardly as many tabs
        return bool(plain)
    usual = [*map(set, zip(*plain, strict=True))]
    lone = (cells for cells in rows[first_line - 1 :] if "".join(cells).count('"') % 2)
    return all(any(map(operator.contains, usual, cells)) for cells in lone)
