"""Labels in a file of their own: joined to the rows by id or file name, or in the rows' order."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.formats.header import Known
from jaxts.data.formats.image_lists import unquoted
from jaxts.data.formats.records import is_filled, records, separator_of
from jaxts.data.formats.text import Text
from jaxts.data.image_files import is_image
from jaxts.data.labels import Label, column_labels, meaning
from jaxts.data.options import ReadOptions
from jaxts.data.tables.cells import Cells
from jaxts.data.tables.names import LABEL_NAMES, Finder, is_id_name, is_row_number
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
    separator = separator_of(text)
    rows = [cells for _, cells in records(text, separator) if is_filled(cells)]
    if 2 * sum(len(cells) > 1 for cells in rows) <= len(rows):
        return False
    if separator == " ":  # as in "first class", unless lines start with a file name or an id
        distinct, last = len({cells[0] for cells in rows}) == len(rows), rows[-1][0]
        return is_image(last) or (distinct and any(map(str.isdigit, last)))
    named = {title(cell).lower() for cell in rows[0]} & {*LABEL_NAMES, *known.named}
    return bool(named) or _hardly_repeat([*map(tuple, rows)])


class Keys(NamedTuple):
    """What the data's rows can be known by."""

    name: str
    rows: int
    ids: Sequence[str] | None
    columns: Mapping[str, Cells] | None  # if it is a table


def keyed_labels(table: Table, data: Keys, options: ReadOptions) -> np.ndarray:
    """By the key that fits best; if the table has none, in the order of its rows."""
    body, names = table.load(range(table.width)), table.header or numbered(table.width)
    columns = [
        Cells(series, f"column {name!r}" if table.header else name, table, body.where)
        for name, series in zip(names, body.columns, strict=True)
    ]
    finder, places = Finder(table, names, options, None), [*range(table.width)]
    label = named[0] if len(named := finder.labels(places, places)) == 1 else None
    keys = {place: _keys(cells) for place, cells in enumerate(columns) if place != label}
    for key, ids in _pairings(names, keys, data, has_header=bool(table.header)):
        if sum(map(bool, rows := _matches(ids, keys[key]))) > data.rows / 2:
            break
    else:
        key, ids = -1, ()
        _check_is_in_order(table, names, keys, data)
    others = [place for place in keys if place != key and not is_row_number(names, place)]
    if label is None and len(others) != 1:
        cause = f"any of {listed([names[place] for place in others])} could be the label"
        raise InputError(f"{table.name}: {cause}; choose the column with --label-column")
    cells = columns[others[0] if label is None else label]
    if key < 0:
        if len(cells) != data.rows:
            raise InputError(f"{table.name}: holds {len(cells):,} labels for {data.rows:,} rows")
        return labels_in(table.name, cells)

    codes, _ = cells.written
    for row_id, own in zip(ids, rows, strict=True):
        if len({codes[row] for row in own}) != 1:
            cause = f"gives {row_id!r} several labels" if own else f"has no label for {row_id!r}"
            raise InputError(f"{table.name}: {cause} of {data.name}")
    return labels_in(table.name, cells.take([own[0] for own in rows]))


def _pairings(
    names: Sequence[str], keys: dict[int, list[str]], data: Keys, *, has_header: bool
) -> Iterator[tuple[int, Sequence[str]]]:
    """A column of the labels' table with what it may be a key to, the likeliest first."""
    own = {name.lower(): cells for name, cells in (data.columns or {}).items()}
    named = [place for place in keys if not is_row_number(names, place)]
    named.sort(key=lambda place: not is_id_name(names[place]))
    for place in named:
        if names[place].lower() in own and _hardly_repeat(keys[place]):
            ids = _keys(own[names[place].lower()])
            if has_header or _hardly_repeat(ids):  # a place alone does not make it the same column
                yield place, ids
    if data.ids:
        yield from ((place, data.ids) for place in named)
    for place in keys.keys() - set(named):  # an index, as pandas and R write it
        if (index := own.get(names[place].lower())) is not None:
            yield place, _keys(index)
    if data.columns is None and not data.ids:  # an array's rows have only their numbers
        for place in (p for p in named if is_id_name(names[p])):
            first = 0 if "0" in keys[place] else 1
            yield place, [str(row + first) for row in range(data.rows)]


def _check_is_in_order(
    table: Table, names: Sequence[str], keys: dict[int, list[str]], data: Keys
) -> None:
    """A column that names the rows, and does more than count them, asks for a join."""
    for place, own in keys.items():
        counts = own in ([str(n + first) for n in range(len(own))] for first in (0, 1))
        only_counts = counts and (is_row_number(names, place) or not data.ids)
        is_key = is_id_name(names[place]) or len(set(own)) == len(own)
        if is_key and table.width > 1 and not only_counts:
            theirs = f"are named as in {listed(data.ids, 2)}" if data.ids else "have no ids"
            raise InputError(
                f"{table.name}: names its rows as in {listed(own[:2])}, but those of {data.name} "
                f"{theirs}; name them alike, see --id-column, or give the labels alone in order"
            )


def _hardly_repeat(values: Sequence[object]) -> bool:
    return len(set(values)) > 0.9 * len(values)


def _keys(cells: Cells) -> list[str]:
    return [text.replace("\\", "/") for text in cells.texts()]


def _matches(ids: Sequence[str], keys: list[str]) -> list[list[int]]:
    """For each id, the rows with its key. Files may go by just the end of their paths."""

    def under(depth: int) -> list[list[int]]:
        rows = collections.defaultdict(list)
        for row, key in enumerate(keys):
            rows[_ending(key, depth)].append(row)
        own = [_ending(row_id, depth) for row_id in ids]
        distinct = len(set(own)) == len(set(ids))
        return [rows.get(key, []) if distinct else [] for key in own]

    depths = (0, 3, 2, 1) if is_image(ids[0]) else (0,)
    return max(map(under, depths), key=lambda found: sum(map(bool, found)))


def _ending(name: str, depth: int) -> Label:
    """The last `depth` parts of a path without an image's suffix, or for 0 the whole name."""
    short = "/".join(name.split("/")[-depth:])
    return meaning(short.rpartition(".")[0] if depth and is_image(short) else short)
