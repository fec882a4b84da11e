"""Adaptive BatchNorm (Li et al., 2016)."""

import dataclasses
from typing import ClassVar

import jax

from jaxts.methods.base import Batch, Loss, Method
from jaxts.methods.parts import Passes
from jaxts.models.model import Model, Params


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class AdaBN(Method):
    """Train on the source alone, and normalise the target by its own statistics."""

    name: ClassVar[str] = "adabn"

    def loss(self, model: Model, params: Params, batch: Batch, key: jax.Array) -> Loss:
        passes = Passes.of(model, params, batch, key)
        return Loss({"classification": passes.classification}, passes.statistics())

    def weights(self, progress: jax.Array) -> dict[str, jax.Array | float]:
        return {"classification": 1.0}
