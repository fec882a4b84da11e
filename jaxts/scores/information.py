"""How confident and how varied a classifier's predictions are."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxts.scores.matrices import as_matrix


def mutual_information(logits: ArrayLike) -> jax.Array:
    """`entropy(mean p) − mean entropy(p)` in nats, with `p = softmax(logits)`. Higher is better.

    It runs from 0 to ln K and is taken over all rows at once, so their order does not matter.
    A logit of −∞ masks its class; NaN or +∞ gives NaN.

    Args:
        logits: [N, K] outputs of the classifier.

    >>> round(float(mutual_information(100 * jnp.eye(2))), 4)  # ln 2
    0.6931
    """
    return _mutual_information(as_matrix("logits", logits, N=1, K=2))


@jax.jit
def _mutual_information(logits: jax.Array) -> jax.Array:
    probabilities = jax.vmap(jax.nn.softmax)(logits)
    information = _entropy(probabilities.mean(axis=0)) - jax.vmap(_entropy)(probabilities).mean()
    return jnp.where(information < 0, 0, information)  # rounding can take it just below zero


def _entropy(probabilities: jax.Array) -> jax.Array:
    return -jnp.sum(probabilities * jnp.log(jnp.where(probabilities > 0, probabilities, 1)))
