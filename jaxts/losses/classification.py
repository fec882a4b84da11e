"""Losses on [N, K] logits. Each is a mean over the batch."""

import jax
import jax.numpy as jnp
import optax


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """`mean −ln softmax(logits)[label]`, for [N, K] logits and [N] class indices.

    >>> round(float(cross_entropy(jnp.zeros((3, 2)), jnp.array([0, 1, 1]))), 4)  # ln 2
    0.6931
    """
    return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(logits, labels))


def entropy(logits: jax.Array) -> jax.Array:
    """`mean −Σ p ln p` with `p = softmax(logits)`, for [N, K] logits.

    >>> round(float(entropy(jnp.zeros((3, 4)))), 4)  # ln 4
    1.3863
    """
    log_p = jax.nn.log_softmax(logits)
    return -jnp.sum(jnp.exp(log_p) * log_p, axis=-1).mean()


def kl_divergence(reference_logits: jax.Array, logits: jax.Array) -> jax.Array:
    """KL(softmax(reference_logits) ‖ softmax(logits))."""
    log_p, log_q = jax.nn.log_softmax(reference_logits), jax.nn.log_softmax(logits)
    return jnp.sum(jnp.exp(log_p) * (log_p - log_q), axis=-1).mean()
