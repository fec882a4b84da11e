"""The average of the cheap candidates, distilled into a linear model.

The candidates need the target's other rows. The linear model does not, so it can be delivered.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxts.candidates.linear import Linear, Sample, fit_linear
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


def source_model(classes: int, source: Sample, learnt: jax.Array, strength: float) -> Linear:
    """Logistic regression on the rows to be `learnt`, in which each class weighs the same."""
    weights = learnt / source.counts(source.labels, classes)[source.labels]
    penalty = _penalty(strength, source.total, classes)
    return fit_linear(source.rows, source.labels, weights, classes, penalty)


def neighbour_count(rows: int, classes: int) -> int:
    """No more than half of a typical class."""
    return max(1, min(10, rows // (2 * classes)))


def candidates(
    for_accuracy: bool,
    neighbours: int,
    linear: Linear,
    source: Sample,
    target: Sample,
    shares: jax.Array | None,
) -> jax.Array:
    """[5, N, K] probabilities, in the order of `Blend`. `shares` are the target's, if known."""
    classes = len(linear.bias)
    counts = source.counts(source.labels, classes)

    def class_means(values: jax.Array) -> jax.Array:
        sums = jax.ops.segment_sum(source.real[:, None] * values, source.labels, classes)
        return sums / counts[:, None]

    means, logits, step = class_means(source.rows), linear.logits(target.rows), 0.5
    if shares is not None:  # then all of the offset is the domain's
        expected, step = (shares + 1e-3 / classes) / (1 + 1e-3), 1.0
    elif for_accuracy:
        confusion = class_means(jax.nn.softmax(linear.logits(source.rows)))
        expected = _likely_shares(counts, confusion, target.mean(jax.nn.softmax(logits)))
    else:
        expected = jnp.full(classes, 1 / classes)
    logits += jnp.log(expected)
    offset = (target.mean(target.rows) - expected @ means) @ linear.kernel
    unmoved, moved = (jax.nn.softmax(logits - part * offset) for part in (step - 0.5, step))

    links = nearest(target, neighbours)
    near, nearer = smoothed(moved, links), smoothed(unmoved, links[:, :5])
    return jnp.stack([unmoved, moved, nearer, near, mixture(source, means, target, near)])


def blended(
    guesses: jax.Array, target: Sample, blend: Blend, shares: jax.Array | None = None
) -> jax.Array:
    """[N, K] probabilities. Given `shares`, about that many rows fall to each class."""
    mean, classes = jnp.tensordot(jnp.array(blend[:5]), guesses, 1), guesses.shape[2]
    logits = jnp.log(mean + 1e-30)
    if shares is None:
        found = target.counts(mean.argmax(axis=1), classes) / target.total
        return jax.nn.softmax(logits + blend.balance * jnp.log(found + 0.2 / classes))

    def rebalance(_: int, logits: jax.Array) -> jax.Array:
        found = target.mean(jax.nn.softmax(4 * logits))
        return logits + jnp.log((shares + 1e-6) / (found + 1e-6)) / 4

    return jax.nn.softmax(jax.lax.fori_loop(0, 30, rebalance, logits))


def distilled(source: Sample, target: Sample, guesses: jax.Array, mix: jax.Array) -> Linear:
    """A linear model of both domains, mostly the target, with the classes weighed by `mix`."""
    classes, labels, guessed = len(mix), source.labels, guesses.argmax(axis=1)
    of_source = source.real * (mix / source.counts(labels, classes))[labels]
    of_target = target.real * (mix / (target.counts(guessed, classes) + 2))[guessed]
    of_target *= guesses.max(axis=1)
    weights = jnp.concatenate([0.3 * of_source / of_source.sum(), of_target / of_target.sum()])
    rows, labels = jnp.concatenate([source.rows, target.rows]), jnp.concatenate([labels, guessed])
    penalty = _penalty(10, source.total + target.total, classes)
    return fit_linear(rows, labels, weights, classes, penalty)


def _likely_shares(counts: jax.Array, confusion: jax.Array, on_target: jax.Array) -> jax.Array:
    """Even shares, tilted towards the source's only as far as the target plainly has them too."""
    powers = jnp.linspace(0, 1, 11)
    options = jax.nn.softmax(powers[:, None] * jnp.log(counts))
    errors = jnp.square(options @ confusion - on_target).sum(axis=1)
    return jax.nn.softmax(jnp.maximum(powers[errors.argmin()] - 0.5, 0) * jnp.log(counts))


def _penalty(strength: float, rows: jax.Array, classes: int) -> jax.Array:
    """As scikit-learn's C, which for two classes fits one column where this fits two."""
    return (2 if classes == 2 else 1) / (strength * rows)
