"""Minimum Class Confusion (Jin et al., ECCV 2020)."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp

from jaxts.methods.base import Method, Terms, ramp_setting, weight
from jaxts.methods.forward import Forward
from jaxts.settings import setting


@dataclasses.dataclass(frozen=True)
class MCC(Method):
    """Adapt by making the target's predictions confuse no two classes."""

    name: ClassVar[str] = "mcc"

    confusion: float = weight(1.0, "the class confusion on the target")
    temperature: float = setting(2.5, "softens the predictions that it is measured on", above=0)
    ramp: float = ramp_setting()

    def loss(self, forward: Forward) -> Terms:
        return {"confusion": _class_confusion(forward.target.logits / self.temperature)}


def _class_confusion(logits: jax.Array) -> jax.Array:
    """The mean off-diagonal share of each row of PᵀWP, where W favours certain examples."""
    log_p = jax.nn.log_softmax(logits)
    p = jnp.exp(log_p)
    certainty = jax.lax.stop_gradient(1 + jnp.exp(jnp.sum(p * log_p, axis=1, keepdims=True)))
    # A row of P sums to 1, so the [K, K] matrix is not needed. A class that no example leans
    # towards would give 0 / 0 outside log space.
    shares = jax.nn.softmax(log_p + jnp.log(certainty), axis=0)
    return 1 - jnp.sum(shares * p, axis=0).mean()
