"""Dataclass fields that carry their own help text and limits.

Declaring a field with `setting` makes it a command-line flag, a keyword of `jaxts.fit` and an
entry of `config.json`.
"""

import dataclasses
import math
import numbers
import operator
import typing
from typing import Any

from jaxts.errors import InputError

_COMPARISONS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}
_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a finite number"),
}


def setting(default: Any, description: str, *, static: bool = False, **limits: float) -> Any:
    """A field with `at_least`, `above`, `at_most` or `below` limits.

    In a dataclass that is registered as a pytree, a field is traced unless it is `static`.
    """
    metadata = {"description": description, "static": static, "limits": limits}
    return dataclasses.field(default=default, metadata=metadata)


def choices(field: dataclasses.Field[Any]) -> tuple[str, ...]:
    """The names that a `Literal` field allows; none for any other field."""
    return typing.get_args(field.type) if typing.get_origin(field.type) is typing.Literal else ()


def value_type(field: dataclasses.Field[Any]) -> type:
    """`bool`, `int`, `float` or `str`."""
    return type(field.default)


def checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """`value` as the field's plain Python type, or an `InputError` that says what is allowed."""

    def refusal(requirement: str) -> InputError:
        return InputError(f"{field.name.replace('_', '-')} must be {requirement}, not {value!r}")

    if names := choices(field):
        if value not in names:
            raise refusal(f"one of {', '.join(names)}")
        return value

    kind = value_type(field)
    accepted, description = _KINDS[kind]
    if not isinstance(value, accepted) or (kind is float and not math.isfinite(kind(value))):
        raise refusal(description)
    for relation, limit in field.metadata["limits"].items():
        if not _COMPARISONS[relation](value, limit):
            raise refusal(f"{relation.replace('_', ' ')} {limit}")
    return kind(value)
