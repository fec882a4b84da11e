"""Writing CSV files that a spreadsheet shows as text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z) *[=+\-@\t\r\n]")  # but -1 stays a number


def guarded(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_csv(rows: Iterable[Sequence[object]], line_ending: str = "\r\n") -> str:
    table = io.StringIO()
    csv.writer(table, lineterminator=line_ending).writerows(map(guarded, row) for row in rows)
    return table.getvalue()
