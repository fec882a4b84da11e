"""How often predicted classes agree with a reference: source labels, or a pool of models."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxts.errors import InputError
from jaxts.scores import rows
from jaxts.scores.matrices import as_matrix


def source_accuracy(source_logits: ArrayLike, source_labels: ArrayLike) -> jax.Array:
    """The share of rows where `argmax(source_logits) = source_labels`. Higher is better.

    Use source rows held out of training (Ganin and Lempitsky, ICML 2015).

    Args:
        source_logits: [S, K] outputs of the classifier on those rows.
        source_labels: [S] class indices. One outside 0 to K − 1 gives NaN.

    >>> float(source_accuracy(jnp.eye(4), jnp.array([0, 1, 2, 2])))
    0.75
    """
    logits = as_matrix("source_logits", source_logits, N=1, K=2)
    return _agreement(logits, as_labels(source_labels, logits))


def ensv(logits: ArrayLike, pool_probabilities: ArrayLike) -> jax.Array:
    """The share of rows where `argmax(logits) = argmax(pool_probabilities)`. Higher is better.

    The pool's mean prediction stands in for the labels (Hu et al., NeurIPS 2024).

    Args:
        logits: [N, K] outputs of the classifier on the target.
        pool_probabilities: [N, K] mean of `softmax(logits)` over all finite candidates.

    >>> float(ensv(jnp.eye(2), jnp.array([[0.9, 0.1], [0.6, 0.4]])))
    0.5
    """
    logits = as_matrix("logits", logits, N=1, K=2)
    pool = as_matrix("pool_probabilities", pool_probabilities, N=1, K=2)
    for axis in (0, 1):
        rows.same_size(axis, pool_probabilities=pool, logits=logits)
    return jnp.where(rows.finite(pool), _agreement(logits, pool.argmax(axis=1)), jnp.nan)


def as_labels(source_labels: ArrayLike, source_logits: jax.Array) -> jax.Array:
    labels = jnp.asarray(source_labels)
    if labels.ndim != 1 or not jnp.issubdtype(labels.dtype, jnp.integer):
        raise InputError(
            "source_labels must be integer class indices of shape [N], "
            f"not {labels.dtype} of shape {list(labels.shape)}"
        )
    rows.same_size(0, source_labels=labels, source_logits=source_logits)
    return labels.astype(jnp.int32)


@jax.jit
def _agreement(logits: jax.Array, labels: jax.Array) -> jax.Array:
    usable = rows.finite_logits(logits) & (labels.min() >= 0) & (labels.max() < logits.shape[1])
    return jnp.where(usable, jnp.mean(logits.argmax(axis=1) == labels), jnp.nan)
