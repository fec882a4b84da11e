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
    str: (str, "text"),
}
_TYPES = {kind.__name__: kind for kind in _KINDS} | {"Literal": str}


def setting(
    default: Any,
    description: str,
    *,
    static: bool = False,
    costly: bool = False,
    names: tuple[str, ...] = (),
    **limits: float,
) -> Any:
    """A field with `at_least`, `above`, `at_most` or `below` limits, or one of a list of `names`.

    `static` keeps a field of a registered dataclass out of its pytree. In a method, a `costly`
    one is the weight of a term that is left out of the program when it is 0.
    """
    metadata = {"description": description, "names": names, "limits": limits}
    return dataclasses.field(
        default=default, metadata=metadata | {"static": static, "costly": costly}
    )


def choices(field: dataclasses.Field[Any]) -> tuple[str, ...]:
    """The names that the field allows; none if it is not of that kind."""
    literal = typing.get_origin(field.type) is typing.Literal
    return typing.get_args(field.type) if literal else field.metadata.get("names", ())


def value_type(field: dataclasses.Field[Any]) -> type:
    """`bool`, `int`, `float` or `str`."""
    name = getattr(field.type, "__name__", str(field.type))  # a user's annotations may be text
    if (kind := _TYPES.get(name.partition("[")[0])) is None:
        raise InputError(f"{field.name} must be annotated as a float, int, bool or str, not {name}")
    return kind


def is_zero(value: Any) -> bool:
    """Whether it is known to be 0 before anything is traced."""
    return isinstance(value, int | float) and value == 0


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
    for relation, limit in field.metadata.get("limits", {}).items():
        if not _COMPARISONS[relation](value, limit):
            raise refusal(f"{relation.replace('_', ' ')} {limit}")
    return kind(value)
