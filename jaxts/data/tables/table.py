"""A table whose header is known, but not yet what its columns mean."""

import dataclasses
import unicodedata
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxts.data.labels import Where, meaning


class Body(NamedTuple):
    columns: list[Any]  # a pandas Series for each
    where: Where = "row {}".format
    short_row: str | None = None  # the message to give if the last column turns out to be needed
    notes: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...] | None
    width: int
    # It takes the places of the columns to leave as text, so that 007 does not become 7.
    load: Callable[[Collection[int]], Body]
    folder: Path = Path()  # where paths in its cells start from
    separator: str = ","
    decimal: str | None = None  # the mark for cells that leave it in doubt, if it is known
    notes: tuple[str, ...] = ()
    counts_from: int = 1  # a DataFrame with no header numbers its own columns, from 0
    index: Any = None  # a DataFrame's, which gives the ids unless a column does


def title(cell: object) -> str:
    """A column's name, as it is compared."""
    return unicodedata.normalize("NFC", " ".join(str(cell).split()))


def folded(name: str) -> str:
    """What a name is matched by if it is not found as it is: Age is age, and 400.0 is 400."""
    return str(meaning(name)).lower()


def spelt_as(wanted: Collection[str], names: Sequence[str]) -> tuple[str, ...]:
    """`names`, with each that is a `wanted` one when `folded` replaced by it."""
    wanted = set(wanted)
    absent = {folded(name): name for name in wanted - set(names)}
    return tuple(name if name in wanted else absent.pop(folded(name), name) for name in names)


def numbered(width: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return tuple(f"column {place + 1}" for place in range(width))
