"""Logistic regression."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

_MOST_ITERATIONS = 100
_TOLERANCE = 1e-3  # of the gradient's length, as a share of the first one's
_STRIDES = (0.1, 0.5, 1.0, 2.0)  # tried, as multiples of Newton's step


class Linear(NamedTuple):
    kernel: Any  # [D, K]
    bias: Any  # [K]

    def logits(self, rows: Any) -> Any:
        """For NumPy rows, or traced ones."""
        return rows @ self.kernel + self.bias


class Sample(NamedTuple):
    """Rows that are padded with zeros, so that sets of like size share a compiled program."""

    rows: Any  # [N, D]
    real: Any  # [N] False for the padding
    labels: Any = None  # [N]
    columns: Any = None  # how many of the D are real, if not all

    @property
    def width(self) -> Any:
        return self.rows.shape[1] if self.columns is None else self.columns

    @property
    def total(self) -> jax.Array:
        return jnp.sum(self.real)

    def mean(self, values: jax.Array) -> jax.Array:
        """Of [N, ...] values, over the real rows."""
        return jnp.tensordot(self.real / self.total, values, 1)

    def counts(self, labels: jax.Array, classes: int) -> jax.Array:
        return jnp.bincount(labels, jnp.asarray(self.real, jnp.float32), length=classes)


def fit_linear(
    rows: jax.Array, labels: jax.Array, weights: jax.Array, classes: int, penalty: Any
) -> Linear:
    """Minimise the weighted mean cross-entropy plus `penalty · ‖w‖² / 2`, by L-BFGS.

    The bias is the weight of a constant column beside the centred rows, and is penalised with them.
    """
    weights, wanted = weights / (weights.sum() + 1e-30), jax.nn.one_hot(labels, classes)
    centre = weights @ rows
    x = jnp.concatenate([rows - centre, jnp.ones((len(rows), 1))], axis=1)
    lbfgs = optax.scale_by_lbfgs()

    def loss(w: jax.Array, logits: jax.Array) -> jax.Array:
        return weights @ optax.softmax_cross_entropy(logits, wanted) + penalty * jnp.vdot(w, w) / 2

    def gradient(w: jax.Array, logits: jax.Array) -> jax.Array:
        return x.T @ (weights[:, None] * (jax.nn.softmax(logits) - wanted)) + penalty * w

    def step(carry: Any) -> Any:
        w, logits, slope, state = carry
        direction, state = lbfgs.update(slope, state, w)
        # The logits are linear in the stride, so the line search needs no further product.
        change, p = x @ direction, jax.nn.softmax(logits)
        spread = (p * jnp.square(change - (p * change).sum(axis=1, keepdims=True))).sum(axis=1)
        curvature = weights @ spread + penalty * jnp.vdot(direction, direction)
        strides = -jnp.vdot(slope, direction) / (curvature + 1e-30) * jnp.array(_STRIDES)
        losses = jax.lax.map(lambda t: loss(w + t * direction, logits + t * change), strides)
        stride = strides[losses.argmin()]
        w, logits = w + stride * direction, logits + stride * change
        return w, logits, gradient(w, logits), state

    # Constant logits would have their softmax folded by the compiler, slowly.
    w, logits = jnp.zeros((x.shape[1], classes)), 0 * wanted
    first = gradient(w, logits)
    enough = _TOLERANCE * jnp.linalg.norm(first)
    w, *_ = jax.lax.while_loop(
        lambda c: (jnp.linalg.norm(c[2]) > enough) & (c[3].count < _MOST_ITERATIONS),
        step,
        (w, logits, first, lbfgs.init(w)),
    )
    return Linear(w[:-1], w[-1] - centre @ w[:-1])
