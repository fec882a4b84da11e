"""JSON Lines and ARFF: tables with a row on each line, whose layout needs no guessing."""

import csv
import dataclasses
import json
import re
from typing import Any

from jaxts.data.faults import blamed_on
from jaxts.data.formats.frames import read_frame
from jaxts.data.formats.text import Text
from jaxts.data.options import NO_OPTIONS
from jaxts.data.tables.table import Table
from jaxts.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+('.+?'|".+?"|[^\s{]+)""", re.IGNORECASE)
_ARFF_CELLS: Any = {"escapechar": "\\", "skipinitialspace": True}


def read_json_lines(text: Text) -> Table:
    """`pandas.read_json` would name no faulty line, and round long ids beside a blank."""
    import pandas as pd

    rows = {}
    for number, line in text.numbered_lines():
        with blamed_on(f"{text.path}: line {number}", "a JSON object"):
            rows[number] = {**json.loads(line, parse_int=lambda n: n if n[15:] else int(n))}
    return _table(text, pd.json_normalize([*rows.values()]), [*rows])


def read_arff(text: Text) -> Table:
    """SciPy's reader fails on accents, strings and quotation marks that the first row lacks."""
    import pandas as pd

    names, rows = [], {}
    for number, line in text.numbered_lines():
        if attribute := _ATTRIBUTE.match(line):
            names.append(attribute[1].strip("'\""))
        elif names and line[0] not in "%@":
            quote = '"' if re.search(r'(^|,) *"', line) else "'"
            with blamed_on(f"{text.path}: line {number}", "a row of ARFF"):
                (cells,) = csv.reader([line], quotechar=quote, **_ARFF_CELLS)
                if line[0] == "{":
                    raise ValueError("it is sparse; save the file as svmlight or with full rows")
                if len(cells) != len(names):
                    raise ValueError(f"it has {len(cells)} values for {len(names)} attributes")
            rows[number] = [None if cell == "?" else cell for cell in cells]
    return _table(text, pd.DataFrame([*rows.values()], columns=names), [*rows], decimal=".")


def _table(text: Text, frame: Any, lines: list[int], decimal: str | None = None) -> Table:
    if frame.empty:
        raise InputError(f"{text.path}: holds no rows with named columns")
    table = read_frame(str(text.path), frame, NO_OPTIONS, text.path.parent)
    body = table.load(())._replace(where=lambda row: f"line {lines[row]}")
    return dataclasses.replace(table, load=lambda _: body, decimal=decimal, notes=text.notes)
