"""Splitting text into rows of cells, with the line that each row starts on."""

import collections
import csv
import itertools
import operator
import re
from collections.abc import Iterator

from jaxts.data.formats.text import Text
from jaxts.errors import InputError

Record = tuple[int, list[str]]

_SEPARATORS = "\t;|, "  # the comma loses a tie, since it may be a decimal mark; so does the space
_FIRST_LINES = 30
NO_SEPARATOR = "\0"  # for a table of one column
_LONGEST_CELL = 2**31 - 1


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
        counts = collections.Counter(
            len(line.split()) - 1 if separator == " " else line.count(separator) for line in lines
        )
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


def records(text: Text, separator: str, *, by_line: bool = False) -> Iterator[Record]:
    """The rows that are not blank. `by_line` lets no quotation run on past the end of its line."""
    csv.field_size_limit(_LONGEST_CELL)
    found = _by_line(text, separator) if by_line else _as_quoted(text, separator)
    return (record for record in found if any(cell.strip() for cell in record[1]))


def has_stray_quotes(text: Text, separator: str, first_line: int, most: int | None = None) -> bool:
    """Whether each line is a whole row, so that an open quotation mark is just text."""
    if separator == NO_SEPARATOR:  # any line passes for a row, but a table's cell may have several
        return not text.is_table
    found = (cells for line, cells in records(text, separator, by_line=True) if line >= first_line)
    rows: list[list[str]] = []
    for cells in itertools.islice(found, most):
        if rows and len(cells) != len(rows[0]):
            return False
        rows.append(cells)
    # A cell of several lines may hold as many commas as a row has, but hardly as many tabs.
    return separator == "\t" or _are_alike(rows) or not _is_strict(text, separator)


def _are_alike(rows: list[list[str]]) -> bool:
    """Whether each row with a lone quotation mark has a number or a cell that plain rows have."""
    lone = [cells for cells in rows if "".join(cells).count('"') % 2]
    if not lone:
        return True
    plain = (cells for cells in rows if '"' not in "".join(cells))
    usual = [{*map(_without_digits, column)} for column in zip(*plain, strict=True)]
    return all(any(map(operator.contains, usual, map(_without_digits, cells))) for cells in lone)


def _without_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _is_strict(text: Text, separator: str) -> bool:
    try:
        collections.deque(_reader(text.lines(), separator, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _reader(lines: Iterator[str], separator: str, *, strict: bool) -> "csv.Reader":  # type: ignore[name-defined]
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _as_quoted(text: Text, separator: str) -> Iterator[Record]:
    last = ""

    def lines() -> Iterator[str]:
        nonlocal last
        for last in text.lines():  # noqa: UP028
            yield last

    reader, start = _reader(lines(), separator, strict=False), 1
    for cells in reader:
        # A cell of several lines is trusted only if its closing mark stands where one should.
        if reader.line_num > start and not re.search(rf'" *(?:{re.escape(separator)}|$)', last):
            raise InputError(f"{text.path}: line {start} opens a quotation that is not closed")
        yield start, cells
        start = reader.line_num + 1


def _by_line(text: Text, separator: str) -> Iterator[Record]:
    for number, line in enumerate(text.lines(), 1):
        line = line.rstrip("\n")
        padded = (
            re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line) if separator != " " else line
        )
        try:
            yield number, next(_reader(iter([padded]), separator, strict=True), [])
        except csv.Error:
            yield number, line.split(None if separator == " " else separator)
