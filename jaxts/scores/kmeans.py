"""K-means in traced code."""

import math

import jax
import jax.numpy as jnp

from jaxts import randomness
from jaxts.scores import rows

_RESTARTS = 8
_SEED_ROWS = 512  # or four for each cluster
_TRIAL_STEPS = 4  # by then the restarts that merged two clusters have fallen behind
_FINAL_STEPS = 12


def kmeans(points: jax.Array, clusters: int, key: jax.Array) -> jax.Array:
    """The cluster of each standardized [N, D] point. Only the best restart is run to the end."""
    row_key, restart_key = jax.random.split(key)
    few = rows.at_most(max(_SEED_ROWS, 4 * clusters), points, row_key)
    between = rows.squared_distances(few, few)

    def restart(draws: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _lloyd(points, few[_seeds(between, draws)], _TRIAL_STEPS)

    trials = 2 + int(math.log(clusters))
    draws = randomness.uniform(restart_key, (_RESTARTS, clusters, trials))
    centres, costs = jax.vmap(restart)(draws)
    centres, _ = _lloyd(points, centres[costs.argmin()], _FINAL_STEPS)
    return rows.squared_distances(points, centres).argmin(axis=1)


def _seeds(between: jax.Array, draws: jax.Array) -> jax.Array:
    """Greedy k-means++: each seed is the best of a few points, drawn by squared distance."""

    def add(nearest: jax.Array, draws: jax.Array) -> tuple[jax.Array, jax.Array]:
        running = jnp.cumsum(nearest)
        tried = (running < draws[:, None] * running[-1]).sum(axis=1)
        options = jnp.minimum(nearest, between[tried])
        best = options.sum(axis=1).argmin()
        return options[best], tried[best]

    far = jnp.full(len(between), between.max())  # makes the first draw uniform
    return jax.lax.scan(add, rows.varying_like(far, draws), draws)[1]


def _lloyd(points: jax.Array, centres: jax.Array, steps: int) -> tuple[jax.Array, jax.Array]:
    """The centres after `steps`, and a cost that orders results as their squared error does."""

    def step(centres: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        costs = jnp.square(centres).sum(axis=1, keepdims=True) / 2 - rows.products(centres, points)
        # Much faster than argmin on a CPU. A tie puts a point in both clusters for one step.
        least = costs.min(axis=0)
        members = (costs == least).astype(jnp.float32)
        sizes = members.sum(axis=1, keepdims=True)
        means = rows.products(members, points.T) / jnp.maximum(sizes, 1)
        return jnp.where(sizes > 0, means, centres), least.sum()

    centres, costs = jax.lax.scan(step, centres, length=steps)
    return centres, costs[-1]
