"""The network for feature rows. After a backbone, its one hidden layer is the bottleneck."""

import jax
import jax.numpy as jnp
from flax import nnx

from jaxts.models.architecture import Architecture
from jaxts.models.heads import Head
from jaxts.models.layers import LEAKY_SLOPE, BatchNorm, Chain, Layer, Noise, he_normal


class DenseBlock(Layer):
    """A linear layer, BatchNorm and leaky ReLU."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(he_normal(rngs(), (inputs, outputs)))
        self.norm = BatchNorm(outputs, LEAKY_SLOPE)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        return self.norm(jnp.matmul(x, self.kernel[...], precision="highest"), key)


class Affine(Layer):
    def __init__(self, inputs: int, outputs: int) -> None:
        self.kernel, self.bias = (
            nnx.Param(jnp.zeros((inputs, outputs))),
            nnx.Param(jnp.zeros(outputs)),
        )

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        return jnp.matmul(x, self.kernel[...], precision="highest") + self.bias[...]


def affine(inputs: int, outputs: int, rngs: nnx.Rngs) -> Layer:
    return Affine(inputs, outputs)


def bare_head(classes: int, rngs: nnx.Rngs) -> Head:
    return Head(Chain(), classes, classes, rngs)


def encoder(architecture: Architecture, features: int, rngs: nnx.Rngs) -> Layer:
    return Chain(dense1=DenseBlock(features, architecture.width, rngs))


def class_head(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    return Head(Noise(architecture.dropout, architecture.noise), architecture.width, outputs, rngs)


def adversary(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    """It has a hidden layer: BatchNorm has already removed what a linear head could find."""
    noise = Noise(architecture.dropout, architecture.noise)
    return Head(
        Chain(noise=noise, dense1=DenseBlock(architecture.width, architecture.width, rngs)),
        architecture.width,
        outputs,
        rngs,
    )
