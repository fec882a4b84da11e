"""How strongly features cluster."""

import functools
import math
import numbers

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxts import randomness
from jaxts.errors import InputError
from jaxts.scores.matrices import as_matrix
from jaxts.scores.neighbors import Neighbors, nearest_distances
from jaxts.scores.rows import as_key

DEFAULT_PROBES = 512


def hopkins(
    features: ArrayLike,
    *,
    key: jax.Array | None = None,
    probes: int = DEFAULT_PROBES,
    power: float = 1.0,
    neighbors: Neighbors = "faiss",
) -> jax.Array:
    """The Hopkins statistic `Σu / (Σu + Σw)`: about 0.5 for uniform data, near 1 for clusters.

    `u` are the distances from m uniform points in the features' bounding box to the nearest row,
    and `w` those from m rows, drawn without replacement, to the nearest other row. Constant
    features give 0.5, features whose every row is repeated give 1, and a value that is not finite
    gives NaN. It has no gradient.

    Args:
        features: [N, D] with N of at least 2.
        key: draws the points and rows. Without one, a fixed key is used.
        probes: m is `min(N, probes)`.
        power: the distances are raised to it, in log space.
        neighbors: "faiss" calls faiss-cpu from the traced program. "xla" stays on the device and
            can be exported. Both are exact, except that beyond 16,384 rows FAISS may take a faster
            route, if a sample shows it to be within 0.003.

    >>> noise = jax.random.normal(jax.random.key(0), (200, 8))
    >>> bool(hopkins(noise.at[:100].add(100.0)) > 0.95)
    True
    """
    matrix = as_matrix("features", features, N=2, D=1)
    if not isinstance(probes, numbers.Integral) or probes < 1:
        raise InputError(f"probes must be a whole number of at least 1, not {probes!r}")
    if not isinstance(power, numbers.Real) or not 0 < power < math.inf:
        raise InputError(f"power must be a positive number, not {power!r}")
    return _hopkins(matrix, as_key(key), min(len(matrix), int(probes)), float(power), neighbors)


@functools.partial(jax.jit, static_argnames=("probes", "power", "neighbors"))
def _hopkins(
    features: jax.Array, key: jax.Array, probes: int, power: float, neighbors: Neighbors
) -> jax.Array:
    features = jax.lax.stop_gradient(features)
    points, drawn = draw_probes(features, key, probes)
    distances = nearest_distances(
        jnp.concatenate([points, features[drawn]]),
        features,
        jnp.concatenate([jnp.full_like(drawn, -1), drawn]),
        neighbors,
        exact=power != 1,  # a power magnifies some misses
    )
    longest = distances.max()
    log_u, log_w = jax.nn.logsumexp(power * jnp.log(distances / longest).reshape(2, -1), axis=1)
    statistic = jnp.where(longest == 0, 0.5, jax.nn.sigmoid(log_u - log_w))
    # Sums carry any NaN or infinity, and need no [N, D] mask.
    return jnp.where(jnp.isfinite(features.sum(axis=0)).all(), statistic, jnp.nan)


def draw_probes(features: jax.Array, key: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """Uniform points in the features' bounding box, and the indices of as many distinct rows."""
    point_key, row_key = jax.random.split(key)
    rows, width = features.shape
    low, high = features.min(axis=0), features.max(axis=0)
    points = low + (high - low) * randomness.uniform(point_key, (count, width))
    # `jax.random.choice` would sort all N rows several times over.
    _, drawn = jax.lax.top_k(randomness.uniform(row_key, (rows,)), count)
    return points, drawn
