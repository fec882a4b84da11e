"""A classifier on top of the encoder."""

from typing import NamedTuple

import jax
from flax import nnx

from jaxts.models.layers import BatchNorm, Chain, Layer, he_normal


class HeadOutput(NamedTuple):
    features: jax.Array  # inputs of the linear layer
    logits: jax.Array


class Head(nnx.Module):
    """A body, a linear layer and, optionally, BatchNorm on the logits."""

    def __init__(
        self, body: Layer, width: int, outputs: int, rngs: nnx.Rngs, *, normalize: bool = False
    ) -> None:
        self.body = body
        self.linear = nnx.Linear(
            width,
            outputs,
            use_bias=not normalize,
            kernel_init=he_normal,
            precision="highest",  # accelerators would round float32
            rngs=rngs,
        )
        self.norm = BatchNorm(outputs) if normalize else Chain()

    def __call__(self, x: jax.Array, key: jax.Array | None) -> HeadOutput:
        features = self.body(x, key)
        return HeadOutput(features, self.norm(self.linear(features), key))
