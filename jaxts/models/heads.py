"""A classifier on top of the encoder."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jaxts.models.layers import BatchNorm, Chain, Layer, he_normal

_FEW_CLASSES = 9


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
            kernel_init=_centred if outputs <= _FEW_CLASSES and not normalize else he_normal,
            precision="highest",  # accelerators would round float32
            rngs=rngs,
        )
        self.norm = BatchNorm(outputs) if normalize else Chain()

    def __call__(self, x: jax.Array, key: jax.Array | None) -> HeadOutput:
        features = self.body(x, key)
        return HeadOutput(features, self.norm(self.linear(features), key))


def _centred(key: jax.Array, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32) -> jax.Array:
    """Without the part that all classes share, which no prediction shows and no step removes.

    With few classes that part would swamp the uniformity, and so decide the Transfer Score.
    """
    kernel = he_normal(key, shape, dtype)
    return kernel - kernel.mean(axis=1, keepdims=True)
