"""What a user can say about how their data is to be read."""

import codecs
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Self

from jaxts.errors import InputError

_LISTS = ("ignore_column", "keep_column", "categorical", "text_column")


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Each is a flag of the same name. A column is given by its name or its number."""

    label_column: str | None = None
    id_column: str | None = None
    ignore_column: tuple[str, ...] = ()
    keep_column: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text_column: tuple[str, ...] = ()
    decimal: str | None = None
    day_first: bool | None = None
    header: bool | None = None
    charset: str | None = None
    class_level: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        for name, value in {"day-first": self.day_first, "header": self.header}.items():
            if value not in (None, True, False):
                raise InputError(f"{name} must be true or false, not {value!r}")
        level = self.class_level
        if level is not None and not (isinstance(level, int) and level > 0):
            raise InputError(f"class-level must be a whole number from 1 up, not {level!r}")
        try:
            codecs.lookup(str(self.charset or "utf-8"))
        except LookupError:
            raise InputError(f"there is no charset {self.charset!r}; try cp1250, say") from None
        if both := set(self.ignore_column) & set(self.used_columns):
            raise InputError(f"column {min(both)!r} is given both to ignore and to use")
        if both := set(self.categorical) & set(self.text_column):
            raise InputError(f"column {min(both)!r} is given both as categorical and as text")

    @property
    def used_columns(self) -> tuple[str, ...]:
        return self.categorical + self.text_column + self.keep_column

    @classmethod
    def split(cls, keywords: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The options among `keywords`, and the other keywords."""
        own = {k: value for k, value in keywords.items() if k in OPTION_NAMES and value is not None}
        for name, value in own.items():
            if name in _LISTS:
                several = isinstance(value, Iterable) and not isinstance(value, str)
                own[name] = tuple(map(str, value if several else [value]))
            elif name.endswith("_column"):
                own[name] = str(value)
        return cls(**own), {k: value for k, value in keywords.items() if k not in OPTION_NAMES}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From keywords that must all be options."""
        options, others = cls.split(keywords)
        if others:
            raise InputError(f"there is no option {min(others)!r} for reading")
        return options


OPTION_NAMES = frozenset(field.name for field in dataclasses.fields(ReadOptions))
NO_OPTIONS = ReadOptions()
