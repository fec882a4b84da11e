"""Losses on [N, K] logits. Each is a mean over the batch."""

import jax
import jax.numpy as jnp
import optax


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(logits, labels))


def entropy(logits: jax.Array) -> jax.Array:
    log_p = jax.nn.log_softmax(logits)
    return -jnp.sum(jnp.exp(log_p) * log_p, axis=-1).mean()


def kl_divergence(reference_logits: jax.Array, logits: jax.Array) -> jax.Array:
    """KL(softmax(reference_logits) ‖ softmax(logits))."""
    log_p, log_q = jax.nn.log_softmax(reference_logits), jax.nn.log_softmax(logits)
    return jnp.sum(jnp.exp(log_p) * (log_p - log_q), axis=-1).mean()
