"""Linear models of feature rows. They are solved for at once, and take no steps."""

import dataclasses
from typing import Any, ClassVar

from jaxts.methods.base import Method, Terms
from jaxts.methods.forward import Forward


@dataclasses.dataclass(frozen=True)
class Logistic(Method):
    """Fit a logistic regression to the source alone, in seconds."""

    name: ClassVar[str] = "logistic"
    sees_target: ClassVar[bool] = False
    settings: ClassVar[dict[str, Any]] = {"network": "linear", "steps": 1}

    def loss(self, forward: Forward) -> Terms:
        return {}


@dataclasses.dataclass(frozen=True)
class Teacher(Logistic):
    """Adapt a logistic regression to the target's neighbours and clusters, in seconds."""

    name: ClassVar[str] = "teacher"
    sees_target: ClassVar[bool] = True
