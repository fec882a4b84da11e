"""Pairs of an id and a label, as text, from whatever form a user gives them in."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxts.data.dataset import as_id
from jaxts.data.formats.delimited import read_delimited
from jaxts.data.formats.header import Known
from jaxts.data.formats.text import read_text
from jaxts.data.forms import is_frame
from jaxts.data.opening import is_text, opened
from jaxts.data.options import ReadOptions
from jaxts.data.tables.cells import Cells
from jaxts.data.tables.encoding import Encoding
from jaxts.data.tables.names import LABEL_NAMES
from jaxts.data.tables.table import Table, title
from jaxts.errors import InputError, warn_of

Labels = str | os.PathLike[str] | Mapping[Any, Any] | Sequence[str | os.PathLike[str]] | Any
"""Labels by id: a mapping, a Series, a DataFrame or a file with both columns, or a list."""
SHEET_COLUMNS = ("id", "label", "key")  # that a query's file starts with
PREDICTED_COLUMNS = ("id", "label", "confidence")  # that predict's file starts with


class Line(NamedTuple):
    where: Callable[[], str]  # for a message; finding a file's line takes a pass over it
    id: str
    label: str
    key: str = ""  # if it is from a query's file
    may_be_header: bool = False
    is_verbatim: bool = False  # the id was given in Python as text, so nothing has rounded it


def lines_of(labels: Labels, options: ReadOptions, trained: Encoding) -> Iterator[list[Line]]:
    """Yield the lines of each file or mapping. `trained` names the columns that training had."""
    if isinstance(labels, list):
        for one in labels:
            yield from lines_of(one, options, trained)
    elif is_frame(labels) and (own := _labels_by_index(labels, options, trained)) is not None:
        yield from lines_of(own, options, trained)
    elif isinstance(labels, str | os.PathLike) or is_frame(labels):
        yield _lines_of_table(labels, options, trained)
    elif hasattr(labels, "items"):
        yield [
            Line(lambda: "labels", str(as_id(row)), _text(label), is_verbatim=isinstance(row, str))
            for row, label in labels.items()
        ]
    else:
        kind = type(labels).__name__
        raise InputError(f"labels must be a mapping from ids to labels, or a file, not {kind}")


def _labels_by_index(frame: Any, options: ReadOptions, trained: Encoding) -> Any:
    """Return the label column of rows that were cut from the target, whose index has the ids."""
    others = [name for name in frame.columns if title(name) not in trained.names]
    is_label = _titles(*map(str, others)) in ([n] for n in _label_names(options, trained))
    only_counts = frame.index.tolist() == [*range(len(frame))]  # as any new frame's does
    has_ids = frame.index.name or not (trained.id or only_counts)
    return frame[others[0]] if is_label and has_ids else None


def _label_names(options: ReadOptions, trained: Encoding) -> list[str]:
    return _titles(options.label_column, "label", trained.label, *sorted(LABEL_NAMES))


def _text(label: Any) -> str:
    return "" if label is None or (isinstance(label, float) and math.isnan(label)) else str(label)


def _lines_of_table(data: Any, options: ReadOptions, trained: Encoding) -> list[Line]:
    table, places = _with_columns(data, options, trained)
    body = table.load(range(table.width))
    warn_of(table.notes + body.notes)
    columns = [Cells(body.columns[place], "", table, body.where).texts() for place in places]

    def where(row: int) -> str:
        return f"{table.name}, {body.where(row)}"

    rows = enumerate(zip(*columns, strict=True))
    lines = [Line(functools.partial(where, row), *cells) for row, cells in rows]
    return lines if table.header else [lines[0]._replace(may_be_header=True), *lines[1:]]


def _with_columns(data: Any, options: ReadOptions, trained: Encoding) -> tuple[Table, list[int]]:
    """The table, and the places of its ids, its labels and any keys."""
    given = options.id_column, options.label_column
    usual = _titles("id", trained.id, "file", "path", "key"), _label_names(options, trained)
    known = Known({*_titles(*given), *usual[0], *usual[1]}, header=options.header)
    table = _table(data, options, known)
    header = _titles(*(name or "unnamed" for name in table.header or ()))

    def find(flag: str | None, others: list[str]) -> int | None:
        # A flag may be meant for the training data, which a query's file does not go by.
        others = others if flag is None or {*SHEET_COLUMNS} <= {*header} else []
        return next((header.index(name) for name in _titles(flag) + others if name in header), None)

    ids, labels = map(find, given, usual)
    if table.width == 2 and not any(given):
        if ids is labels is options.header is None:  # only its content can show it to be a header
            table = _table(data, options, known._replace(header=False))
        ids = int(labels == 0) if ids is None else ids
        labels = 1 - ids
    if ids is None or labels is None:
        role, flag = ("id", given[0]) if ids is None else ("label", given[1])
        advice = "" if flag else f"; name it so, or give --{role}-column"
        raise InputError(f"{table.name}: has no column {flag or role!r}{advice}")
    if {*PREDICTED_COLUMNS} <= {*header} - {*_titles(*trained.names)} and header[labels] == "label":
        raise InputError(
            f"{table.name}: holds the output of predict, and a model cannot be tested on its own "
            "guesses; keep only the rows that a person has checked, without the column 'confidence'"
        )
    return table, [ids, labels, header.index("key")] if "key" in header else [ids, labels]


def _titles(*names: str | None) -> list[str]:
    return [title(name).lower() for name in names if name]


def _table(data: Any, options: ReadOptions, known: Known) -> Table:
    if not is_frame(data) and is_text(Path(data)):
        return read_delimited(read_text(Path(data), options.charset), known)
    if not isinstance(table := opened(data, "labels", "ignored", options, known), Table):
        raise InputError(f"{table.name}: is not a table of ids and labels")
    return table
