"""A vote among the nearest source rows, for classes that no linear model tells apart."""

import jax
import jax.numpy as jnp

from jaxts.candidates.linear import Linear, Sample

_VOTERS = 10
_CLEAR_LEAD = 0.05  # in balanced accuracy, beyond two standard errors


def voted(classes: int, source: Sample, counted: jax.Array, rows: jax.Array) -> jax.Array:
    """The class of each of `rows`, by the source rows that are `counted`. Classes weigh alike."""
    labels, closeness = (
        source.labels,
        rows @ source.rows.T - jnp.square(source.rows).sum(axis=1) / 2,
    )
    voters = jax.lax.top_k(jnp.where(counted, closeness, -jnp.inf), min(_VOTERS, len(labels)))[1]
    weights = counted / source.counts(labels, classes)[labels]
    tally = jax.vmap(lambda own: jnp.bincount(labels[own], weights[own], length=classes))
    return tally(voters).argmax(axis=1)


def beats(linear: Linear, source: Sample, counted: jax.Array) -> jax.Array:
    """Whether the vote clearly beats `linear` on the source rows that neither has learnt from."""
    classes, labels = len(linear.bias), source.labels
    by_vote = voted(classes, source, counted, source.rows) == labels
    lead = by_vote.astype(jnp.float32) - (linear.logits(source.rows).argmax(axis=1) == labels)
    weights = (source.real & ~counted) / source.counts(labels, classes)[labels]
    weights /= weights.sum() + 1e-30
    return weights @ lead > _CLEAR_LEAD + 2 * jnp.linalg.norm(weights * lead)
