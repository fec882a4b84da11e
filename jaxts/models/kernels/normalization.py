"""BatchNorm followed by leaky ReLU, in few kernels and few passes over memory."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxts.runtime import platform

_EPSILON = 1e-5
_Pair = tuple[jax.Array, jax.Array]


class Moments(NamedTuple):
    mean: jax.Array
    variance: jax.Array


def normalize(
    x: jax.Array, moments: Moments, scale: jax.Array, bias: jax.Array, slope: float
) -> jax.Array:
    """Normalise the last axis by `moments`, then apply a leaky ReLU; a slope of 1 applies none."""
    y = _affine(x, moments, scale, bias)
    # With a comparison here, XLA would store its outcome for the gradient.
    return (y if slope == 1 else jnp.maximum(y, slope * y)).astype(x.dtype)


def normalize_batch(
    x: jax.Array, scale: jax.Array, bias: jax.Array, slope: float
) -> tuple[jax.Array, Moments]:
    """`normalize` by the batch's own moments. The copy of them that it returns has no gradient."""
    return _with_gradient(x, scale, bias, slope, platform.current().cpu_kernels)


def _normalize_batch(
    x: jax.Array, scale: jax.Array, bias: jax.Array, slope: float, on_cpu: bool
) -> tuple[jax.Array, Moments]:
    origin = _origin(x, scale.dtype)
    shifted = x.astype(scale.dtype) - origin
    mean, square = _means(shifted, shifted * shifted, on_cpu)
    moments = Moments(origin + mean, jnp.maximum(square - mean * mean, 0))
    return normalize(x, moments, scale, bias, slope), moments


_Saved = tuple[jax.Array, Moments, jax.Array, jax.Array]


@functools.partial(jax.jit, static_argnums=(3, 4))
def _forward(
    x: jax.Array, scale: jax.Array, bias: jax.Array, slope: float, on_cpu: bool
) -> tuple[tuple[jax.Array, Moments], _Saved]:
    y, moments = _normalize_batch(x, scale, bias, slope, on_cpu)
    return (y, moments), (x, moments, scale, bias)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _backward(
    slope: float, on_cpu: bool, saved: _Saved, cotangents: tuple[jax.Array, Moments]
) -> tuple[jax.Array, jax.Array, jax.Array]:
    x, moments, scale, bias = saved
    cotangent, origin = cotangents[0].astype(scale.dtype), _origin(x, scale.dtype)
    inverse = lax.rsqrt(moments.variance + _EPSILON)
    gain = scale * inverse
    threshold = moments.mean * gain - bias
    # The same values, spelt two ways. XLA would store one that has two readers, in float32.
    for_sums = jnp.where(x * gain > threshold, cotangent, slope * cotangent)
    for_gradient = cotangent * jnp.where(x * -gain < -threshold, gain, slope * gain)
    shift, product = _means(for_sums, for_sums * (x - origin), on_cpu)
    tilt = (product - shift * (moments.mean - origin)) * inverse
    lean = tilt * inverse * gain
    x_gradient = for_gradient - x * lean + (moments.mean * lean - shift * gain)
    count = math.prod(x.shape[:-1])
    return x_gradient.astype(x.dtype), count * tilt, count * shift


_with_gradient = jax.custom_vjp(_normalize_batch, nondiff_argnums=(3, 4))
_with_gradient.defvjp(_forward, _backward)


def _affine(x: jax.Array, moments: Moments, scale: jax.Array, bias: jax.Array) -> jax.Array:
    return (x - moments.mean) * (scale * lax.rsqrt(moments.variance + _EPSILON)) + bias


def _origin(x: jax.Array, dtype: np.dtype) -> jax.Array | np.ndarray:
    """What the moments are measured from, since E[x²] − E[x]² cancels far from it.

    Rows may come from a user's encoder, with any offset. Convolutions read pixels or normalised
    values, so theirs lie near zero.
    """
    return x.mean(axis=0, dtype=dtype) if x.ndim == 2 else np.zeros((), dtype)


def _means(a: jax.Array, b: jax.Array, on_cpu: bool) -> _Pair:
    """Over all axes but the last."""
    axes, count = tuple(range(a.ndim - 1)), math.prod(a.shape[:-1])
    # A CPU hands plain sums to a library, which is far faster than XLA's own loops.
    first, second = (a.sum(axes), b.sum(axes)) if on_cpu else _sums_at_once(a.shape, a, b)
    return first / count, second / count


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _sums_at_once(shape: tuple[int, ...], a: jax.Array, b: jax.Array) -> _Pair:
    """One reduction for both. VAT differentiates it, and JAX's own rule is a long tree of adds."""
    zeros, axes = (np.zeros((), a.dtype),) * 2, range(len(shape) - 1)
    return lax.reduce((a, b), zeros, lambda x, y: (x[0] + y[0], x[1] + y[1]), axes)


_sums_at_once.defvjp(
    lambda shape, a, b: (_sums_at_once(shape, a, b), None),
    lambda shape, _, cotangents: tuple(jnp.broadcast_to(own, shape) for own in cotangents),
)
