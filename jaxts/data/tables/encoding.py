"""How a table's columns become features. docs/export.md gives the stored form."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from jaxts.data.arrays import Index, LazyRows, Rows, size_in_bytes
from jaxts.data.dataset import listed
from jaxts.data.tables.cells import LOWER_BLANKS, Cells, Kind

_BYTES_IN_MEMORY = 2**27  # beyond this, features are made only for the rows that are read
FEWEST_ROWS = 20  # to judge a column by; with fewer, chance explains too much
MOST_SHOWN = 40  # columns that a person is shown of a row


def as_written(cell: object) -> str:
    return f"{cell:.7g}" if isinstance(cell, float) and abs(cell) < 1e7 else str(cell)


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    fill: tuple[float, ...] = ()  # for a blank, with one value for each of a list's; () refuses it
    marks_blanks: bool = False  # whether a last feature is 1 for a blank
    categories: tuple[str, ...] = ()  # each has a feature
    periods: tuple[float, ...] = ()  # in days; a date has the sine and cosine of each
    # Folders of formats 1 and 2 did not record these.
    unit: str | None = None  # of a number, as `Cells.unit` gives it
    blank_share: float | None = None  # of the source's rows

    @property
    def features(self) -> list[str]:
        """Their names."""
        name = self.name
        own = {
            "category": [f"{name}={category}" for category in self.categories],
            "text": [],  # a backbone makes them
            "list": [f"{name}[{place}]" for place in range(len(self.fill))],
        }.get(self.kind, [name])
        waves = [f"{wave}({name}/{days:g})" for days in self.periods for wave in ("sin", "cos")]
        return own + waves + [f"{name} is blank"] * self.marks_blanks

    def read(self, cells: Cells) -> tuple[np.ndarray, list[str]]:
        """[N, V] values with NaN for blanks, and the texts that it does not know."""
        if self.kind == "category":
            return self._places(cells)
        if self.kind == "text":
            return np.where(cells.filled[0] < 0, np.nan, 0)[:, None], []
        if self.kind == "list":
            return cells.lists(len(self.fill)), []
        if self.kind == "yes/no":
            return cells.truths()
        values = cells.days if self.kind == "date" else cells.amounts
        if not self.fill and (blank := np.isnan(values)).any():
            raise cells.fault(blank, "is blank, and the source has no column to fill it from")
        if self.unit is not None:
            cells.require_unit(self.unit)
        return values[:, None], []

    def expand(self, values: np.ndarray) -> list[np.ndarray]:
        """The features of what `read` gave, in blocks of columns."""
        blank = np.isnan(values)
        if self.kind in ("category", "text"):
            blocks = [(np.arange(len(self.categories))[:, None] == values.T).T]
        else:
            blocks = [np.where(blank, self.fill, values) if blank.any() else values]
        for days in self.periods:
            blocks += [wave(2 * math.pi / days * blocks[0]) for wave in (np.sin, np.cos)]
        return [*blocks, blank.all(axis=1, keepdims=True)] if self.marks_blanks else blocks

    def _places(self, cells: Cells) -> tuple[np.ndarray, list[str]]:
        """Case matters only between categories that differ in nothing else."""
        places = dict.fromkeys(LOWER_BLANKS, math.nan)  # unless one, such as None, is a category
        places |= {category.casefold(): place for place, category in enumerate(self.categories)}
        exact = {category: place for place, category in enumerate(self.categories)}
        codes, texts = cells.categories
        found = [exact.get(text, places.get(text.casefold(), -1)) for text in texts]
        known = [place >= 0 or (self.marks_blanks and math.isnan(place)) for place in found]
        return np.array(found, "f")[codes, None], np.array(texts, object)[~np.array(known)].tolist()


@dataclasses.dataclass(frozen=True)
class Encoding:
    columns: tuple[Column, ...]
    has_header: bool = True
    # All the source's columns, which a table without a header is matched against.
    layout: tuple[str, ...] = ()
    label: str | None = None
    id: str | None = None
    # As in the source, for a table that leaves them in doubt.
    separator: str = ","
    decimal: str | None = None
    day_first: bool | None = None

    @classmethod
    def of_numbers(cls, names: Sequence[str], *, has_header: bool = True) -> Self:
        """For a source that came as an array, and the runs of format 1."""
        return cls(tuple(map(Column, names)), has_header, tuple(names))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        def frozen(fields: dict[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}

        columns = tuple(Column(**frozen(column)) for column in stored["columns"])
        return dataclasses.replace(cls(**frozen(stored)), columns=columns)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(feature for column in self.columns for feature in column.features)

    @property
    def texts(self) -> tuple[str, ...]:
        """The names of the columns of free text."""
        return tuple(column.name for column in self.columns if column.kind == "text")

    @property
    def is_only_text(self) -> bool:
        return len(self.columns) == len(self.texts) == 1

    def texts_of(self, cells: Mapping[str, Cells]) -> np.ndarray | None:
        """[N, T] strings, of which a blank's is empty."""
        each = [np.where(cells[n].filled[0] < 0, "", cells[n].texts()) for n in self.texts]
        return np.stack(each, axis=1) if each else None

    @property
    def shown(self) -> tuple[str, ...]:
        """The columns that tell a person something about a row, besides its texts."""
        names = (column.name for column in self.columns if column.kind not in ("text", "list"))
        return tuple(names)[:MOST_SHOWN]

    def cells_of(self, cells: Mapping[str, Cells]) -> Rows | None:
        """[N, C] strings of the `shown` columns, made only for the rows that are read."""
        if not (columns := [cells[name].series for name in self.shown]):
            return None

        def read(rows: Index) -> np.ndarray:
            parts = (column.iloc[rows].astype(object) for column in columns)
            filled = (own.where(own.notna(), "") for own in parts)
            return np.array([[*map(as_written, own)] for own in filled], "O").T

        return LazyRows((len(columns[0]), len(columns)), np.dtype(object), read)

    def apply(
        self, name: str, cells: Mapping[str, Cells]
    ) -> tuple[Rows, tuple[str, ...], tuple[str, ...]]:
        """Make the [N, D] float64 features of the table `name`.

        It also returns notes on what is new, and the columns that lack most of the source's values.
        """
        values, notes, lacking = [], [], []
        for column in self.columns:
            own, unknown = column.read(given := cells[column.name])
            values.append(own)
            if column.kind == "date" and given.usual_order not in (None, given.day_first):
                order = "day" if given.day_first else "month"
                notes.append(f"{name}: {column.name!r} is read {order} first, as its dates show")
            blank = np.isnan(own).all(axis=1).mean()
            filled = 0 if column.blank_share is None else 1 - column.blank_share  # in the source
            if filled * len(own) >= FEWEST_ROWS and 1 - blank < max(filled - 0.5, filled / 10):
                lacking.append(column.name)
            if blank == 1 or column.name in lacking:
                share = "every row" if blank == 1 else f"{min(blank, 0.99):.0%} of the rows"
                notes.append(f"{name}: {column.name!r} is blank in {share}")
            elif unknown:
                found = listed(unknown, 3)
                notes.append(f"{name}: in {column.name!r}, these have no feature: {found}")

        def read(rows: Index) -> np.ndarray:
            pairs = zip(self.columns, values, strict=True)
            blocks = [block for column, own in pairs for block in column.expand(own[rows])]
            return np.concatenate([block.T for block in blocks], dtype=np.float64).T

        lazy = LazyRows((len(values[0]), len(self.features)), np.dtype(np.float64), read)
        small = size_in_bytes(lazy) <= _BYTES_IN_MEMORY
        return np.ascontiguousarray(lazy[:]) if small else lazy, tuple(notes), tuple(lacking)
