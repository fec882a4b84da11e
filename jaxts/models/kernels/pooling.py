"""Max-pooling whose gradient makes few passes over memory."""

import functools

import jax
import jax.numpy as jnp
from jax import lax


@jax.jit
def max_pool(images: jax.Array) -> jax.Array:
    """2×2 windows, less an odd last row or column. The first of equals takes the gradient."""
    count, height, width, channels = images.shape
    rows, columns = height // 2, width // 2
    return _largest(
        images[:, : 2 * rows, : 2 * columns].reshape(count, rows, 2, columns, 2, channels)
    )


def _corners(windows: jax.Array) -> list[jax.Array]:
    return [windows[:, :, row, :, column] for row in (0, 1) for column in (0, 1)]


@jax.custom_vjp
def _largest(windows: jax.Array) -> jax.Array:
    a, b, c, d = _corners(windows)
    return jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))


def _forward(windows: jax.Array) -> tuple[jax.Array, jax.Array]:
    largest = _largest(windows)
    a, b, c, _ = (corner == largest for corner in _corners(windows))
    return largest, jnp.where(a, 0, jnp.where(b, 1, jnp.where(c, 2, 3))).astype(jnp.int8)


def _backward(winner: jax.Array, cotangent: jax.Array) -> tuple[jax.Array]:
    corner = jnp.arange(4, dtype=jnp.int8).reshape(2, 1, 2, 1)
    spread = (slice(None), slice(None), None, slice(None), None)
    return (jnp.where(winner[spread] == corner, cotangent[spread], 0),)


_largest.defvjp(_forward, _backward)


@jax.jit
def overlapping_max_pool(images: jax.Array) -> jax.Array:
    """3×3 windows centred on every second pixel. The first of equals takes the gradient."""
    return _largest_of_three(_largest_of_three(images, 2), 1)


def _neighbours(x: jax.Array, axis: int) -> list[jax.Array]:
    edges = [(1, 1) if index == axis else (0, 0) for index in range(x.ndim)]
    padded = jnp.pad(x, edges, constant_values=-jnp.inf)
    return [lax.slice_in_dim(padded, i, i + x.shape[axis], 2, axis) for i in range(3)]


def _largest_of_three(x: jax.Array, axis: int) -> jax.Array:
    length = x.shape[axis]

    @jax.custom_vjp
    def largest(x: jax.Array) -> jax.Array:
        return functools.reduce(jnp.maximum, _neighbours(x, axis))

    def forward(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        top = largest(x)
        before, centre, _ = (neighbour == top for neighbour in _neighbours(x, axis))
        return top, jnp.where(before, 0, jnp.where(centre, 1, 2)).astype(jnp.int8)

    def backward(winner: jax.Array, cotangent: jax.Array) -> tuple[jax.Array]:
        before, even, after = (jnp.where(winner == i, cotangent, 0) for i in range(3))
        # An odd pixel is the last of one window and the first of the next.
        shift = [(-1, 1, 0) if index == axis else (0, 0, 0) for index in range(even.ndim)]
        odd = after + lax.pad(before, jnp.zeros((), before.dtype), shift)
        pairs = jnp.stack([even, odd], axis + 1)
        return (lax.slice_in_dim(lax.collapse(pairs, axis, axis + 2), 0, length, axis=axis),)

    largest.defvjp(forward, backward)
    return largest(x)
