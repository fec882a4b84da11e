"""Which column of a table is the label, which is the id, and which may be features."""

import collections
import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.labels import LabelUse, column_labels, labels_for
from jaxts.data.layouts import check_width
from jaxts.data.options import ReadOptions
from jaxts.data.tables.cells import Cells
from jaxts.data.tables.encoding import Encoding
from jaxts.data.tables.table import Table, numbered, spelt_as, title
from jaxts.errors import InputError

LABEL_NAMES = {"label", "labels", "class", "category", "target", "y"}
NUMBERS_ROWS = "only numbers the rows"
_NEVER_FEATURES = {"label", "labels"}
_ROW_NUMBERS = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")  # pandas writes them
_ID_WORDS = {"id", "uuid", "guid"}


@dataclasses.dataclass(frozen=True)
class Sorted:
    """A table's columns, by their roles. Those without a header are named by their place."""

    table: Table
    layout: tuple[str, ...]
    cells: dict[str, Cells]  # of those that may be features
    left_out: dict[str, str]  # and why
    label: str | None
    labels: np.ndarray | None
    id: str | None
    ids: list[str] | None
    notes: tuple[str, ...]
    categorical: frozenset[str]
    kept: frozenset[str]  # as features, whatever they look like
    rows: int

    def __len__(self) -> int:
        return self.rows


def sort_columns(
    table: Table, use: LabelUse, options: ReadOptions, encoding: Encoding | None = None
) -> Sorted:
    """With the `encoding` of a source, only its columns are features, and all must be there."""
    names = _names(table, options, encoding)
    finder = _Finder(table, names, options, encoding, strict=use == "required" and not encoding)
    needed = {column.name: column.kind for column in encoding.columns} if encoding else {}
    ignored = finder.places(options.ignore_column)
    categorical, kept = finder.places(options.categorical), finder.places(options.keep_column)
    free = [place for place, name in enumerate(names) if name not in needed]
    labels = finder.labels([p for p in free if p not in ignored | categorical | kept], free)
    free = [place for place in free if place not in labels]
    id_places = finder.ids([place for place in free if place not in categorical | kept], free)

    coded = [p for p, name in enumerate(names) if needed.get(name) == "category"]
    body = table.load({*labels, *id_places, *categorical, *coded})
    if not (rows := len(body.columns[0])):
        raise InputError(f"{table.name}: has no rows")

    def cells(place: int) -> Cells:
        own = table.header[place] if table.header else ""
        called = f"column {own!r}" if own else f"column {place + table.counts_from}"
        return Cells(body.columns[place], called, table, body.where, options)

    given_id = options.id_column or (encoding and encoding.id)
    id_place = next(
        (p for p in id_places if given_id or names[p].lower() == "id" or _is_unique(cells(p))), None
    )
    left_out = {}
    for place in free:
        if place in ignored:
            left_out[place] = "ignored"
        elif encoding:
            left_out[place] = "no feature of the source"
        elif place not in kept and _is_row_number(names, place):
            left_out[place] = NUMBERS_ROWS
        elif names[place].lower() in _NEVER_FEATURES:
            left_out[place] = "named as a label"
        elif not names[place] and not cells(place).votes()["category"]:
            left_out[place] = "blank"
    left_out.pop(id_place, None)  # type: ignore[arg-type]
    features = [p for p in range(len(names)) if p not in left_out and p not in (*labels, id_place)]
    _check_features(table.name, names, features, list(needed))
    if body.short_row and len(names) - 1 in features:
        raise InputError(body.short_row)

    found, notes = labels_for(
        use, lambda: _labels(table, use, names, {p: cells(p) for p in labels})
    )
    return Sorted(
        table,
        names,
        {names[place]: cells(place) for place in features},
        {names[p] or f"column {p + 1}": reason for p, reason in left_out.items()},
        names[labels[0]] if len(labels) == 1 else None,
        found,
        None if id_place is None else names[id_place],
        None if id_place is None else _texts(cells(id_place)),
        table.notes + notes,
        frozenset(names[place] for place in categorical),
        frozenset(names[place] for place in kept | categorical),
        rows,
    )


def words_of(name: str) -> list[str]:
    """In lower case; sampleID and sample_id have the same."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)]


def is_id_name(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] in _ID_WORDS)


def labels_in(name: str, cells: Cells) -> np.ndarray:
    codes, texts = cells.written
    texts = texts.str.replace(r"^(-?\d+),0{1,2}$", r"\1", regex=True)  # with a decimal comma
    stored = cells.series.dtype.kind == "b"
    distinct = (texts == "True").to_numpy(int) if stored else texts.to_numpy(object)
    return column_labels(name, distinct, lambda k: cells.place(int((codes == k).argmax())))[codes]


@dataclasses.dataclass(frozen=True)
class _Finder:
    """Finds the columns that the options name. Unless it is `strict`, they may be absent."""

    table: Table
    names: tuple[str, ...]
    options: ReadOptions
    encoding: Encoding | None
    strict: bool

    def places(self, given: Sequence[str]) -> set[int]:
        """A shell user may list several with commas."""
        parts = (p for one in given for p in ([one] if self._named(one) else one.split(",")))
        return {place for part in parts for place in self._find(part)}

    def labels(self, unclaimed: list[int], free: list[int]) -> list[int]:
        """Every column that could be the label."""
        stored = self.encoding and self.encoding.label
        for found in (self._named(stored or ""), self._find(self.options.label_column)):
            if found := [place for place in found if place in free]:
                return found
        usual = LABEL_NAMES - ({"y"} if {"x", "X"} & set(self.names) else set())  # a coordinate
        id_places = self._find(self.options.id_column)
        return [p for p in unclaimed if self.names[p].lower() in usual and p not in id_places]

    def ids(self, unclaimed: list[int], free: list[int]) -> list[int]:
        """Every column that could be the id, the likeliest first."""
        if self.encoding and self.encoding.id:
            return [place for place in self._named(self.encoding.id) if place in free]
        if self.options.id_column:
            return [place for place in self._find(self.options.id_column) if place in free]
        found = [place for place in unclaimed if is_id_name(self.names[place])]
        return sorted(found, key=lambda place: self.names[place].lower() != "id")

    def _named(self, name: str) -> list[int]:
        name = title(name)
        exact = [place for place, own in enumerate(self.names) if name and own == name]
        return exact or [
            p for p, own in enumerate(self.names) if name and own.lower() == name.lower()
        ]

    def _find(self, given: str | None) -> list[int]:
        if given is None:
            return []
        found, width, first = self._named(given), len(self.names), self.table.counts_from
        # Numbers count the source's columns, and another table may have them in another order.
        if not found and not self.encoding and re.fullmatch(r"-?\d{1,9}", given):
            place = int(given) + (width if given.startswith("-") else -first)
            found = [place] if 0 <= place < width else []
        if not found and self.strict:
            has = f"{listed(self.names)}, " if self.table.header else "columns "
            raise InputError(
                f"{self.table.name}: has no column {given!r}; it has {has}"
                f"numbered from {first} to {first + width - 1}"
            )
        return found


def _names(table: Table, options: ReadOptions, encoding: Encoding | None) -> tuple[str, ...]:
    """The source's names for its columns: by header if both have one, and else by position."""
    names = table.header or numbered(table.width)
    if encoding is None:
        return names
    features = [column.name for column in encoding.columns]
    if table.header and encoding.has_header:
        return spelt_as(features, names)
    places = list(range(table.width))
    if table.header:
        aside = {
            *LABEL_NAMES,
            "id",
            str(options.label_column).lower(),
            str(options.id_column).lower(),
        }
        rest = [p for p in places if names[p].lower() not in aside and not _is_row_number(names, p)]
        places = rest if len(rest) >= len(features) else places
    unlabelled = [name for name in encoding.layout if name != encoding.label]
    for layout in (features, unlabelled, encoding.layout):
        if len(layout) == len(places):
            renamed = dict(zip(places, layout, strict=True))
            return tuple(renamed.get(place, name) for place, name in enumerate(names))
    raise InputError(
        f"{table.name}: has {len(places):,} columns, but the source has {len(features):,} of "
        f"features and {len(encoding.layout):,} in all; without a header they go by position"
    )


def _labels(
    table: Table, use: LabelUse, names: Sequence[str], found: dict[int, Cells]
) -> np.ndarray | None:
    if len(found) == 1:
        return labels_in(table.name, *found.values())
    if found:
        cause = f"any of {listed([names[place] for place in found])} could be the label"
    elif use != "required":
        return None
    elif table.header:
        cause = f"needs labels, but none of {listed(names)} is named 'label'"
    else:
        last = table.counts_from + table.width - 1
        raise InputError(
            f"{table.name}: has no header; give the label's place, as in --label-column {last} "
            "for the last column"
        )
    raise InputError(f"{table.name}: {cause}; choose the column with --label-column")


def _texts(cells: Cells) -> list[str]:
    codes, texts = cells.written
    return texts.to_numpy(object)[codes].tolist()


def _is_unique(cells: Cells) -> bool:
    return len(cells.filled[1]) == len(cells)


def _is_row_number(names: Sequence[str], place: int) -> bool:
    if names[place] == "index":  # further right it may be a word that was counted
        return place == 0
    return bool(_ROW_NUMBERS.fullmatch(names[place])) or (place == 0 and not names[place])


def _check_features(
    name: str, names: Sequence[str], features: list[int], needed: list[str]
) -> None:
    check_width(name, len(features))
    counts = collections.Counter(names[place] for place in features)
    if missing := [own for own in needed if own not in counts]:
        raise InputError(f"{name}: lacks these columns of the source: {listed(missing)}")
    if "" in counts:
        place = next(place for place in features if not names[place])
        raise InputError(f"{name}: column {place + 1} has values but no name in the header")
    if repeated := [own for own, count in counts.items() if count > 1]:
        raise InputError(f"{name}: the header repeats {listed(repeated)}; rename these columns")
