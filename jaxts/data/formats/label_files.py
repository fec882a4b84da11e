"""Labels in a file of their own: joined to the rows by id or file name, or in the rows' order."""

import collections
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.formats.header import Known
from jaxts.data.formats.image_lists import unquoted
from jaxts.data.formats.records import is_filled, records, separator_of
from jaxts.data.formats.text import Text
from jaxts.data.image_files import is_image
from jaxts.data.labels import column_labels, meaning
from jaxts.data.options import ReadOptions
from jaxts.data.tables.cells import Cells
from jaxts.data.tables.names import LABEL_NAMES, is_id_name, is_row_number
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
        return is_image(rows[-1][0]) or (
            len({cells[0] for cells in rows}) == len(rows) and any(map(str.isdigit, rows[-1][0]))
        )
    named = {title(cell).lower() for cell in rows[0]} & {*LABEL_NAMES, *known.named}
    return bool(named) or _hardly_repeat([*map(tuple, rows)])


class Keys(NamedTuple):
    """What the data's rows can be known by."""

    name: str
    rows: int
    ids: Sequence[str] | None
    columns: Mapping[str, Cells] | None  # if it is a table


class _Join(NamedTuple):
    place: int  # of the key among the labels' columns
    ids: Sequence[str]
    lines: list[list[int]]  # for each id, the rows that have it

    @property
    def found(self) -> int:
        return sum(map(bool, self.lines))


def keyed_labels(table: Table, data: Keys, options: ReadOptions) -> np.ndarray:
    """By the key that fits best; if the table has none, in the order of its rows."""
    body, names = table.load(range(table.width)), table.header or numbered(table.width)
    columns = [
        Cells(series, f"column {name!r}" if table.header else name, table, body.where)
        for name, series in zip(names, body.columns, strict=True)
    ]
    label = _named_label(table, options)
    keys = {place: _keys(cells) for place, cells in enumerate(columns) if place != label}
    pairings = _pairings(names, keys, data, has_header=bool(table.header))
    joins = (_Join(place, ids, _matches(ids, keys[place])) for place, ids in pairings)
    join = next((join for join in joins if join.found > data.rows / 2), None)
    others = [p for p in keys if not (is_row_number(names, p) or (join and p == join.place))]
    if join is None:
        _check_is_in_order(table, names, keys, data)
    if label is None and len(others) != 1:
        cause = f"any of {listed([names[place] for place in others])} could be the label"
        raise InputError(f"{table.name}: {cause}; choose the column with --label-column")
    cells = columns[others[0] if label is None else label]
    if join is None:
        if len(cells) != data.rows:
            raise InputError(f"{table.name}: holds {len(cells):,} labels for {data.rows:,} rows")
        return labels_in(table.name, cells)

    codes, _ = cells.written
    for row_id, lines in zip(join.ids, join.lines, strict=True):
        if len({codes[line] for line in lines}) != 1:
            cause = f"gives {row_id!r} several labels" if lines else f"has no label for {row_id!r}"
            raise InputError(f"{table.name}: {cause} of {data.name}")
    return labels_in(table.name, cells.take([lines[0] for lines in join.lines]))


def _pairings(
    names: Sequence[str], keys: dict[int, list[str]], data: Keys, *, has_header: bool
) -> Iterator[tuple[int, Sequence[str]]]:
    """A column of the labels' table with what it may be a key to, the likeliest first."""
    own = {name.lower(): cells for name, cells in (data.columns or {}).items()}
    named = sorted(
        (p for p in keys if not is_row_number(names, p)), key=lambda p: not is_id_name(names[p])
    )
    for place in named:
        if names[place].lower() in own and _hardly_repeat(keys[place]):
            ids = _keys(own[names[place].lower()])
            if has_header or _hardly_repeat(ids):  # a place alone does not make it the same column
                yield place, ids
    if data.ids:
        yield from ((place, data.ids) for place in named)
    for place in keys.keys() - set(named):  # an index, as pandas and R write it
        index = own.get(names[place].lower())
        if index is not None:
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
        is_key = is_id_name(names[place]) or len(set(own)) == len(own)
        if (
            is_key
            and table.width > 1
            and not (counts and (is_row_number(names, place) or not data.ids))
        ):
            theirs = f"are named as in {listed(data.ids, 2)}" if data.ids else "have no ids"
            raise InputError(
                f"{table.name}: names its rows as in {listed(own[:2])}, but those of {data.name} "
                f"{theirs}; name them alike, see --id-column, or give the labels alone in order"
            )


def _named_label(table: Table, options: ReadOptions) -> int | None:
    names, given = [name.lower() for name in table.header or ()], options.label_column
    if given and title(given).lower() in names:
        return names.index(title(given).lower())
    if given and re.fullmatch(r"-?\d{1,9}", given) and 0 < abs(int(given)) <= table.width:
        return (int(given) - (int(given) > 0)) % table.width
    usual = [place for place, name in enumerate(names) if name in LABEL_NAMES]
    return usual[0] if len(usual) == 1 else None


def _hardly_repeat(values: Sequence[object]) -> bool:
    return len(set(values)) > 0.9 * len(values)


def _keys(cells: Cells) -> list[str]:
    return [text.replace("\\", "/") for text in cells.texts()]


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
