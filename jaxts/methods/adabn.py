"""Adaptive BatchNorm (Li et al., 2016)."""

import dataclasses
from typing import ClassVar

from jaxts.methods.base import Method, Terms
from jaxts.methods.forward import Forward


@dataclasses.dataclass(frozen=True)
class AdaBN(Method):
    """Train on the source alone, and normalise the target by its own statistics."""

    name: ClassVar[str] = "adabn"

    def loss(self, forward: Forward) -> Terms:
        return {}
