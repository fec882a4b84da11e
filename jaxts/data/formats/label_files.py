"""Labels in a file of their own: joined to the rows by id or file name, or in the rows' order."""

import collections
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.formats.header import Known
from jaxts.data.formats.image_lists import unquoted
from jaxts.data.formats.records import records, separator_of
from jaxts.data.formats.text import Text
from jaxts.data.image_files import is_image
from jaxts.data.labels import column_labels, meaning
from jaxts.data.options import ReadOptions
from jaxts.data.tables.cells import Cells
from jaxts.data.tables.names import LABEL_NAMES, is_id_name
from jaxts.data.tables.roles import labels_in
from jaxts.data.tables.table import Table, numbered, title
from jaxts.errors import InputError


def listed_labels(text: Text, rows: int, options: ReadOptions) -> np.ndarray:
    """One to a line."""
    lines = [(number, unquoted(line)) for number, line in text.numbered_lines()]
    if lines and lines[0][1].lower() in {*LABEL_NAMES, str(options.label_column).lower()}:
        # A header, unless it is also the name of a class.
        lines = lines if any(line == lines[0][1] for _, line in lines[1:]) else lines[1:]
    name = str(text.path)
    if len(lines) != rows:
        raise InputError(f"{name}: holds {len(lines):,} labels, one to a line, for {rows:,} rows")
    return column_labels(name, [line for _, line in lines], lambda row: f"line {lines[row][0]}")


def is_keyed(text: Text, known: Known) -> bool:
    """Whether it is a table, and not a list of labels that hold commas or spaces."""
    rows = [cells for _, cells in records(text, separator_of(text), by_line=True)]
    if 2 * sum(len(cells) > 1 for cells in rows) <= len(rows):
        return False
    named = {title(cell).lower() for cell in rows[0]} & {*LABEL_NAMES, *known.named}
    return bool(named) or len(set(map(tuple, rows))) > 0.9 * len(rows)


def joined_labels(
    table: Table, of: str, ids: Sequence[str] | None, rows: int, options: ReadOptions
) -> np.ndarray:
    """For the `rows` of the data `of`. Those without `ids` go by their numbers, or their order."""
    body, names = table.load(range(table.width)), table.header or numbered(table.width)
    columns = [
        Cells(series, f"column {name!r}" if table.header else name, table, body.where, options)
        for name, series in zip(names, body.columns, strict=True)
    ]
    label = _named_label(table, options)
    keys = {place: _keys(cells) for place, cells in enumerate(columns) if place != label}
    choices = [ids] if ids else [[str(row + first) for row in range(rows)] for first in (0, 1)]
    matches = {(p, n): _matches(own, keys[p]) for p in keys for n, own in enumerate(choices)}
    found = max(matches, key=lambda key: sum(map(bool, matches[key])), default=None)
    if found is None or sum(map(bool, matches[found])) <= (rows / 2 if ids else rows - 1):
        keyed = [
            p
            for p in keys
            if label is None or is_id_name(names[p]) or len(set(keys[p])) == len(keys[p])
        ]
        if keyed and table.width > 1:
            theirs = f"are named as in {listed(ids, 2)}" if ids else "have no ids (see --id-column)"
            raise InputError(
                f"{table.name}: names its rows as in {listed(keys[keyed[0]][:2])}, but those of "
                f"{of} {theirs}; name them alike, or give the labels alone in the rows' order"
            )
        if len(columns[0]) != rows:
            raise InputError(f"{table.name}: holds {len(columns[0]):,} labels for {rows:,} rows")
        return labels_in(table.name, columns[label or 0])

    others = [place for place in keys if place != found[0]]
    if label is None and len(others) > 1:
        cause = f"any of {listed([names[place] for place in others])} could be the label"
        raise InputError(f"{table.name}: {cause}; choose the column with --label-column")
    cells = columns[others[0] if label is None else label]
    codes, _ = cells.written
    for row_id, lines in zip(choices[found[1]], matches[found], strict=True):
        if len({codes[line] for line in lines}) != 1:
            cause = f"gives {row_id!r} several labels" if lines else f"has no label for {row_id!r}"
            raise InputError(f"{table.name}: {cause} of {of}")
    chosen = [lines[0] for lines in matches[found]]
    return labels_in(table.name, cells.take(chosen))


def _named_label(table: Table, options: ReadOptions) -> int | None:
    names, given = [name.lower() for name in table.header or ()], options.label_column
    if given and title(given).lower() in names:
        return names.index(title(given).lower())
    if given and given.isdecimal() and 0 < int(given) <= table.width:
        return int(given) - 1
    usual = [place for place, name in enumerate(names) if name in LABEL_NAMES]
    return usual[0] if len(usual) == 1 else None


def _keys(cells: Cells) -> list[str]:
    codes, texts = cells.written
    return texts.str.replace("\\", "/", regex=False).to_numpy(object)[codes].tolist()


def _matches(ids: Sequence[str], keys: list[str]) -> list[list[int]]:
    """For each id, the rows with its key. Files may go by just the end of their paths."""

    def without_suffix(name: str) -> str:
        return str(PurePosixPath(name).with_suffix("")) if is_image(name) else name

    def under(short: Callable[[str], str]) -> list[list[int]]:
        rows = collections.defaultdict(list)
        for row, key in enumerate(keys):
            rows[meaning(short(key))].append(row)
        own = [meaning(short(row_id)) for row_id in ids]
        distinct = len(set(own)) == len(set(ids))
        return [rows.get(key, []) if distinct else [] for key in own]

    def ending(depth: int) -> Callable[[str], str]:
        return lambda name: without_suffix("/".join(name.split("/")[-depth:]))

    forms = [str, *(map(ending, (3, 2, 1)) if is_image(ids[0]) else ())]
    return max(map(under, forms), key=lambda found: sum(map(bool, found)))
