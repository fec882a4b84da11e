"""How much of a Transfer Score is chance."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import rel_entr
from jax.typing import ArrayLike

from jaxts.scores import rows
from jaxts.scores.hopkins import DEFAULT_PROBES, draw_probes
from jaxts.scores.matrices import as_matrix
from jaxts.scores.neighbors import nearest_distances

_GROUPS = 16


class SamplingError(NamedTuple):
    """Standard errors: `value = √(probes² + rows²)`, and those parts."""

    value: jax.Array
    probes: jax.Array  # from another key, on the same rows
    rows: jax.Array  # from other rows of the same target


def sampling_error(
    features: ArrayLike, logits: ArrayLike, *, key: jax.Array | None = None
) -> SamplingError:
    """The standard error of the Transfer Score at its default `probes` and `power`.

    The Hopkins statistic and the mutual information are smooth functions of means, whose errors
    follow by the delta method. The bounding box is not, so its share comes from a jackknife over
    16 groups of rows, which costs as much as eight scores. The uniformity has no error.

    Args:
        features: [N, D] on the target, with N of at least 2.
        logits: [N, K] outputs of the classifier for the same rows.
        key: draws the probes and the groups. Without one, a fixed key is used.

    >>> features = jax.random.normal(jax.random.key(0), (200, 4))
    >>> bool(0.005 < sampling_error(features, 3 * features).value < 0.05)
    True
    """
    features = as_matrix("features", features, N=2, D=1)
    logits = as_matrix("logits", logits, N=1, K=2)
    rows.same_size(0, logits=logits, features=features)
    return _sampling_error(features, logits, rows.as_key(key))


@jax.jit
def _sampling_error(features: jax.Array, logits: jax.Array, key: jax.Array) -> SamplingError:
    total, classes = logits.shape
    probes = min(total, DEFAULT_PROBES)
    points, drawn = draw_probes(features, key, probes)
    queries = jnp.concatenate([points, features[drawn]])
    excluded = jnp.concatenate([jnp.full_like(drawn, -1), drawn])
    u, w = nearest_distances(queries, features, excluded, "xla").reshape(2, -1)

    # In units of ū + w̄, a change in H = ū / (ū + w̄) is w̄ dū − ū dw̄.
    unit = u.mean() + w.mean()
    unit = jnp.where(unit > 0, unit, 1)
    u, w = u / unit, w / unit
    by_u, by_w = jnp.var(w.mean() * u, ddof=1), jnp.var(u.mean() * w, ddof=1)
    from_probes = (by_u + by_w * (1 - probes / total)) / probes

    jackknife = w.mean() * _mean_u_without_each_group(features, key) / unit
    probabilities = jax.nn.softmax(logits)
    # The mutual information is the mean of these divergences. The floor is for an underflowed mean.
    divergences = rel_entr(probabilities, jnp.maximum(probabilities.mean(axis=0), 1e-30)).sum(1)
    by_information = jnp.var(divergences / math.log(classes), ddof=1)
    from_rows = (len(jackknife) - 1) * jackknife.var() + (by_w + by_information) / total

    usable = rows.finite(features) & rows.finite_logits(logits)
    variances = (from_probes + from_rows, from_probes, from_rows)
    return SamplingError(*(jnp.where(usable, jnp.sqrt(part), jnp.nan) for part in variances))


def _mean_u_without_each_group(features: jax.Array, key: jax.Array) -> jax.Array:
    total = len(features)
    groups = min(total, _GROUPS)
    size = total // groups
    order = rows.shuffled(jax.random.fold_in(key, 2), total, total)

    def without(group: jax.Array) -> jax.Array:
        kept = features[jnp.roll(order, -group * size)[size:]]
        # With one key, the points keep their places in a box that moves with the rows.
        points, drawn = draw_probes(kept, key, min(len(kept), DEFAULT_PROBES))
        return nearest_distances(points, kept, jnp.full_like(drawn, -1), "xla").mean()

    return jax.lax.map(without, jnp.arange(groups))
