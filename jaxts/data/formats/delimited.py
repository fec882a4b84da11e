"""CSV, TSV and the like, as programs and spreadsheets save them.

pandas reads the values. It pads short rows and counts no lines, so the first rows, the rows of an
untidy file and the line of a faulty cell come from `records`.
"""

import csv
import dataclasses
import functools
import io
import itertools
import re
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.faults import blamed_on
from jaxts.data.formats.header import Known, Start, find_start, is_units
from jaxts.data.formats.records import NO_SEPARATOR, Record, is_filled, records, separator_of
from jaxts.data.formats.sentences import holds_only_texts, start_of_texts
from jaxts.data.formats.text import Text
from jaxts.data.tables import numbers
from jaxts.data.tables.cells import BLANKS
from jaxts.data.tables.table import Body, Table
from jaxts.errors import InputError

_FIRST_ROWS, _FIRST_CELLS = 500, 10_000
_TOTALS = (b"total", b"totals", b"grand total", b"sum", b"summe", b"gesamt")
_FOOTER = re.compile(rb"(source|notes?): ", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?$", re.IGNORECASE)
_NO_MARK = "\x01"  # so that pandas leaves a number with any mark as text


def read_delimited(text: Text, known: Known, separator: str | None = None) -> Table:
    name, separator = str(text.path), separator or separator_of(text)
    if only_texts := holds_only_texts(text, separator, known):
        separator = NO_SEPARATOR
    else:
        text = _without_totals(text, separator)
    if not (first := _first_rows(row for row in records(text, separator) if is_filled(row[1]))):
        raise InputError(f"{name}: is empty")
    start = start_of_texts(text, first, known) if only_texts else find_start(name, first, known)
    if only_texts and text.is_table and not start.header:
        text = text.noted("its first row is taken as a text")
    below = first[start.titles + (start.header is not None) :]
    if start.header and len(below) > 2 and is_units(below[0][1], below[1][1]):
        text, below = text.noted(f"left out the units on line {below[0][0]}"), below[1:]
    if not below:
        raise InputError(f"{name}: has no rows below its header")
    decimal, top = _decimal_of(below), first[start.titles][0]
    if start.width == 1 and decimal != "," and not (only_texts or len(known.columns) == 1):
        _check_is_split(name, [cells[start.margin] for _, cells in first[start.titles :]])
    if separator == "," and decimal != ",":  # the commas are taken, so points are decimal
        native: str | None = "."
    else:
        native = decimal if known.decimal in (None, decimal) else None
        decimal = known.decimal or decimal
    body = _Body(text, separator, start, top, below[0], native)
    notes = (f"{name}: left out the title above line {top}",) if start.titles else ()
    about = text.path.parent, separator, decimal, text.notes + notes
    words = {place - start.margin for place in _worded(below)}
    return Table(name, start.header, start.width, lambda own: body.load({*own, *words}), *about)


def _without_totals(text: Text, separator: str) -> Text:
    """A last row that starts with a word such as Total, which no other holds; or a footnote."""
    content, gaps = text.content, f' "\n{separator}'.encode()
    end = len(content) - len(tail := content[-(2**16) :]) + len(tail.rstrip(gaps))
    start = content.rfind(b"\n", 0, end) + 1
    word = content[start:end].lstrip(gaps).split(separator.encode())[0].strip(b' ":')
    is_total = word.lower() in _TOTALS and content.find(word, content.find(b"\n"), start) < 0
    is_footer = _FOOTER.match(word) and word == content[start:end].strip(b' ":')
    if not (start and (is_total or is_footer)):
        return text
    rest = Text(text.path, content[:start], text.notes)
    return rest.noted(f"left out the last row, {word.decode()[:40]!r}")


def _check_is_split(name: str, column: list[str]) -> None:
    """A spreadsheet that expects another separator puts each line of a CSV in one cell."""
    for mark in "\t;|,":
        if column[1:] and min(cell.count(mark) for cell in column) >= column[0].count(mark) > 0:
            advice = f"remove the quotation marks around each line, or split the column at {mark!r}"
            raise InputError(f"{name}: each row is a single cell, as {column[0][:40]!r}; {advice}")


def _first_rows(found: Iterator[Record]) -> list[Record]:
    first = list(itertools.islice(found, 40))
    widest = max((len(cells) for _, cells in first), default=1)
    return first + list(itertools.islice(found, min(_FIRST_ROWS, _FIRST_CELLS // widest)))


def _worded(rows: list[Record]) -> list[int]:
    """The columns that show text and no number. In them, None or NA may be a category."""
    columns = itertools.zip_longest(*(cells for _, cells in rows), fillvalue="")
    shown = ({*map(str.strip, cells)} - {"", "NA", "NaN", "nan", "?"} for cells in columns)
    return [place for place, own in enumerate(shown) if own and not any(map(_NUMBER.match, own))]


def _decimal_of(rows: list[Record]) -> str | None:
    """The decimal mark, if the columns of numbers show just one."""
    import pandas as pd

    columns = list(itertools.zip_longest(*(cells for _, cells in rows), fillvalue=""))
    texts = pd.Series([cell.strip() for cells in columns for cell in cells], dtype=numbers.TEXT)
    fits = numbers.readable(numbers.bare(texts))
    either, filled = fits["."] | fits[","], ~texts.isin(BLANKS).to_numpy(bool)
    count = functools.partial(np.add.reduceat, indices=range(0, len(texts), len(rows)), dtype=int)
    numeric = np.repeat(2 * count(either) > count(filled), len(rows))
    shown = numbers.shown_marks({mark: fit & numeric for mark, fit in fits.items()})
    return shown[0] if len(shown) == 1 else None


@dataclasses.dataclass
class _Body:
    text: Text
    separator: str
    start: Start
    top: int  # the line of the header, or of the first row
    first: Record
    decimal: str | None

    def load(self, as_text: Collection[int]) -> Body:
        with blamed_on(self.text.path, "a table"):
            return self._as_it_is(as_text) or self._tidied(as_text)

    def _as_it_is(self, as_text: Collection[int]) -> Body | None:
        """None unless each line is a plain row."""
        import pandas as pd

        (path, content, *_), (_, _, margin, width) = self.text, self.start
        top, cells = self.first[0] - 1, len(self.first[1])
        above = next(re.finditer(rb"(?:.*\n){%d}" % top, content))[0]
        if self.separator in " \0" or cells < margin + width or above.count(b'"') % 2:
            return None
        by_path = self.text.is_as_stored and top < 2  # it reads a file on all cores, but not bytes
        file, skipped = (path, top) if by_path else (content[len(above) :], 0)
        quoted = content.find(b'"', len(above)) >= 0  # else it need not skip spaces, which is slow
        layout = {"sep": self.separator, "skiprows": skipped, "skipinitialspace": quoted}
        try:
            columns = self._parsed(file, cells, [margin + place for place in as_text], **layout)
        except pd.errors.ParserError:  # a long row, or an open quotation
            return None

        def has_blanks(column: Any) -> bool:
            return column.hasnans or (column.dtype.kind == "O" and column.str.strip().eq("").any())

        rows, margins = len(columns[0]), columns[:margin] + columns[margin + width :]
        count = functools.partial(self.text.occurrences, start=len(above))
        blank_row = re.compile(rb"\n[%s]+(?:\n|$)" % re.escape(f' "{self.separator}'.encode()))
        untidy = (
            any(column.count() for column in margins)
            or (quoted and rows != count("\n") + (content[-1:] != b"\n"))
            or (has_blanks(columns[-1]) and (quoted or count(self.separator) != rows * (cells - 1)))
            or (all(map(has_blanks, columns)) and blank_row.search(content, len(above)))
        )
        return None if untidy else Body(columns[margin : margin + width], self._where)

    def _tidied(self, as_text: Collection[int]) -> Body:
        """The rows are checked and written as a plain CSV, for pandas to read."""
        (_, _, margin, width), short_row = self.start, None
        writer = csv.writer(tidy := io.StringIO(), lineterminator="\n")
        blank_line, notes = 0, tuple[str, ...]()
        for line, cells in self._rows():
            if not is_filled(cells):  # an empty line is a row only in a table of one column
                blank_line = blank_line or (line if len(cells) > 1 or width == 1 else 0)
                continue
            if blank_line and not notes:  # between other rows, it moves their numbers
                notes = (f"{self.text.path}: left out rows with no value, as on line {blank_line}",)
            own, outside = cells[margin : margin + width], cells[:margin] + cells[margin + width :]
            if (crowded := is_filled(outside)) or len(own) < width:
                message = (
                    f"{self.text.path}: line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, "
                    f"but line {self.top} has {margin + width} columns"
                )
                if crowded or len(own) < width - 1:
                    raise InputError(message)
                short_row = short_row or message
                own.append("")
            writer.writerow(own)
        columns = self._parsed(tidy.getvalue().encode(), width, as_text)
        return Body(columns, self._where, short_row, notes)

    def _parsed(self, file: Path | bytes, cells: int, as_text: Collection[int], **how: Any) -> Any:
        import pandas as pd
        from pandas.api.types import infer_dtype

        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(file) if isinstance(file, bytes) else file,
                header=None,
                names=range(cells),
                compression=None,
                decimal=self.decimal or _NO_MARK,
                dtype=dict.fromkeys(as_text, numbers.TEXT),
                keep_default_na=False,
                na_values={p: [] if p in as_text else BLANKS for p in range(cells)},
                **how,
            )
        columns = [own for _, own in frame.items()]
        # It reads in pieces, so a column may come back as numbers in one and as text in another.
        mixed = [p for p, own in frame.items() if own.dtype == "O" and infer_dtype(own) != "string"]
        return self._parsed(file, cells, [*as_text, *mixed], **how) if mixed else columns

    def _rows(self) -> Iterator[Record]:
        return (row for row in records(self.text, self.separator) if row[0] >= self.first[0])

    def _where(self, row: int) -> str:
        lines = (line for line, cells in self._rows() if is_filled(cells))
        return f"line {next(itertools.islice(lines, row, None))}"
