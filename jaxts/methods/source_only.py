"""The baseline: no adaptation."""

import dataclasses
from typing import ClassVar

from jaxts.methods.base import Method, Terms
from jaxts.methods.forward import Forward


@dataclasses.dataclass(frozen=True)
class SourceOnly(Method):
    """Train on the source alone, as a baseline."""

    name: ClassVar[str] = "source-only"
    sees_target: ClassVar[bool] = False

    def loss(self, forward: Forward) -> Terms:
        return {}
