"""Excel and OpenDocument workbooks. A sheet is read as the CSV that it would be saved as."""

import csv
import io
import re
import zipfile
from pathlib import Path
from typing import Any

from jaxts.data.dataset import listed
from jaxts.data.faults import blamed_on
from jaxts.data.formats.delimited import read_delimited
from jaxts.data.formats.header import Known
from jaxts.data.formats.text import Text, check_unpacked_size
from jaxts.data.tables.table import Table
from jaxts.errors import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CELL_BYTES = 32  # calamine holds every cell between the first and the last
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"')


def read_sheet(path: Path, chosen: str | None, known: Known) -> Table:
    import python_calamine as calamine

    with blamed_on(path, "a workbook"):
        _check_size(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            shown = [
                s.name
                for s in book.sheets_metadata
                if s.visible == calamine.SheetVisibleEnum.Visible
            ]
            if chosen is not None and chosen not in book.sheet_names:
                raise InputError(
                    f"{path}: has no sheet {chosen!r}; it has {listed(book.sheet_names)}"
                )
            sheets = [book.get_sheet_by_name(name) for name in ([chosen] if chosen else shown)]
        rows = _only_table(path, sheets).to_python(skip_empty_area=False)
    writer = csv.writer(content := io.StringIO(), lineterminator="\n")
    writer.writerows(map(_written, cells) for cells in rows)
    name = path.with_name(f"{path.name}:{chosen}") if chosen else path
    return read_delimited(Text(name, content.getvalue().encode()), known, ",")


def _only_table(path: Path, sheets: list[Any]) -> Any:
    """Empty sheets and those with a column of remarks are passed over."""
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if not tables:
        raise InputError(f"{path}: is empty")
    if len(tables) > 1:
        raise InputError(
            f"{path}: any of the sheets {listed([sheet.name for sheet in tables])} could be the "
            f"table; name it as in {path.name}:{tables[0].name}"
        )
    return tables[0]


def _written(cell: object) -> str:
    """On one line, so that a message's line is the sheet's row."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return " ".join(str(cell).splitlines())


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                if last := _LAST_CELL.search(member.read(4_096)):
                    columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(last[1])))
                    check_unpacked_size(path, _CELL_BYTES * columns * int(last[2]))
