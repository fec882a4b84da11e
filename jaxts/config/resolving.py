"""From a method and settings by name to a `Recipe`: defaults, a preset, then the user's values."""

import dataclasses
import difflib
import inspect
import re
from collections.abc import Mapping
from typing import Any

from jaxts.config.balance import as_setting
from jaxts.config.presets import PRESETS
from jaxts.errors import InputError
from jaxts.methods import METHODS
from jaxts.methods.base import Method
from jaxts.methods.linear import Logistic
from jaxts.models import cnn
from jaxts.models.architecture import Architecture
from jaxts.settings import checked
from jaxts.training.augmentation import Augmentation
from jaxts.training.optimizer import Optimization
from jaxts.training.recipe import Plan, Recipe

Settings = Mapping[str, Any]
MethodLike = str | type[Method] | Method

SECTIONS: dict[str, type] = {
    "plan": Plan,
    "architecture": Architecture,
    "optimization": Optimization,
    "augmentation": Augmentation,
}
"""The dataclasses whose fields are settings of every method, by their name in `Recipe`."""
_COMMON = {f.name: f for section in SECTIONS.values() for f in dataclasses.fields(section)}
_RESERVED = {*_COMMON, *dir(Method), "method", "source", "target", "trials", "prune", "pretrained"}


def method_class(method: MethodLike) -> type[Method]:
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]
    kind = type(method) if isinstance(method, Method) else method
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    if kind not in METHODS.values():
        _check_own(kind)
    return kind


def settings_of(method: MethodLike) -> dict[str, Any]:
    """An instance's own. Our fields that it leaves at their default go on following the data."""
    fields = dataclasses.fields(method) if isinstance(method, Method) else ()
    values = ((field, getattr(method, field.name)) for field in fields)
    return {f.name: value for f, value in values if not (f.metadata and value == f.default)}


def checked_settings(method: MethodLike, preset: str | None, settings: Settings) -> dict[str, Any]:
    """The user's own values. Each is checked alone, which needs no data."""
    kind = method_class(method)
    if preset is not None and preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    fields = fields_of(kind)
    for name in settings:
        if name not in fields:
            close = difflib.get_close_matches(name, fields, n=1)
            advice = f"; did you mean {close[0]}?" if close else ""
            raise InputError(f"{kind.name} has no setting {name!r}{advice}")
    given = {**settings_of(method), **settings}
    if "target_balance" in given:
        given["target_balance"] = as_setting(given["target_balance"])
    return {name: checked(fields[name], value) for name, value in given.items()}


def merged(
    method: MethodLike, preset: str | None, settings: Settings, defaults: Settings
) -> dict[str, Any]:
    """Every setting of `method`. Defaults and presets may hold others too."""
    given = checked_settings(method, preset, settings)
    usual = {**defaults, **(PRESETS[preset] if preset else {})}
    if issubclass(method_class(method), Logistic):
        usual |= Logistic.settings
    values = {}
    for name, field in fields_of(method_class(method)).items():
        # A user's own field may have the name of one of ours, but not its meaning.
        default = usual.get(name, field.default) if field.metadata else field.default
        values[name] = given.get(name, default)
    return values


def resolve(
    method: MethodLike, preset: str | None, settings: Settings, defaults: Settings | None = None
) -> Recipe:
    kind, values = method_class(method), merged(method, preset, settings, defaults or {})
    if missing := [name for name, value in values.items() if value is dataclasses.MISSING]:
        raise InputError(f"{kind.name} needs a value for {missing[0]}")
    sections = SECTIONS | {"method": kind}
    recipe = Recipe(**{name: section_of(section, values) for name, section in sections.items()})
    cnn.check(recipe.architecture)
    if (end := recipe.method.ramps_end()) > 1 + 1e-9:
        raise InputError(
            f"ramp and the start of each term must add up to at most 1, "
            f"not {end:g}: a checkpoint is chosen only after the ramps"
        )
    return recipe


def section_of(section: type, values: Settings) -> Any:
    fields = (field for field in dataclasses.fields(section) if field.name in values)
    return section(**{field.name: checked(field, values[field.name]) for field in fields})


def fields_of(method: type[Method]) -> dict[str, dataclasses.Field[Any]]:
    return _COMMON | {field.name: field for field in dataclasses.fields(method)}


def _check_own(method: type[Method]) -> None:
    taken = _RESERVED.intersection(field.name for field in dataclasses.fields(method))
    refusals = {
        "needs the decorator @dataclasses.dataclass(frozen=True)": (
            "__dataclass_fields__" not in vars(method)
        ),
        "has a field with init=False": not all(field.init for field in dataclasses.fields(method)),
        "must define loss(self, forward)": inspect.isabstract(method),
        f"needs a name of letters, digits and dashes that no method of jaxts has, "
        f"not {method.name!r}": method.name in METHODS or not re.fullmatch(r"[\w-]+", method.name),
        f"has a field {min(taken, default='')}, but jaxts uses that name; rename it": bool(taken),
        "must have an adversary of None, 'domain' or 'joint'": (
            method.adversary not in (None, "domain", "joint")
        ),
    }
    for message, applies in refusals.items():
        if applies:
            raise InputError(f"the method {method.__name__} {message}")
