"""Validators that read only the target predictions."""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import entr
from jax.typing import ArrayLike

from jaxts.scores import rows
from jaxts.scores.matrices import as_matrix

_SND_ROWS = 2_048
_SND_TEMPERATURE = 0.05


def entropy(logits: ArrayLike) -> jax.Array:
    """The mean of `−Σ p ln p` over rows, with `p = softmax(logits)`. Lower is better.

    It runs from 0 to ln K (Morerio et al., ICLR 2018).

    Args:
        logits: [N, K] outputs of the classifier on the target.

    >>> round(float(entropy(jnp.zeros((5, 2)))), 4)  # ln 2
    0.6931
    """
    return _entropy(as_matrix("logits", logits, N=1, K=2))


def bnm(logits: ArrayLike) -> jax.Array:
    """The nuclear norm of `softmax(logits)`, over `√(N min(N, K))`. Higher is better.

    It reaches 1 for confident predictions spread evenly over the classes (Cui et al., CVPR 2020).

    Args:
        logits: [N, K] outputs of the classifier on the target.

    >>> round(float(bnm(100 * jnp.eye(3))), 4)
    1.0
    """
    return _bnm(as_matrix("logits", logits, N=1, K=2))


def snd(logits: ArrayLike, *, key: jax.Array | None = None) -> jax.Array:
    """Soft neighbourhood density: the mean entropy of `softmax(cos / 0.05)`. Higher is better.

    `cos` holds the cosine similarities of one row of `softmax(logits)` to every other row. It is
    highest, ln(N − 1), when all predictions are alike, so it rewards collapse (Saito et al., ICCV
    2021).

    Args:
        logits: [N, K] outputs of the classifier on the target, with N of at least 2.
        key: draws 2,048 rows when there are more. Without one, a fixed key is used.

    >>> round(float(snd(100 * jnp.eye(2).repeat(3, axis=0))), 4)  # two neighbours each: ln 2
    0.6931
    """
    return _snd(as_matrix("logits", logits, N=2, K=2), rows.as_key(key))


@jax.jit
def _entropy(logits: jax.Array) -> jax.Array:
    value = entr(jax.nn.softmax(logits)).sum(axis=1).mean()
    return jnp.where(rows.finite_logits(logits), value, jnp.nan)


@jax.jit
def _bnm(logits: jax.Array) -> jax.Array:
    probabilities = jnp.nan_to_num(jax.nn.softmax(logits))  # LAPACK complains of NaN
    # The eigenvalues of the [K, K] product would be cheaper, but their roots lose half the digits.
    # `svdvals` asks for full matrices, and so reserves [N, N] for vectors that it never computes.
    singular = jnp.linalg.svd(probabilities, full_matrices=False, compute_uv=False)
    value = singular.sum() / math.sqrt(len(logits) * min(logits.shape))
    return jnp.where(rows.finite_logits(logits), value, jnp.nan)


@jax.jit
def _snd(logits: jax.Array, key: jax.Array) -> jax.Array:
    probabilities = jax.nn.softmax(rows.at_most(_SND_ROWS, logits, key))
    units = probabilities / jnp.linalg.norm(probabilities, axis=1, keepdims=True)

    def entropies(indices: jax.Array) -> jax.Array:
        closeness = (rows.products(units[indices], units) - 1) / _SND_TEMPERATURE  # −20 to 0
        shares = jnp.where(indices[:, None] == jnp.arange(len(units)), 0, jnp.exp(closeness))
        total = shares.sum(axis=1)
        return jnp.log(total) - (shares * closeness).sum(axis=1) / total

    value = rows.mean_by_blocks(entropies, len(units))
    return jnp.where(rows.finite_logits(logits), value, jnp.nan)
