"""Which column of a table is the label, which is the id, and which may be features."""

import collections
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.labels import LabelUse, column_labels, labels_for
from jaxts.data.layouts import check_width
from jaxts.data.options import ReadOptions
from jaxts.data.tables import prose
from jaxts.data.tables.cells import Cells
from jaxts.data.tables.encoding import Encoding
from jaxts.data.tables.names import Finder, is_row_number, names_for
from jaxts.data.tables.table import Table, folded
from jaxts.errors import InputError

NUMBERS_ROWS = "only numbers the rows"
_NAMED_AS_LABEL = "named as a label"
_ADVICE = "; correct it, or give the column as --categorical or --ignore-column"
_NEVER_FEATURES = {"label", "labels"}


@dataclasses.dataclass(frozen=True)
class Sorted:
    """A table's columns, by their roles. Those without a header are named by their place."""

    table: Table
    layout: tuple[str, ...]
    cells: dict[str, Cells]  # of those that may be features
    left_out: dict[str, str]  # and why
    others: dict[str, Cells]  # of those that are neither a label nor may be features
    label: str | None
    labels: np.ndarray | None
    id: str | None
    ids: list[str] | None
    notes: tuple[str, ...]
    categorical: frozenset[str]
    texts: frozenset[str]  # that the user says are free text
    kept: frozenset[str]  # as features, whatever they look like or tell
    absent: dict[str, str]  # columns that the options name and it lacks, with a message for each
    rows: int

    def __len__(self) -> int:
        return self.rows


def sort_columns(
    table: Table, use: LabelUse, options: ReadOptions, encoding: Encoding | None = None
) -> Sorted:
    """With the `encoding` of a source, only its columns are features, and all must be there."""
    if encoding is None and use == "required" and not options.label_column:
        if (place := _place_of_text(table)) is not None:
            options = dataclasses.replace(options, label_column=str(table.counts_from + 1 - place))
    elif encoding and encoding.is_only_text and (place := _place_of_text(table)) is not None:
        encoding = _with_text_at(place, encoding)
    names = names_for(table, options, encoding)
    finder = Finder(table, names, options, encoding)
    needed = {column.name: column.kind for column in encoding.columns} if encoding else {}
    ignored = finder.places(options.ignore_column)
    categorical, texts = finder.places(options.categorical), finder.places(options.text_column)
    kept = finder.places(options.keep_column) | categorical | texts
    free = [place for place, name in enumerate(names) if name not in needed]
    labels = finder.labels([p for p in free if p not in ignored | kept], free)
    if use == "required" and len(labels) != 1 and options.label_column in finder.absent:
        raise InputError(finder.absent[options.label_column])
    free = [place for place in free if place not in labels]
    id_places = finder.ids([place for place in free if place not in kept], free)

    coded = [p for p, name in enumerate(names) if needed.get(name) in ("category", "text")]
    body = table.load({*labels, *id_places, *categorical, *texts, *coded})
    if not (rows := len(body.columns[0])):
        raise InputError(f"{table.name}: has no rows")

    @functools.cache  # an id column is read to be judged, and again to be used
    def cells(place: int) -> Cells:
        own = table.header[place] if table.header else ""
        called = f"column {own!r}" if own else f"column {place + table.counts_from}"
        advice = "" if encoding else _ADVICE
        return Cells(body.columns[place], called, table, body.where, options.day_first, advice)

    given_id = options.id_column or (encoding and encoding.id)
    id_place = next((p for p in id_places if given_id or _is_id(names[p], cells(p))), None)
    by_position = encoding and not (table.header and encoding.has_header)
    if by_position and not labels and id_place is not None and not _is_id("", cells(id_place)):
        raise InputError(
            f"{table.name}: has one column less than the source, and its column {id_place + 1} "
            "is no id, so it is unclear which is absent; give both a header"
        )
    left_out = {}
    if use == "ignored" and not (encoding or options.label_column):  # the labels come apart
        left_out, labels = dict.fromkeys(labels, _NAMED_AS_LABEL), []
    for place in free:
        if place in ignored:
            left_out[place] = "ignored"
        elif encoding:
            left_out[place] = "no feature of the source"
        elif place not in kept and is_row_number(names, place):
            left_out[place] = NUMBERS_ROWS
        elif names[place].lower() in _NEVER_FEATURES:
            left_out[place] = _NAMED_AS_LABEL
        elif not names[place] and not cells(place).votes()["category"]:
            left_out[place] = "blank"
    left_out.pop(id_place, None)  # type: ignore[arg-type]
    features = [p for p in range(len(names)) if p not in left_out and p not in (*labels, id_place)]
    _check_features(table.name, names, features, list(needed))
    for place in (p for p in features if needed.get(names[p]) == "text"):
        _check_is_text(table, place, names[place], cells(place))
    if body.short_row and len(names) - 1 in features:
        raise InputError(body.short_row)

    candidates = {place: cells(place) for place in labels}
    found, notes = labels_for(use, lambda: _labels(table, use, names, candidates))
    return Sorted(
        table,
        names,
        {names[place]: cells(place) for place in features},
        {names[p] or f"column {p + 1}": reason for p, reason in left_out.items()},
        {names[p]: cells(p) for p in (*left_out, id_place) if p is not None},
        names[labels[0]] if len(labels) == 1 else None,
        found,
        None if id_place is None else names[id_place],
        None if id_place is None else cells(id_place).texts().tolist(),
        table.notes + body.notes + notes,
        frozenset(names[place] for place in categorical),
        frozenset(names[place] for place in texts),
        frozenset(names[place] for place in finder.places(options.keep_column)),
        finder.absent,
        rows,
    )


def labels_in(name: str, cells: Cells) -> np.ndarray:
    codes, texts = cells.written
    texts = texts.str.replace(r"^(-?\d+),0{1,2}$", r"\1", regex=True)  # with a decimal comma
    stored = cells.series.dtype.kind == "b"
    distinct = (texts == "True").to_numpy(int) if stored else texts.to_numpy(object)
    return column_labels(name, distinct, lambda k: cells.place(int((codes == k).argmax())))[codes]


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


def _place_of_text(table: Table) -> int | None:
    """In a table of two columns and no header, if just one of them is free text."""
    if table.header or table.width != 2:
        return None
    first, second = (prose.is_prose([*map(str, own[:200])]) for own in table.load(()).columns)
    return None if first == second else int(second)


def _with_text_at(place: int, encoding: Encoding) -> Encoding:
    """For such a table. Where the source has no label or id on that side, the other is unused."""
    (text,) = encoding.texts
    unlabelled = tuple(name for name in encoding.layout if name != encoding.label)
    if any(len(own) == 2 and own[place] == text for own in (encoding.layout, unlabelled)):
        return encoding
    return dataclasses.replace(encoding, layout=(text, "the other")[:: -1 if place else 1])


def _check_is_text(table: Table, place: int, name: str, cells: Cells) -> None:
    """Anything can be embedded, so a wrong match by position would not show."""
    if table.header and folded(table.header[place]) == folded(name):
        return
    votes = cells.votes()
    if 2 * votes.get("number", 0) > votes["category"]:
        raise InputError(f"{table.name}: lacks the source's text, {name!r}; it has numbers there")


def _is_id(name: str, cells: Cells) -> bool:
    return name.lower() == "id" or (len(cells.filled[1]) == len(cells) and not cells.has_fractions)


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
