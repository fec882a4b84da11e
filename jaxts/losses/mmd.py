"""The maximum mean discrepancy as a loss on one batch."""

import jax
import jax.numpy as jnp

_BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)


def squared_mmd(source: jax.Array, target: jax.Array) -> jax.Array:
    """`mean k(s, s') + mean k(t, t') − 2 mean k(s, t)`, for [N, D] and [M, D] features.

    `k(a, b)` is the sum of `exp(−‖a − b‖² / cσ²)` over c = ¼, ½, 1, 2 and 4 (Long et al., ICML
    2015). σ² is the mean squared distance among all rows, and is held constant.

    >>> round(float(squared_mmd(jnp.zeros((3, 1)), jnp.ones((2, 1)))), 2)
    7.83
    """
    both = jnp.concatenate([source, target])
    both = both - both.mean(axis=0)
    lengths = jnp.square(both).sum(axis=1)
    distances = lengths[:, None] + lengths - 2 * jnp.matmul(both, both.T, precision="highest")
    distances = distances / jax.lax.stop_gradient(2 * lengths.mean() + 1e-12)
    kernel = sum(jnp.exp(-distances / bandwidth) for bandwidth in _BANDWIDTHS)
    signs = jnp.where(jnp.arange(len(both)) < len(source), 1 / len(source), -1 / len(target))
    return jnp.sum(signs[:, None] * signs * kernel)
