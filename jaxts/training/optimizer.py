"""Optimisers and learning-rate schedules."""

import dataclasses
from typing import Literal

import jax
import jax.numpy as jnp
import optax

from jaxts.settings import setting

_HALVINGS = (7 / 15, 10 / 15, 12 / 15, 14 / 15)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Optimization:
    """How gradients become updates."""

    optimizer: Literal["adam", "sgd"] = setting("adam", "the optimiser", static=True)
    learning_rate: float = setting(5e-3, "the learning rate at the start", above=0)
    backbone_rate: float = setting(0.1, "the backbone's share of the learning rate", at_least=0)
    schedule: Literal["cosine", "halving", "constant"] = setting(
        "cosine", "how it falls; halving is at 7, 10, 12 and 14 fifteenths of training", static=True
    )
    momentum: float = setting(0.5, "SGD's momentum, or Adam's β1", at_least=0, below=1)
    weight_decay: float = setting(0.0, "L2 penalty, added to the gradient", at_least=0)
    statistics_rate: float = setting(
        0.1, "share of each batch in BatchNorm's running statistics", above=0, at_most=1
    )

    def rate(self, progress: jax.Array | float) -> jax.Array | float:
        """The learning rate once the fraction `progress` of training is done."""
        if self.schedule == "cosine":
            return self.learning_rate * (1 + jnp.cos(jnp.pi * progress)) / 2
        if self.schedule == "halving":
            return self.learning_rate * 0.5 ** jnp.sum(progress >= jnp.array(_HALVINGS))
        return self.learning_rate

    def transformation(self, progress: jax.Array | float) -> optax.GradientTransformation:
        """The update rule at `progress`. Its state has the same form throughout training."""
        rate = self.rate(progress)
        if self.optimizer == "adam":
            rule = optax.adam(rate, b1=self.momentum)
        else:
            rule = optax.sgd(rate, momentum=self.momentum)
        return optax.chain(optax.add_decayed_weights(self.weight_decay), rule)
