"""Spreading predictions over the target's neighbours."""

import jax
import jax.numpy as jnp

from jaxts.candidates.linear import Sample

_FROM_NEIGHBOURS = 0.8  # the share of a row's probabilities that each round takes from them
_ROUNDS = 15
_NARROW = 32  # features


def nearest(sample: Sample, count: int) -> jax.Array:
    """[N, count] other rows, nearest first: by cosine if rows are wide, by distance if narrow.

    A row of padding gets itself, so that it has no link to a real one.
    """
    rows, own = sample.rows - sample.mean(sample.rows), jnp.arange(len(sample.rows))[:, None]
    lengths = jnp.square(rows).sum(axis=1, keepdims=True)
    rows = rows * jax.lax.rsqrt(lengths + sample.mean(lengths) * _NARROW / sample.width + 1e-30)
    closeness = rows @ rows.T - jnp.square(rows).sum(axis=1) / 2
    others = jax.lax.top_k(jnp.where(sample.real & (own != own.T), closeness, -jnp.inf), count)[1]
    return jnp.where(sample.real[:, None], others, own)


def smoothed(probabilities: jax.Array, neighbours: jax.Array) -> jax.Array:
    """Label spreading (Zhou et al., NeurIPS 2003), on links that run both ways.

    Dividing by the degrees keeps a hub, which is near to everything, from deciding for all.
    """

    def gathered(values: jax.Array) -> jax.Array:
        return values[neighbours].sum(axis=1).at[neighbours].add(values[:, None])

    share = jax.lax.rsqrt(gathered(jnp.ones((len(neighbours), 1))))
    total = gathered(share)

    def spread(_: int, now: jax.Array) -> jax.Array:
        around = gathered(share * now) / total
        return (1 - _FROM_NEIGHBOURS) * probabilities + _FROM_NEIGHBOURS * around

    return jax.lax.fori_loop(0, _ROUNDS, spread, probabilities)
