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
from jaxts.data.tables.table import Table, folded
from jaxts.errors import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CELL_BYTES = 32  # calamine holds every cell between the first and the last
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"')
# A cell of an .xlsx with a formula and no value. Excel marks a computed empty text with t="str".
_FORMULA = rb'<c( r="\w+")?(?:(?! t="str")[^>])*><f\b[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v>%s</v>)?</c>'
_UNCOMPUTED = "=FORMULA()"


def read_sheet(path: Path, chosen: str | None, known: Known) -> Table:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with blamed_on(path, "a workbook"):
        is_zip = path.suffix.lower() != ".xls" and zipfile.is_zipfile(path)  # an .xls may embed one
        with CalamineWorkbook.from_object(_with_formulas_shown(path) if is_zip else path) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if chosen and chosen not in (names := book.sheet_names):
                raise InputError(f"{path}: has no sheet {chosen!r}; it has {listed(names)}")
            wanted = [chosen] if chosen else shown
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
        rows = _only_table(path, sheets).to_python(skip_empty_area=False)
    writer = csv.writer(content := io.StringIO(), lineterminator="\n")
    writer.writerows(map(_written, cells) for cells in rows)
    name = path.with_name(f"{path.name}:{chosen}") if chosen else path
    table = read_delimited(Text(name, content.getvalue().encode()), known, ",")
    if _UNCOMPUTED in content.getvalue():
        _check_formulas(table, known)
    return table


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


def _with_formulas_shown(path: Path) -> io.BytesIO:
    """A copy with a mark for each formula that has no value, which calamine reads as a blank."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as marked:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        parts = {name: archive.read(name) for name in archive.namelist()}
        for name, part in parts.items():
            if last := _LAST_CELL.search(part, 0, 4_096):
                columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(last[1])))
                check_unpacked_size(path, _CELL_BYTES * columns * int(last[2]))
            if name.startswith("xl/worksheets/") and b"</f>" in part:
                # XlsxWriter stores 0 for every formula, and asks for them to be computed later.
                pending = b"fullCalcOnLoad" in parts["xl/workbook.xml"]
                value = b"0?" if pending and not re.search(rb"</f><v>(?!0<)", part) else b""
                mark = rb'<c\1 t="str"><v>%s</v></c>' % _UNCOMPUTED.encode()
                part = re.sub(_FORMULA % value, mark, part)
            marked.writestr(name, part)
    copy.seek(0)
    return copy


def _check_formulas(table: Table, known: Known) -> None:
    """Beside a source, only its columns are needed."""
    body, needed = table.load(range(table.width)), {*map(folded, known.columns)}
    for place, column in enumerate(body.columns):
        unused = table.header and needed and folded(table.header[place]) not in needed
        if not unused and (rows := column.eq(_UNCOMPUTED).to_numpy(bool)).any():
            raise InputError(
                f"{table.name}: {body.where(rows.argmax())} has a formula with no stored value; "
                "open the workbook in a spreadsheet program and save it, so that it is computed"
            )
