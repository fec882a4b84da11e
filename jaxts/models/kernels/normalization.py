"""BatchNorm followed by leaky ReLU, with a gradient that makes few passes over memory."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

_EPSILON = 1e-5


class Moments(NamedTuple):
    mean: jax.Array
    variance: jax.Array


def normalize(
    x: jax.Array, moments: Moments, scale: jax.Array, bias: jax.Array, slope: float
) -> jax.Array:
    """Normalise the last axis by `moments`, then apply a leaky ReLU; a slope of 1 applies none."""
    y = _affine(x, moments, scale, bias)
    return jnp.where(y > 0, y, slope * y).astype(x.dtype)


def _normalize_batch(
    x: jax.Array, scale: jax.Array, bias: jax.Array, slope: float
) -> tuple[jax.Array, Moments]:
    """`normalize` by the batch's own moments. The copy of them that it returns has no gradient."""
    wide = x.astype(scale.dtype)
    mean = _mean(wide)
    moments = Moments(mean, _mean(jnp.square(wide - mean)))
    return normalize(x, moments, scale, bias, slope), moments


_Saved = tuple[jax.Array, Moments, jax.Array, jax.Array]


@functools.partial(jax.jit, static_argnums=3)
def _forward(
    x: jax.Array, scale: jax.Array, bias: jax.Array, slope: float
) -> tuple[tuple[jax.Array, Moments], _Saved]:
    y, moments = _normalize_batch(x, scale, bias, slope)
    return (y, moments), (x, moments, scale, bias)


@functools.partial(jax.jit, static_argnums=0)
def _backward(
    slope: float, saved: _Saved, cotangents: tuple[jax.Array, Moments]
) -> tuple[jax.Array, jax.Array, jax.Array]:
    x, moments, scale, bias = saved
    cotangent = cotangents[0].astype(scale.dtype)
    cotangent = jnp.where(_affine(x, moments, scale, bias) > 0, cotangent, slope * cotangent)
    centred, inverse = x - moments.mean, jax.lax.rsqrt(moments.variance + _EPSILON)
    shift, tilt = _mean(cotangent), _mean(cotangent * centred) * inverse
    x_gradient = (cotangent - shift - centred * (tilt * inverse)) * (scale * inverse)
    count = math.prod(x.shape[:-1])
    return x_gradient.astype(x.dtype), count * tilt, count * shift


normalize_batch = jax.custom_vjp(_normalize_batch, nondiff_argnums=(3,))
normalize_batch.defvjp(_forward, _backward)


def _affine(x: jax.Array, moments: Moments, scale: jax.Array, bias: jax.Array) -> jax.Array:
    return (x - moments.mean) * (scale * jax.lax.rsqrt(moments.variance + _EPSILON)) + bias


def _mean(x: jax.Array) -> jax.Array:
    return x.mean(tuple(range(x.ndim - 1)))
