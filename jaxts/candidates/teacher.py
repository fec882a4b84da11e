"""The average of the cheap candidates, distilled into a linear model.

The candidates need the target's other rows. The linear model does not, so it can be delivered.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxts.candidates.linear import Linear, fit_linear
from jaxts.candidates.mixture import mixture
from jaxts.candidates.smoothing import nearest, smoothed


class Blend(NamedTuple):
    """How much each candidate counts."""

    unmoved: float = 1.0  # the source's linear model
    moved: float = 1.0  # the same, on a target moved half way to the source
    unmoved_smoothed: float = 1.0
    moved_smoothed: float = 1.0
    mixture: float = 0.4
    balance: float = 0.2  # the power of the average's own class shares that it is multiplied by
    strength: float = 3.0  # scikit-learn's C, for the source's linear model


MIXTURE = Blend(0.0, 0.0, 0.0, 0.0, 1.0, 0.0)
"""For a scout's features, whose clusters are far more telling than their linear boundaries."""
ACROSS_TOPICS = Blend(2.0, 1.0, 0.0, 1.0, 0.0, 0.4, strength=1.0)
"""For texts of two classes, whose clusters and weaker directions are those of their topics."""


def source_model(
    classes: int, source: jax.Array, labels: jax.Array, learnt: jax.Array, strength: float
) -> Linear:
    """Logistic regression on the rows to be `learnt`, in which each class weighs the same."""
    weights = learnt / jnp.bincount(labels, length=classes)[labels]
    return fit_linear(source, labels, weights, classes, _penalty(strength, len(source), classes))


def candidates(
    for_accuracy: bool,
    linear: Linear,
    source: jax.Array,
    labels: jax.Array,
    target: jax.Array,
    shares: jax.Array | None,
) -> jax.Array:
    """[5, N, K] probabilities, in the order of `Blend`. `shares` are the target's, if known."""
    classes = len(linear.bias)
    counts = jnp.bincount(labels, length=classes)[:, None]
    means = jax.ops.segment_sum(source, labels, classes) / counts
    logits, step = linear.logits(target), 0.5
    if shares is not None:  # then all of the offset is the domain's
        expected, step = (shares + 1e-3 / classes) / (1 + 1e-3), 1.0
    elif for_accuracy:
        on_source = jax.ops.segment_sum(jax.nn.softmax(linear.logits(source)), labels, classes)
        expected = _likely_shares(counts[:, 0], on_source / counts, jax.nn.softmax(logits))
    else:
        expected = jnp.full(classes, 1 / classes)
    logits += jnp.log(expected)
    offset = (target.mean(axis=0) - expected @ means) @ linear.kernel
    unmoved, moved = (jax.nn.softmax(logits - part * offset) for part in (step - 0.5, step))

    # No more neighbours than half of a typical class.
    neighbours = nearest(target, max(1, min(10, len(target) // (2 * classes))))
    near, nearer = smoothed(moved, neighbours), smoothed(unmoved, neighbours[:, :5])
    return jnp.stack([unmoved, moved, nearer, near, mixture(source, labels, means, target, near)])


def blended(guesses: jax.Array, blend: Blend, shares: jax.Array | None = None) -> jax.Array:
    """[N, K] probabilities. Given `shares`, about that many rows fall to each class."""
    mean, classes = jnp.tensordot(jnp.array(blend[:5]), guesses, 1), guesses.shape[2]
    logits = jnp.log(mean + 1e-30)
    if shares is None:
        found = jnp.bincount(mean.argmax(axis=1), length=classes) / len(mean)
        return jax.nn.softmax(logits + blend.balance * jnp.log(found + 0.2 / classes))

    def rebalance(_: int, logits: jax.Array) -> jax.Array:
        found = jax.nn.softmax(4 * logits).mean(axis=0)
        return logits + jnp.log((shares + 1e-6) / (found + 1e-6)) / 4

    return jax.nn.softmax(jax.lax.fori_loop(0, 30, rebalance, logits))


def distilled(
    source: jax.Array, labels: jax.Array, target: jax.Array, guesses: jax.Array, mix: jax.Array
) -> Linear:
    """A linear model of both domains, mostly the target, with the classes weighed by `mix`."""
    classes, guessed = len(mix), guesses.argmax(axis=1)
    of_source = (mix / jnp.bincount(labels, length=classes))[labels]
    of_target = (mix / (jnp.bincount(guessed, length=classes) + 2))[guessed] * guesses.max(axis=1)
    weights = jnp.concatenate([0.3 * of_source / of_source.sum(), of_target / of_target.sum()])
    rows, labels = jnp.concatenate([source, target]), jnp.concatenate([labels, guessed])
    return fit_linear(rows, labels, weights, classes, _penalty(10, len(rows), classes))


def _likely_shares(counts: jax.Array, confusion: jax.Array, on_target: jax.Array) -> jax.Array:
    """Even shares, tilted towards the source's only as far as the target plainly has them too."""
    powers = jnp.linspace(0, 1, 11)
    options = jax.nn.softmax(powers[:, None] * jnp.log(counts))
    errors = jnp.square(options @ confusion - on_target.mean(axis=0)).sum(axis=1)
    return jax.nn.softmax(jnp.maximum(powers[errors.argmin()] - 0.5, 0) * jnp.log(counts))


def _penalty(strength: float, rows: int, classes: int) -> float:
    """As scikit-learn's C, which for two classes fits one column where this fits two."""
    return (2 if classes == 2 else 1) / (strength * rows)
