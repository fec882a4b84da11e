"""A table whose header is known, but not yet what its columns mean."""

import dataclasses
import unicodedata
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxts.data.labels import Where


class Body(NamedTuple):
    columns: list[Any]  # a pandas Series for each
    where: Where = "row {}".format
    short_row: str | None = None  # the message to give if the last column turns out to be needed


@dataclasses.dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...] | None
    width: int
    # It takes the places of the columns to leave as text, so that 007 does not become 7.
    load: Callable[[Collection[int]], Body]
    folder: Path = Path()  # where paths in its cells start from
    separator: str = ","
    decimal: str | None = None  # the mark that its first rows show
    notes: tuple[str, ...] = ()
    counts_from: int = 1  # a DataFrame with no header numbers its own columns, from 0


def title(cell: object) -> str:
    """A column's name, as it is compared."""
    return unicodedata.normalize("NFC", " ".join(str(cell).split()))


def spelt_as(wanted: Collection[str], names: Sequence[str]) -> tuple[str, ...]:
    """`names`, with those that differ from a `wanted` one only in case replaced by it."""
    wanted = set(wanted)
    absent = {name.lower(): name for name in wanted - set(names)}
    return tuple(name if name in wanted else absent.pop(name.lower(), name) for name in names)


def numbered(width: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return tuple(f"column {place + 1}" for place in range(width))
