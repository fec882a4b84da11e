"""Layers. Each takes `key`: a PRNG key in training mode, None in evaluation mode."""

import math
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jaxts import randomness
from jaxts.models.kernels.convolution import convolve
from jaxts.models.kernels.normalization import Moments, normalize, normalize_batch
from jaxts.models.kernels.pooling import max_pool

LEAKY_SLOPE = 0.1


def he_normal(key: jax.Array, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32) -> jax.Array:
    return (math.sqrt(2 / math.prod(shape[:-1])) * randomness.normal(key, shape)).astype(dtype)


class Layer(nnx.Module):
    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        raise NotImplementedError


class Chain(Layer):
    """Layers in turn, each with its own key. Weights are stored under their layer's name."""

    def __init__(self, **layers: Layer) -> None:
        self.order = tuple(layers)
        for name, layer in layers.items():
            setattr(self, name, layer)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        for index, name in enumerate(self.order):
            x = getattr(self, name)(x, None if key is None else jax.random.fold_in(key, index))
        return x


class BatchNorm(Layer):
    """BatchNorm, then a leaky ReLU unless `slope` is 1.

    Training mode records the batch's own statistics; the training step averages them.
    """

    def __init__(self, channels: int, slope: float = 1.0) -> None:
        self.scale = nnx.Param(jnp.ones(channels, jnp.float32))
        self.bias = nnx.Param(jnp.zeros(channels, jnp.float32))
        self.mean = nnx.BatchStat(jnp.zeros(channels, jnp.float32))
        self.variance = nnx.BatchStat(jnp.ones(channels, jnp.float32))
        self.slope = slope

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        scale, bias = self.scale[...], self.bias[...]
        if key is None:
            return normalize(
                x, Moments(self.mean[...], self.variance[...]), scale, bias, self.slope
            )
        x, (self.mean[...], self.variance[...]) = normalize_batch(x, scale, bias, self.slope)
        return x


class InstanceNorm(Layer):
    """Standardises each channel of each image, then applies a learnt scale and bias."""

    def __init__(self, channels: int) -> None:
        self.scale = nnx.Param(jnp.ones(channels, jnp.float32))
        self.bias = nnx.Param(jnp.zeros(channels, jnp.float32))

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        moments = Moments(x.mean((1, 2), keepdims=True), x.var((1, 2), keepdims=True))
        return normalize(x, moments, self.scale[...], self.bias[...], slope=1.0)


class ConvBlock(Layer):
    """Convolution, BatchNorm and leaky ReLU. BatchNorm would cancel a bias, so there is none."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        rngs: nnx.Rngs,
        *,
        size: int,
        padding: int,
        bfloat16: bool,
        stride: Literal[1, 2] = 1,
        slope: float = LEAKY_SLOPE,
    ) -> None:
        self.kernel = nnx.Param(he_normal(rngs(), (size, size, inputs, outputs)))
        self.norm = BatchNorm(outputs, slope)
        self.padding = padding
        self.stride = stride
        self.bfloat16 = bfloat16

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        kernel = self.kernel[...]
        dtype = jnp.bfloat16 if self.bfloat16 else kernel.dtype
        x = convolve(x.astype(dtype), kernel.astype(dtype), self.padding, self.stride)
        return self.norm(x, key)


class MaxPool(Layer):
    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        return max_pool(x)


class GlobalMean(Layer):
    """The mean over pixels. Features, logits and losses after it are never below float32."""

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        return x.mean(axis=(1, 2), dtype=jnp.promote_types(x.dtype, jnp.float32))


class Noise(Layer):
    """Dropout, then Gaussian noise of standard deviation `sigma`, in training mode only."""

    def __init__(self, dropout: float, sigma: float = 0.0) -> None:
        self.dropout = dropout
        self.sigma = sigma

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        if key is None:
            return x
        mask_key, noise_key = jax.random.split(key)
        if self.dropout:
            kept = randomness.uniform(mask_key, x.shape) >= self.dropout
            x = jnp.where(kept, x / (1 - self.dropout), 0)
        if self.sigma:
            x = x + (self.sigma * randomness.normal(noise_key, x.shape)).astype(x.dtype)
        return x
