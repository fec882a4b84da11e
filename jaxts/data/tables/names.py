"""Finding columns: by what the user calls them, by usual names, and by the source's layout."""

import collections
import dataclasses
import functools
import re
from collections.abc import Sequence

from jaxts.data.dataset import listed
from jaxts.data.options import ReadOptions
from jaxts.data.tables.encoding import Encoding
from jaxts.data.tables.table import Table, numbered, spelt_as, title
from jaxts.errors import InputError

_ID_WORDS = {"id", "uuid", "guid"}
_ROW_NUMBERS = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")  # pandas writes them
LABEL_NAMES = {"label", "labels", "class", "category", "target", "y"}


def words_of(name: str) -> list[str]:
    """In lower case; sampleID and sample_id have the same."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)]


def is_id_name(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] in _ID_WORDS)


def is_row_number(names: Sequence[str], place: int) -> bool:
    if names[place] == "index":  # further right it may be a word that was counted
        return place == 0
    return bool(_ROW_NUMBERS.fullmatch(names[place])) or (place == 0 and not names[place])


@dataclasses.dataclass(frozen=True)
class Finder:
    """Finds the columns that the options name. `absent` gathers those that it lacks."""

    table: Table
    names: tuple[str, ...]
    options: ReadOptions
    encoding: Encoding | None
    absent: dict[str, str] = dataclasses.field(default_factory=dict)  # with the message for each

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

    @functools.cached_property
    def _by_name(self) -> dict[str, list[int]]:
        """Under the name in lower case."""
        places = collections.defaultdict(list)
        for place, name in enumerate(self.names):
            places[name.lower()].append(place)
        return places

    def _named(self, name: str) -> list[int]:
        alike = self._by_name.get(title(name).lower(), []) if name else []
        return [place for place in alike if self.names[place] == title(name)] or alike

    def _find(self, given: str | None) -> list[int]:
        if given is None:
            return []
        found, width, first = self._named(given), len(self.names), self.table.counts_from
        # Numbers count the source's columns, and another table may have them in another order.
        if not found and not self.encoding and re.fullmatch(r"-?\d{1,9}", given):
            place = int(given) + (width if given.startswith("-") else -first)
            found = [place] if 0 <= place < width else []
        if not found:
            has = f"{listed(self.names)}, " if self.table.header else "columns "
            self.absent[given] = (
                f"{self.table.name}: has no column {given!r}; it has {has}"
                f"numbered from {first} to {first + width - 1}"
            )
        return found


def names_for(table: Table, options: ReadOptions, encoding: Encoding | None) -> tuple[str, ...]:
    """The source's names for its columns: by header if both have one, and else by position."""
    names = table.header or numbered(table.width)
    if encoding is None:
        return names
    features = encoding.names
    by_name = spelt_as(features, names) if table.header and encoding.has_header else None
    if by_name and (features[0] in by_name or not encoding.is_only_text):
        return by_name
    places = list(range(table.width))
    if table.header:
        given = map(str, (options.label_column, options.id_column, *options.ignore_column))
        aside = {*LABEL_NAMES, "id", *map(str.lower, given)}
        rest = [p for p in places if names[p].lower() not in aside and not is_row_number(names, p)]
        places = rest if len(rest) >= len(features) else places
    if by_name and len(places) > 1:  # only a lone column of text may have another name
        return by_name
    unlabelled = [name for name in encoding.layout if name != encoding.label]
    for layout in (features, unlabelled, encoding.layout):
        if len(layout) == len(places):
            renamed = dict(zip(places, layout, strict=True))
            return tuple(renamed.get(place, name) for place, name in enumerate(names))
    raise InputError(
        f"{table.name}: has {len(places):,} columns, but the source has {len(features):,} of "
        f"features and {len(encoding.layout):,} in all; without a header they go by position"
    )
