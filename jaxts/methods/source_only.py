"""The baseline: no adaptation."""

import dataclasses
from typing import ClassVar

import jax

from jaxts.losses.classification import cross_entropy
from jaxts.methods.base import Batch, Loss, Method
from jaxts.models.model import Model, Params


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class SourceOnly(Method):
    """Train on the source alone, as a baseline."""

    name: ClassVar[str] = "source-only"
    sees_target: ClassVar[bool] = False

    def loss(self, model: Model, params: Params, batch: Batch, key: jax.Array) -> Loss:
        # The key is that of the other methods' source pass, so that all start out alike.
        _, output, statistics, _ = model.train_pass(params, batch.source, jax.random.split(key)[0])
        terms = {"classification": cross_entropy(output.logits, batch.source_labels)}
        # The target borrows the source's statistics; its own would already be AdaBN.
        return Loss(terms, {"source": statistics, "target": statistics})

    def weights(self, progress: jax.Array) -> dict[str, jax.Array | float]:
        return {"classification": 1.0}
