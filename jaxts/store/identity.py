"""Telling which row of the target an answer is for.

A row's identity is its key, which comes from the target's content and the row's number. Its id is
the user's name for it, which a spreadsheet may rewrite and another data set may use too.
"""

import collections
import dataclasses
import decimal
import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from jaxts.data.answer_lines import Line
from jaxts.data.answers import Lookup
from jaxts.data.arrays import digest
from jaxts.data.dataset import Dataset, RowId, as_id, listed
from jaxts.data.schema import DomainSchema
from jaxts.errors import InputError
from jaxts.store.excerpt import SHOWN_ROWS, Excerpt
from jaxts.store.folder import Folder
from jaxts.store.ledger import Question

_KEY = re.compile(r"k[0-9a-f]{10,}")  # a user's own column "key" holds something else
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?(e[+-]?\d{1,2})?", re.IGNORECASE)
_ROUNDINGS = [decimal.Context(15, way) for way in (decimal.ROUND_DOWN, decimal.ROUND_HALF_UP)]


def key_of(target: DomainSchema, row: int) -> str:
    """Return the row's key. It starts with a letter, so that no spreadsheet changes it."""
    return f"k{digest([target.sha256, int(row)])[:12]}"


def row_ids(dataset: Dataset) -> list[RowId]:
    """Return the ids as `predict` does, but add its row's number to one that is blank or shared."""
    numbers = range(len(dataset)) if dataset.numbers is None else dataset.numbers.tolist()
    if dataset.ids is None:
        return [*numbers]
    texts = [str(own).encode(errors="backslashreplace").decode().strip() for own in dataset.ids]
    counts = collections.Counter(texts)
    return [
        (text if isinstance(own, str) else own)
        if text and counts[text] == 1
        else f"{text} (row {number})".lstrip()
        for own, text, number in zip(dataset.ids, texts, numbers, strict=True)
    ]


def has_ids_of(excerpt: Excerpt, target: Dataset) -> bool:
    """Whether the excerpt calls its rows as this data set of the same content does."""
    ids = row_ids(target)
    return [*map(_as_text, excerpt.notes.ids)] == [_as_text(ids[row]) for row in excerpt.rows]


def moves_ids(excerpt: Excerpt, target: Dataset) -> bool:
    """Whether one of the excerpt's ids names another row in this data set of the same content."""
    rows = {_as_text(own): row for row, own in enumerate(row_ids(target))}
    kept = zip(excerpt.notes.ids, excerpt.rows.tolist(), strict=True)
    return any(rows.get(_as_text(own), row) != row for own, row in kept)


def is_numbered(excerpt: Excerpt) -> bool:
    """Whether its rows have only their numbers for ids."""
    return excerpt.notes.ids == excerpt.rows.tolist()


def advice_on_ids(excerpt: Excerpt) -> str:
    """Return the end of a message about data whose ids are not the excerpt's."""
    if is_numbered(excerpt):
        return "its ids are row numbers, so give a DataFrame with reset_index(drop=True)"
    return "give the ids that it had, or train in another folder"


def with_new_ids(folder: Folder, target: Dataset) -> Excerpt | None:
    """Return a finished folder's excerpt with the ids that its target has now, if they are new.

    A folder that has asked for labels refuses ids that would send the answers to other rows.
    """
    if (excerpt := Excerpt.load(folder)) is None or has_ids_of(excerpt, target):
        return None
    if folder.labels.exists() and moves_ids(excerpt, target):
        raise InputError(
            f"{folder.path}: has asked for labels of these rows under other ids than "
            f"{target.name} has now; {advice_on_ids(excerpt)}"
        )
    every = row_ids(target)
    ids = [every[row] for row in excerpt.rows]
    shown = [own | {"id": str(new)} for own, new in zip(excerpt.notes.exhibits, ids, strict=False)]
    return dataclasses.replace(excerpt, notes=excerpt.notes._replace(ids=ids, exhibits=shown))


class RowFinder:
    """Finds the rows that answers are for, and refuses an answer that may be for another.

    Args:
        target: the data set.
        ids: by their numbers, those of its rows that are known. The excerpt's come first.
        questions: those that the folder has asked.
    """

    def __init__(
        self, target: DomainSchema, ids: dict[int, RowId], questions: Iterable[Question]
    ) -> None:
        self._target, self._rows = target, list(ids)
        self._ids = {row: _as_text(own) for row, own in ids.items()}
        self._by_id = Lookup(list(self._ids.values()))
        # Each key's row, and the id that stood beside the key on its sheet.
        self._by_key = {key_of(target, r): (r, self._ids[r]) for r in self._rows[:SHOWN_ROWS]}
        self._by_key |= {own.key: (own.row, _as_text(own.id)) for own in questions}

    def rows_of(self, lines: Sequence[Line]) -> Iterator[int | None]:
        """Yield the row of each line of one file or mapping, or None if its id names no row."""
        is_intact = functools.cache(lambda: any(_would_change(line.id) for line in lines))
        for line in lines:
            row = self._named(line.id)
            if _KEY.fullmatch(line.key):
                yield self._keyed(line, row)
                continue
            if row is not None and not line.is_verbatim and not is_intact():
                self._require_unambiguous(line, row)
            yield row

    def unknown(self, line: Line) -> InputError:
        """Return the error for a line whose id names no row."""
        name, ids = self._target.name, self._ids.values()
        if alike := [own for own in ids if line.id and own.startswith(f"{line.id} (row ")]:
            cause = f"belongs to several rows of {name}; name one as query does: {alike[0]!r}"
        elif len(ids) == self._target.rows:
            cause = f"is no row of {name}, whose ids are like {next(iter(ids))!r}"
        else:
            cause = (
                f"is not among the {len(ids):,} rows that the folder keeps; if it is one of "
                f"{name}, give the --source and the --target that training had"
            )
        return InputError(f"{line.where()}: the id {listed([line.id])} {cause}")

    def _named(self, text: str) -> int | None:
        return None if (place := self._by_id.place(text)) is None else self._rows[place]

    def _keyed(self, line: Line, named: int | None) -> int:
        """The key decides, unless the id beside it is plainly another row's."""
        if line.key not in self._by_key:
            raise InputError(
                f"{line.where()}: its key belongs to no row of {self._target.name}, so this sheet "
                "was made for other data; give the sheet that a query of this folder wrote"
            )
        row, printed = self._by_key[line.key]
        if named in (None, row) or line.id == printed or _number(line.id) in _rounded(printed):
            return row
        raise InputError(
            f"{line.where()}: has the id {listed([line.id])}, but the key of {listed([printed])}, "
            "as when one column is sorted without the others; restore the order, or delete "
            "whichever of the two columns does not go with the labels"
        )

    def _require_unambiguous(self, line: Line, row: int) -> None:
        if others := [self._ids[r] for r in self._by_rounding[_number(line.id)] if r != row]:
            raise InputError(
                f"{line.where()}: the id {listed([line.id])} may also be {listed(others, 3)}, "
                "rounded by a spreadsheet; answer on a query's sheet, whose key tells them apart, "
                "or give jaxts.refine a dict with the ids as text"
            )

    @functools.cached_property
    def _by_rounding(self) -> dict[decimal.Decimal | None, list[int]]:
        rows: dict[decimal.Decimal | None, list[int]] = collections.defaultdict(list)
        for row, text in self._ids.items():
            for number in _rounded(text):
                rows[number].append(row)
        return rows


def _as_text(row_id: RowId) -> str:
    return str(as_id(row_id))  # JSON has made a list of a tuple


def _number(text: str) -> decimal.Decimal | None:
    return decimal.Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _rounded(text: str) -> set[decimal.Decimal]:
    """Return what a text comes to as a number of 15 digits, which is all that a double keeps."""
    number = _number(text)
    return set() if number is None else {context.normalize(number) for context in _ROUNDINGS}


def _would_change(text: str) -> bool:
    """Whether it has digits that would be gone if a program had taken it for a number."""
    has_idle_zeros = re.match(r"0\d|\d+\.\d*[1-9]0+$", text)
    return (number := _number(text)) is not None and (
        bool(has_idle_zeros) or number not in _rounded(text)
    )
