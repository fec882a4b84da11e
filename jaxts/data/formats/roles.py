"""Which columns of a table are features, which is the label and which the id."""

import collections
import dataclasses
import re
from collections.abc import Sequence

from jaxts.data.dataset import listed
from jaxts.data.labels import LabelUse
from jaxts.data.layouts import check_width
from jaxts.errors import InputError

LABEL_NAMES = {"label", "labels", "class", "category", "target", "y"}
_NEVER_FEATURES = {"label", "labels"}
_ROW_NUMBERS = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")  # pandas writes them


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What the caller of `read` asked for."""

    labels: LabelUse = "required"
    label_column: str | None = None
    id_column: str | None = None
    columns: tuple[str, ...] | None = None


@dataclasses.dataclass(frozen=True)
class Roles:
    features: list[int]
    labels: list[int]  # every column that could be the label
    id: int | None
    notes: tuple[str, ...]


def assign(name: str, header: Sequence[str], wanted: Wanted) -> Roles:
    needed = set(wanted.columns or ())
    free = {place: title for place, title in enumerate(header) if title not in needed}

    def named(title: str | None) -> list[int]:
        exact = [place for place in free if header[place] == title]
        return exact or [p for p in free if title and header[p].lower() == title.lower()]

    labels, ids = named(wanted.label_column), named(wanted.id_column or "id")
    if wanted.labels == "required":
        for title, found in ((wanted.label_column, labels), (wanted.id_column, ids)):
            if title and not found:
                raise InputError(f"{name}: has no column {title!r}; it has {listed(header)}")
    if not labels:
        usual = LABEL_NAMES - ({"y"} if {"x", "X"} & set(header) else set())  # not a coordinate
        labels = [place for place in free if header[place].lower() in usual and place not in ids]
    ids = [place for place in ids if place not in labels][:1]

    rest = [place for place in range(len(header)) if place not in labels + ids]
    if wanted.columns is None:
        features = [
            place
            for place in rest
            if not (header[place].lower() in _NEVER_FEATURES or _is_row_number(header, place))
        ]
    else:
        present = set(header)
        if missing := [title for title in wanted.columns if title not in present]:
            raise InputError(f"{name}: lacks these columns of the source: {listed(missing)}")
        order = {title: place for place, title in enumerate(wanted.columns)}
        features = sorted((p for p in rest if p not in free), key=lambda p: order[header[p]])
    _check_features(name, header, features)

    notes = [f"{name}: column {header[place]!r} names the rows" for place in ids]
    unused = set(rest) - set(features) | set(labels if wanted.labels == "ignored" else ())
    if unused:
        titles = [header[place] or f"(column {place + 1})" for place in sorted(unused)]
        notes.append(f"{name}: columns not used as features: {listed(titles)}")
    return Roles(features, labels, ids[0] if ids else None, tuple(notes))


def _is_row_number(header: Sequence[str], place: int) -> bool:
    if header[place] == "index":  # further right it may be a word that was counted
        return place == 0
    return bool(_ROW_NUMBERS.fullmatch(header[place])) or (place == 0 and not header[place])


def _check_features(name: str, header: Sequence[str], features: list[int]) -> None:
    check_width(name, len(features))
    if not features:
        raise InputError(f"{name}: has no feature columns, only {listed(header)}")
    if unnamed := [place for place in features if not header[place]]:
        raise InputError(f"{name}: column {unnamed[0] + 1} has values but no name in the header")
    counts = collections.Counter(header[place] for place in features)
    if repeated := [title for title, count in counts.items() if count > 1]:
        raise InputError(f"{name}: the header repeats {listed(repeated)}; rename these columns")
