"""Deep Adaptation Networks (Long et al., ICML 2015)."""

import dataclasses
from typing import ClassVar

from jaxts.losses import squared_mmd
from jaxts.methods.base import Method, Terms, ramp_setting, weight
from jaxts.methods.forward import Forward


@dataclasses.dataclass(frozen=True)
class DAN(Method):
    """Adapt by shrinking the multi-kernel MMD between source and target features."""

    name: ClassVar[str] = "dan"

    alignment: float = weight(1.0, "the squared MMD")
    ramp: float = ramp_setting()

    def loss(self, forward: Forward) -> Terms:
        return {"alignment": squared_mmd(forward.source.features, forward.target.features)}
