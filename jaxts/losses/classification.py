"""Losses on [N, K] logits. Each is a mean over the batch, unless it is named for rows."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxts.errors import InputError


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """`mean −ln softmax(logits)[label]`, for [N, K] logits and [N] class indices.

    An index outside 0 to K − 1 gives NaN.

    >>> round(float(cross_entropy(jnp.zeros((3, 2)), jnp.array([0, 1, 1]))), 4)  # ln 2
    0.6931
    """
    return row_cross_entropies(jax.nn.log_softmax(logits), as_labels(labels, logits)).mean()


def entropy(logits: jax.Array) -> jax.Array:
    """`mean −Σ p ln p` with `p = softmax(logits)`, for [N, K] logits.

    >>> round(float(entropy(jnp.zeros((3, 4)))), 4)  # ln 4
    1.3863
    """
    return row_entropies(jax.nn.log_softmax(logits)).mean()


def kl_divergence(reference_logits: jax.Array, logits: jax.Array) -> jax.Array:
    """KL(softmax(reference_logits) ‖ softmax(logits))."""
    log_p, log_q = jax.nn.log_softmax(reference_logits), jax.nn.log_softmax(logits)
    return jnp.sum(jnp.exp(log_p) * (log_p - log_q), axis=-1).mean()


def as_labels(labels: ArrayLike, logits: jax.Array) -> jax.Array:
    indices, wanted = jnp.asarray(labels), jnp.shape(logits)[:-1]
    if indices.shape != wanted or not jnp.issubdtype(indices.dtype, jnp.integer):
        raise InputError(
            f"labels must be integer class indices of shape {list(wanted)}, "
            f"not {indices.dtype} of shape {list(indices.shape)}"
        )
    return indices.astype(jnp.int32)


def row_cross_entropies(log_p: jax.Array, labels: jax.Array) -> jax.Array:
    # A mask fuses with its neighbours, where a look-up and its gradient are kernels of their own.
    wanted = labels[..., None] == jnp.arange(log_p.shape[-1])
    known = (labels >= 0) & (labels < log_p.shape[-1])
    return jnp.where(known, -jnp.where(wanted, log_p, 0).sum(axis=-1), jnp.nan)


def row_entropies(log_p: jax.Array) -> jax.Array:
    return -jnp.sum(jnp.exp(log_p) * log_p, axis=-1)
