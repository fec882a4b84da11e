"""2×2 max-pooling whose gradient is one pass over memory."""

import jax
import jax.numpy as jnp


@jax.jit
def max_pool(images: jax.Array) -> jax.Array:
    """An odd last row or column is dropped. Of equal values, the first takes the gradient."""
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
