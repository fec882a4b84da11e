"""How evenly a classifier's weight vectors are spread."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxts.scores.matrices import as_matrix

_CLASSES_AT_ONCE = 32  # bounds the [classes, K, D] differences held in memory


def uniformity(weights: ArrayLike) -> jax.Array:
    """The mean of `(θij − arccos(−1 / (K − 1)))²` over pairs of classes. Lower is better.

    θij is the angle between the weight vectors of classes i and j. A zero vector counts as
    angle 0 to every other, so that a dead head scores badly (Yang et al., ICLR 2024).

    Args:
        weights: [D, K] kernel of the last linear layer. Reshape a convolution's to [-1, K].

    >>> float(uniformity(jnp.array([[1.0, -1.0]])))
    0.0
    """
    return _uniformity(as_matrix("weights", weights, D=1, K=2))


@jax.jit
def _uniformity(weights: jax.Array) -> jax.Array:
    classes = weights.shape[1]
    largest = jnp.abs(weights).max(axis=0)
    dead = largest == 0
    scaled = jnp.where(dead, 1, weights / jnp.where(dead, 1, largest)).T  # squares stay in range
    units = scaled / jnp.linalg.norm(scaled, axis=1, keepdims=True)

    def angles_to_all(unit: jax.Array) -> jax.Array:
        return jax.vmap(_angle, in_axes=(None, 0))(unit, units)

    angles = jax.lax.map(angles_to_all, units, batch_size=_CLASSES_AT_ONCE)
    angles = jnp.where(dead[:, None] | dead, 0, angles)
    errors = jnp.square(angles - math.acos(-1 / (classes - 1)))
    mean = jnp.mean(errors, where=~jnp.eye(classes, dtype=bool))
    return jnp.where(jnp.isfinite(weights).all(), mean, jnp.nan)


def _angle(a: jax.Array, b: jax.Array) -> jax.Array:
    # arccos(a·b) loses half its digits near 0 and π; this form does not.
    return 2 * jnp.arctan2(_length(a - b), _length(a + b))


def _length(vector: jax.Array) -> jax.Array:
    # The floor keeps the gradient finite for a vector against itself.
    return jnp.sqrt(jnp.maximum(jnp.square(vector).sum(), 1e-30))
