"""Checked images, feature rows or texts, with their labels, wherever they came from."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxts.data.arrays import Rows, chunks, digest, fingerprint, mapped, subset
from jaxts.data.image_files import ImageFiles
from jaxts.data.labels import Label, matched_by
from jaxts.errors import InputError

__all__ = ["Dataset", "Label", "RowId", "as_id", "listed"]

MAX_CLASSES = 10_000
RowId = str | int | float | tuple[Any, ...]  # all but text come from a DataFrame's index


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    name: str  # the file or argument, for messages
    x: Rows | ImageFiles  # finite: [N, H, W, 1 or 3] in the units they were stored in, or [N, D]
    labels: np.ndarray | None  # [N] integers or strings
    columns: tuple[str, ...] | None = None
    ids: Sequence[RowId] | None = None
    notes: tuple[str, ...] = ()  # on what was left out; each names the file
    open_width: bool = False  # further features may exist, and are zero in every row
    counts_from_one: bool = False  # dense svmlight, whose first feature is there only as a filler
    pixel_range: tuple[float, float] | None = None  # black and white, if the user gave them
    texts: np.ndarray | None = None  # [N, T] strings, beside the D features, which may be none
    lacking: tuple[str, ...] = ()  # columns that are far more often blank than the source's
    cells: Rows | None = None  # [N, C] strings: of a table, its `Encoding.shown` columns
    numbers: np.ndarray | None = None  # [N] where each row was read, if they have been reordered

    def __len__(self) -> int:
        return len(self.x)

    @property
    def is_table(self) -> bool:
        return not isinstance(self.x, ImageFiles) and len(self.x.shape) == 2

    @property
    def table(self) -> Rows:
        assert not isinstance(self.x, ImageFiles)
        return self.x

    @property
    def short_side(self) -> int:
        """Of its images."""
        return self.x.short_side if isinstance(self.x, ImageFiles) else min(self.x.shape[1:3])

    @property
    def width(self) -> int:
        """Features, or colour channels."""
        return self.x.channels if isinstance(self.x, ImageFiles) else self.x.shape[-1]

    @property
    def text_count(self) -> int:
        return 0 if self.texts is None else self.texts.shape[1]  # in each row

    @functools.cached_property
    def sha256(self) -> str:
        """A digest of `x` and any texts."""
        if self.texts is not None:
            return digest([fingerprint(self.table), *map(digest, self.texts.tolist())])
        return self.x.sha256 if isinstance(self.x, ImageFiles) else fingerprint(self.x)

    def describe(self) -> str:
        if isinstance(self.x, ImageFiles):
            sizes, counts = np.unique(self.x.sizes, axis=0, return_counts=True)
            middle = np.argsort(sizes.min(axis=1), kind="stable")
            width, height = sizes[np.repeat(middle, counts[middle])[len(self) // 2]]
            mixed, channels = "mixed sizes, typically " if len(sizes) > 1 else "", self.x.channels
        elif self.is_table:
            parts = {"feature": self.width, "text": self.text_count}
            held = " and ".join(_count(count, noun) for noun, count in parts.items() if count)
            return f"{_count(len(self), 'row')} of {held}"
        else:
            mixed, (_, height, width, channels) = "", self.x.shape
        kind = "colour" if channels == 3 else "grey"
        return f"{_count(len(self), 'image')} of {mixed}{width}×{height}, {kind}"

    def require_labels(self) -> np.ndarray:
        if self.labels is None:
            raise InputError(f"{self.name}: needs labels, as y or with --source-labels")
        return self.labels

    def classes(self) -> tuple[Label, ...]:
        """The distinct labels, sorted. A class's index is its place here."""
        classes = np.unique(self.require_labels())
        if not 2 <= len(classes) <= MAX_CLASSES:
            cause = f"must hold from 2 to {MAX_CLASSES:,} classes, not {len(classes):,}"
            raise InputError(f"{self.name}: {cause}")
        return tuple(classes.tolist())

    def class_indices(self, classes: tuple[Label, ...]) -> np.ndarray:
        """Each row's place in `classes`, or −1. Labels are matched by name, so 7 is "7"."""
        places = {matched_by(label): place for place, label in enumerate(classes)}
        places |= {label: place for place, label in enumerate(classes)}
        present, rows = np.unique(self.require_labels(), return_inverse=True)
        found = [places.get(label, places.get(matched_by(label), -1)) for label in present.tolist()]
        return np.array(found, np.int32)[rows]

    def within(self, classes: tuple[Label, ...]) -> "Dataset":
        """Return the rows whose labels are among these, with a note on any others."""
        strange = self.class_indices(classes) < 0
        if not (unknown := np.unique(self.require_labels()[strange]).tolist()):
            return self
        if strange.all():
            cause = f"has the labels {listed(unknown)}, but the classes are {listed(classes)}"
            raise InputError(f"{self.name}: {cause}")
        return self.take(~strange).noted(
            f"the accuracy leaves out {strange.sum():,} of {len(self):,} rows, "
            f"with labels that the source lacks: {listed(unknown)}"
        )

    def noted(self, note: str) -> "Dataset":
        return dataclasses.replace(self, notes=(*self.notes, f"{self.name}: {note}"))

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows that these indices, or this mask, select. Nothing is read."""
        rows = np.arange(len(self))[rows]
        return dataclasses.replace(
            self,
            x=self.x.take(rows) if isinstance(self.x, ImageFiles) else subset(self.x, rows),
            labels=None if self.labels is None else self.labels[rows],
            ids=None if self.ids is None else [self.ids[row] for row in rows],
            texts=None if self.texts is None else self.texts[rows],
            cells=None if self.cells is None else subset(self.cells, rows),
            numbers=None if self.numbers is None else self.numbers[rows],
        )

    def in_content_order(self) -> "Dataset":
        """Files in an order that owes nothing to their names, which may tell their classes."""
        if not isinstance(self.x, ImageFiles):
            return self
        return dataclasses.replace(self, numbers=np.arange(len(self))).take(self.x.content_order())

    def row_digests(self) -> np.ndarray:
        """[N] integers that are equal for rows of the same content."""
        if isinstance(self.x, ImageFiles):
            contents: Iterable[bytes] = self.x.digests.tolist()
        else:
            contents = (row.tobytes() for part in chunks(self.x) for row in part.astype("f") + 0)
        texts = [()] * len(self) if self.texts is None else self.texts.tolist()
        found = (
            hashlib.blake2b(content + ascii(own).encode(), digest_size=8).digest()
            for content, own in zip(contents, texts, strict=True)
        )
        return np.frombuffer(b"".join(found), "<i8")

    def with_columns(
        self, columns: tuple[str, ...] | None, width: int, of: str, *, may_cut: bool = False
    ) -> "Dataset":
        """This table with the features of `of`: by header if both have one, else by position.

        `may_cut` says that the width of `of` was open too.
        """
        x = self.table
        if columns is None or self.columns is None:
            if self.counts_from_one and not may_cut and x.shape[1] == width + 1:
                cut = mapped(lambda rows: rows[:, 1:], x)
                return dataclasses.replace(self, x=cut, open_width=False, counts_from_one=False)
            if self.open_width and x.shape[1] < width:
                return self.widened(width)
            if self.open_width and may_cut and x.shape[1] > width:  # words that training never met
                note = f"left out the features from index {width:,} on, which {of} lacks"
                return dataclasses.replace(self, x=mapped(lambda r: r[:, :width], x)).noted(note)
            if x.shape[1] != width:
                features = _count(x.shape[1], "feature")
                raise InputError(f"{self.name}: has {features}, but {of} has {width:,}")
            return self
        if columns == self.columns:
            return self
        places = {column: place for place, column in enumerate(self.columns)}
        if missing := [column for column in columns if column not in places]:
            raise InputError(f"{self.name}: lacks these columns of {of}: {listed(missing)}")
        order = np.array([places.pop(column) for column in columns])
        kept = dataclasses.replace(self, x=mapped(lambda r: r.take(order, 1), x), columns=columns)
        note = f"left out columns that {of} lacks: {listed(list(places))}"
        return kept.noted(note) if places else kept

    def with_pixel_range(self, low: float, high: float) -> "Dataset":
        if self.is_table:
            raise InputError(f"{self.name}: holds feature rows, but pixel-range is for images")
        if not -np.inf < low < high < np.inf:
            raise InputError(f"pixel-range must rise from black to white, not {low:g} to {high:g}")
        return dataclasses.replace(self, pixel_range=(low, high))

    def widened(self, width: int) -> "Dataset":
        """With zeros up to `width` features, if the width is open and smaller."""
        if not self.open_width or (extra := width - self.width) <= 0:
            return self
        padded = mapped(lambda rows: np.pad(rows, [(0, 0), (0, extra)]), self.table)
        return dataclasses.replace(self, x=padded)


def as_id(value: Any) -> RowId:
    """Return an entry of an index in a form that JSON keeps and `Series.loc` takes."""
    if isinstance(value, tuple | list):
        return tuple(map(as_id, value))
    value = value.item() if isinstance(value, np.number) else value
    return value if isinstance(value, str | int | float) else str(value)


def listed(names: Sequence[object], most: int = 8) -> str:
    """For a message, which must stay one short line."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:60]) for name in names[:most]) + more or "nothing"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
