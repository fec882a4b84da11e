"""Deep Adaptation Networks (Long et al., ICML 2015)."""

import dataclasses
from typing import ClassVar

import jax

from jaxts.losses.mmd import squared_mmd
from jaxts.methods.base import Batch, Loss, Method
from jaxts.methods.parts import Passes, ramp_setting, rise, weight
from jaxts.models.model import Model, Params


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DAN(Method):
    """Adapt by shrinking the multi-kernel MMD between source and target features."""

    name: ClassVar[str] = "dan"

    alignment: float = weight(1.0, "the squared MMD")
    ramp: float = ramp_setting()

    def loss(self, model: Model, params: Params, batch: Batch, key: jax.Array) -> Loss:
        passes = Passes.of(model, params, batch, key)
        distance = squared_mmd(passes.source.output.features, passes.target.output.features)
        terms = {"classification": passes.classification, "alignment": distance}
        return Loss(terms, passes.statistics())

    def weights(self, progress: jax.Array) -> dict[str, jax.Array | float]:
        return {"classification": 1.0, "alignment": self.alignment * rise(progress, self.ramp)}

    def ramps_end(self) -> float:
        return self.ramp
