"""The network for feature rows. After a backbone, its one hidden layer is the bottleneck."""

import jax
import jax.numpy as jnp
from flax import nnx

from jaxts.models.architecture import Architecture
from jaxts.models.heads import Head
from jaxts.models.layers import LEAKY_SLOPE, BatchNorm, Chain, Layer, Noise, he_normal

WIDTH = 256


class DenseBlock(Layer):
    """A linear layer, BatchNorm and leaky ReLU."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(he_normal(rngs(), (inputs, outputs)))
        self.norm = BatchNorm(outputs, LEAKY_SLOPE)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        return self.norm(jnp.matmul(x, self.kernel[...], precision="highest"), key)


def encoder(architecture: Architecture, features: int, rngs: nnx.Rngs) -> Layer:
    return Chain(dense1=DenseBlock(features, WIDTH, rngs))


def class_head(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    return Head(Noise(architecture.dropout, architecture.noise), WIDTH, outputs, rngs)


def adversary(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    """It has a hidden layer: BatchNorm has already removed what a linear head could find."""
    noise = Noise(architecture.dropout, architecture.noise)
    return Head(Chain(noise=noise, dense1=DenseBlock(WIDTH, WIDTH, rngs)), WIDTH, outputs, rngs)
