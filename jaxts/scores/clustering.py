"""How well the predicted classes match the clusters in the features."""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import entr, xlogy
from jax.typing import ArrayLike

from jaxts.scores import rows
from jaxts.scores.matrices import as_matrix

_ROWS = 4_096
_ROWS_PER_CLASS = 8
_KMEANS_STEPS = 16  # at most

_Steps = tuple[jax.Array, jax.Array]  # the [N] labels, and how many steps are left


def class_ami(features: ArrayLike, logits: ArrayLike, *, key: jax.Array | None = None) -> jax.Array:
    """Adjusted mutual information of predicted classes and K-means clusters. Higher is better.

    `(I − E I) / (mean of the two entropies − E I)`, with the expectation over shuffled labels: 1
    when classes and clusters coincide, and about 0 by chance (Musgrave et al., arXiv 2208.07360).
    K-means starts at the predicted classes' means, so uneven classes can score as high as even
    ones. Where the ratio is 0 / 0, as for one class, the result is 0, not scikit-learn's 1, so
    that a collapsed model does not win.

    Args:
        features: [N, D] on the target, with N of at least 2.
        logits: [N, K] outputs of the classifier for the same rows.
        key: draws max(4,096, 8K) rows when there are more. Without one, a fixed key is used.

    >>> features = jnp.eye(3).repeat(10, axis=0)
    >>> round(float(class_ami(features, logits=features)), 4)
    1.0
    """
    features = as_matrix("features", features, N=2, D=1)
    logits = as_matrix("logits", logits, N=1, K=2)
    rows.same_size(0, logits=logits, features=features)
    return _class_ami(features, logits, rows.as_key(key))


@jax.jit
def _class_ami(features: jax.Array, logits: jax.Array, key: jax.Array) -> jax.Array:
    classes = logits.shape[1]
    count = max(_ROWS, _ROWS_PER_CLASS * classes)
    points = rows.standardized(rows.at_most(count, features, key))
    predicted = rows.at_most(count, logits, key).argmax(axis=1)
    value = adjusted_mutual_information(predicted, kmeans(points, predicted, classes), classes)
    return jnp.where(rows.finite(features) & rows.finite_logits(logits), value, jnp.nan)


def kmeans(points: jax.Array, start: jax.Array, clusters: int) -> jax.Array:
    """Lloyd's steps from the clusters that [N, D] points `start` in. An empty one stays empty."""

    def step(state: _Steps) -> _Steps:
        labels, left = state
        members = jax.nn.one_hot(labels, clusters, dtype=jnp.float32).T
        sizes = members.sum(axis=1)
        means = rows.products(members, points.T) / jnp.maximum(sizes, 1)[:, None]
        distances = jnp.where(sizes > 0, rows.squared_distances(points, means), jnp.inf)
        moved = distances.argmin(axis=1)
        return moved, jnp.where((moved == labels).all(), 0, left - 1)

    labels, left = (rows.varying_like(x, points, start) for x in (start, jnp.int32(_KMEANS_STEPS)))
    return jax.lax.while_loop(lambda state: state[1] > 0, step, (labels, left))[0]


def adjusted_mutual_information(first: jax.Array, second: jax.Array, classes: int) -> jax.Array:
    """Of two labellings of the same rows, both with labels below `classes`."""
    total = len(first)
    table = jnp.zeros((classes, classes), jnp.float32).at[first, second].add(1)
    a, b = table.sum(axis=1), table.sum(axis=0)
    information = jnp.log(table[first, second] * total / (a[first] * b[second])).mean()
    expected = _information_by_chance(a, b, total)
    room = (entr(a / total).sum() + entr(b / total).sum()) / 2 - expected
    defined = (room > 1e-4) & (a.max() < total) & (b.max() < total)
    return jnp.where(defined, (information - expected) / room, 0)


def _information_by_chance(a: jax.Array, b: jax.Array, total: int) -> jax.Array:
    """E I for classes of the sizes `a` and clusters of the sizes `b`.

    Each pair of sizes is worked out once. Sizes that add up to `total` take at most √(2 total) + 1
    values, however many classes there are.
    """
    most = min(len(a), math.isqrt(2 * total) + 1)
    (a, a_counts), (b, b_counts) = (jnp.unique_counts(own, size=most) for own in (a, b))
    with_each = jax.vmap(_expected_information, in_axes=(None, 0, None))
    of_pairs = jax.lax.map(lambda size: with_each(size, b, total), a)
    return (a_counts[:, None] * of_pairs * b_counts).sum()


def _information(shared: jax.Array, a: jax.Array, b: jax.Array, total: int) -> jax.Array:
    """The part of I from a class of `a` rows and a cluster of `b` rows with `shared` in common."""
    return xlogy(shared / total, shared * total / jnp.maximum(a * b, 1))


def _expected_information(a: jax.Array, b: jax.Array, total: int) -> jax.Array:
    """The mean of `_information` over the hypergeometric distribution of `shared`.

    Log-factorials of thousands lose every digit in float32. The ratios of neighbouring
    probabilities do not, and the standard deviation is at most √total / 4, so a window suffices.
    """
    reach = int(1.5 * math.sqrt(total)) + 4
    lowest = jnp.maximum(jnp.maximum(a + b - total, 0), jnp.floor(a * b / total) - reach)
    shared = lowest + jnp.arange(2 * reach + 1, dtype=jnp.float32)
    possible = shared <= jnp.minimum(a, b)
    ratios = (a - shared + 1) * (b - shared + 1) / (shared * (total - a - b + shared))
    logs = jnp.cumsum(jnp.log(jnp.where(possible & (shared > lowest), ratios, 1)))
    return jnp.sum(jax.nn.softmax(logs, where=possible) * _information(shared, a, b, total))
