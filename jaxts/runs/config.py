"""A run's settings: defaults, then a preset, then the user's own values."""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from jaxts.errors import InputError
from jaxts.methods import METHODS
from jaxts.methods.base import Method
from jaxts.models import cnn
from jaxts.models.architecture import Architecture
from jaxts.runs.presets import PRESETS
from jaxts.settings import checked
from jaxts.training.augmentation import Augmentation
from jaxts.training.loop import Plan, Recipe
from jaxts.training.optimizer import Optimization


def sections(method: str) -> dict[str, type]:
    """The dataclasses whose fields are the settings of `method`, by their name in `Config`."""
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return {
        "plan": Plan,
        "architecture": Architecture,
        "optimization": Optimization,
        "augmentation": Augmentation,
        "method": METHODS[method],
    }


@dataclasses.dataclass(frozen=True)
class Config:
    plan: Plan
    architecture: Architecture
    optimization: Optimization
    augmentation: Augmentation
    method: Method

    @classmethod
    def resolve(
        cls,
        method: str,
        preset: str | None,
        settings: Mapping[str, Any],
        defaults: Mapping[str, Any] | None = None,
    ) -> Self:
        """Check and combine the settings. Defaults and presets may hold more than `method` has."""
        if preset is not None and preset not in PRESETS:
            raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
        fields = {
            field.name: field
            for section in sections(method).values()
            for field in dataclasses.fields(section)
        }
        for name in settings:
            if name not in fields:
                close = difflib.get_close_matches(name, fields, n=1)
                advice = f"; did you mean {close[0]}?" if close else ""
                raise InputError(f"{method} has no setting {name!r}{advice}")
        values = {**(defaults or {}), **(PRESETS[preset] if preset else {}), **settings}

        def build(section: type) -> Any:
            given = (field for field in dataclasses.fields(section) if field.name in values)
            return section(**{field.name: checked(field, values[field.name]) for field in given})

        config = cls(**{name: build(section) for name, section in sections(method).items()})
        cnn.check(config.architecture)
        if config.method.ramps_end() > 1 + 1e-9:
            raise InputError(
                f"ramp and the start of each term must add up to at most 1, "
                f"not {config.method.ramps_end():g}: a checkpoint is chosen only after the ramps"
            )
        return config

    def recipe(self) -> Recipe:
        augmentation = None if self.augmentation.is_off() else self.augmentation
        method, seed = self.method.without_idle_terms(), np.uint32(self.plan.seed)
        return Recipe(method, self.optimization, augmentation, seed)

    def settings(self) -> dict[str, Any]:
        """Every setting by name; `resolve` turns them back into this configuration."""
        return {
            name: value
            for section in dataclasses.asdict(self).values()
            for name, value in section.items()
        }
