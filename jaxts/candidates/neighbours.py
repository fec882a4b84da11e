"""A vote among the nearest source rows, for classes that no linear model tells apart."""

import jax
import jax.numpy as jnp

from jaxts.candidates.linear import Linear

_VOTERS = 10
_CLEAR_LEAD = 0.05  # in balanced accuracy, beyond two standard errors


def voted(
    classes: int, source: jax.Array, labels: jax.Array, counted: jax.Array, rows: jax.Array
) -> jax.Array:
    """The class of each of `rows`, by the source rows that are `counted`. Classes weigh alike."""
    closeness = jnp.where(counted, rows @ source.T - jnp.square(source).sum(axis=1) / 2, -jnp.inf)
    voters = jax.lax.top_k(closeness, min(_VOTERS, len(source)))[1]
    weights = counted / jnp.bincount(labels, length=classes)[labels]
    tally = jax.vmap(lambda own: jnp.bincount(labels[own], weights[own], length=classes))
    return tally(voters).argmax(axis=1)


def beats(linear: Linear, source: jax.Array, labels: jax.Array, counted: jax.Array) -> jax.Array:
    """Whether the vote clearly beats `linear` on the source rows that neither has learnt from."""
    classes = len(linear.bias)
    by_vote = voted(classes, source, labels, counted, source) == labels
    lead = by_vote.astype(jnp.float32) - (linear.logits(source).argmax(axis=1) == labels)
    weights = ~counted / jnp.bincount(labels, length=classes)[labels]
    weights /= weights.sum() + 1e-30
    return weights @ lead > _CLEAR_LEAD + 2 * jnp.linalg.norm(weights * lead)
