"""CSV and TSV files, as programs and spreadsheets save them.

A first pass finds the header and checks each row's length, since pandas pads short rows and
forgets line numbers. pandas then reads the values.
"""

import collections
import csv
import dataclasses
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxts.data.dataset import Dataset
from jaxts.data.faults import blamed_on
from jaxts.data.formats.frames import from_columns, roles_of, title
from jaxts.data.formats.roles import LABEL_NAMES, Roles, Wanted
from jaxts.data.layouts import check_loaded_size
from jaxts.errors import InputError

_SEPARATORS = "\t;|,"  # the comma loses a tie, since it may be a decimal mark
_FIRST_ROWS = 30
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")

_Record = tuple[int, int, list[str]]  # its place among the records, its last line, its cells


def read_delimited(path: Path, wanted: Wanted) -> Dataset:
    import pandas as pd

    name = str(path)
    check_loaded_size(name, path.stat().st_size)
    with blamed_on(path, "a table"):
        separator = max(_SEPARATORS, key=lambda separator: _regularity(path, separator))
        first = list(itertools.islice(_records(path, separator), _FIRST_ROWS))
        if not first:
            raise InputError(f"{name}: is empty")
        titles = _count_titles([cells for _, _, cells in first])
        start, _, cells = first[titles]
        names = [title(cell) for cell in cells[: _filled_width(cells)]]
        names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
        header = names if _is_header(names, wanted) else None
        margin = min(_margin(cells) for _, _, cells in first[titles:])
        header = header and header[margin:]
        roles = roles_of(name, header, len(names) - margin, wanted)

        # A row may stop before a last column that is no feature, such as a target's labels.
        least = len(names) - (len(names) - margin - 1 not in roles.features)
        lines, widest = {}, 0
        for place, line, cells in _records(path, separator):
            if place >= start + (header is not None):
                if (
                    len(cells) < least
                    or _filled_width(cells) > len(names)
                    or _margin(cells) < margin
                ):
                    raise InputError(
                        f"{name}: line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, "
                        f"but line {first[titles][1]} has {len(names)} columns"
                    )
                lines[place], widest = line, max(widest, len(cells))
        if not lines:
            raise InputError(f"{name}: has no rows below its header")
        text = [margin + place for place in (*roles.labels, roles.id) if place is not None]
        frame = pd.read_csv(
            path,
            sep=separator,
            encoding="utf-8-sig",
            header=None,
            names=range(max(widest, len(names))),
            skiprows=lambda place: place not in lines,
            skipinitialspace=True,
            dtype=dict.fromkeys(text, str),
            na_filter=False,
            low_memory=False,
        ).iloc[:, margin : len(names)]
    if len(frame) != len(lines):
        raise InputError(f"{name}: has quotation marks that leave its rows unclear")
    numbers = list(lines.values())
    frame = _with_decimal_points(name, frame, roles, separator, numbers)
    dataset = from_columns(name, frame, header, roles, wanted, lambda row: f"line {numbers[row]}")
    notes = (f"{name}: left out the title above line {first[titles][1]}",) if titles else ()
    return dataclasses.replace(dataset, notes=notes + dataset.notes)


def _records(path: Path, separator: str) -> Iterator[_Record]:
    """The rows that are not blank."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for place, cells in enumerate(reader):
            if _filled_width(cells):
                yield place, reader.line_num, cells


def _filled_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _margin(cells: list[str]) -> int:
    """How many cells on the left are empty."""
    return next(place for place, cell in enumerate(cells) if cell.strip())


def _regularity(path: Path, separator: str) -> int:
    """How many of the first lines this separator splits into equally many cells."""
    with path.open(encoding="utf-8-sig") as file:
        lines = itertools.islice((line for line in file if line.strip()), _FIRST_ROWS)
        counts = collections.Counter(re.sub('"[^"]*"', "", ln).count(separator) for ln in lines)
    return max((lines for count, lines in counts.items() if count), default=0)


def _count_titles(rows: list[list[str]]) -> int:
    """A title fills at most half of the columns, and starts with text, unlike a row of values."""
    filled = [[cell.strip() for cell in cells if cell.strip()] for cells in rows]
    usual = max(map(len, filled))
    for place, cells in enumerate(filled):
        comment = cells[0].startswith("#") and len(cells) < usual
        if _NUMBER.fullmatch(cells[0]) or not (comment or 2 * len(cells) <= usual):
            return place
    return 0


def _is_header(cells: list[str], wanted: Wanted) -> bool:
    """Columns may be named by numbers, such as wavelengths, but a first row must not be lost."""
    words = [cell for cell in cells if cell and not _NUMBER.fullmatch(cell)]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    known = {*LABEL_NAMES, "id", str(wanted.label_column).lower(), str(wanted.id_column).lower()}
    return (
        len(words) > len(numbers)
        or any(word.lower() in known for word in words)
        or (len(numbers) > 2 and numbers == [str(place) for place in range(len(numbers))])
        or (wanted.columns is not None and set(wanted.columns) <= set(cells))
    )


def _with_decimal_points(
    name: str, frame: Any, roles: Roles, separator: str, lines: list[int]
) -> Any:
    """1,5 is read as 1.5, if nothing in the table suggests that commas group thousands."""
    kinds = [dtype.kind for dtype in frame.dtypes]
    text = {p: frame.iloc[:, p].astype(str).tolist() for p in roles.features if kinds[p] == "O"}

    def commas() -> Iterator[tuple[int, str]]:
        cells = (found for column in text.values() for found in enumerate(column))
        return ((row, cell) for row, cell in cells if _DECIMAL_COMMA.fullmatch(cell.strip()))

    if example := next(commas(), None):
        points = any(kinds[place] == "f" for place in roles.features) or any(
            "." in cell and _NUMBER.fullmatch(cell) for cells in text.values() for cell in cells
        )
        grouped = separator != ";" and all(_THOUSANDS.fullmatch(c.strip()) for _, c in commas())
        if points or grouped:
            raise InputError(
                f"{name}: line {lines[example[0]]} holds {example[1]!r}, whose comma may mark "
                "decimals or thousands; save with one decimal mark and no thousands separators"
            )
        frame = frame.copy()
        for place, cells in text.items():
            pointed = [c.replace(",", ".") if _NUMBER.fullmatch(c.strip()) else c for c in cells]
            frame.isetitem(place, pointed)
    for place in roles.labels if separator != "," else ():
        frame.isetitem(place, frame.iloc[:, place].str.replace(r"^(-?\d+),0+$", r"\1", regex=True))
    return frame
