"""The train state, and one optimiser step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxts.methods.base import Batch, Loss, Method
from jaxts.models.model import Model, Params, Statistics
from jaxts.models.parts import Variables
from jaxts.training.optimizer import Optimization


class TrainState(NamedTuple):
    """All that changes in training. Randomness is folded from `step`, so it needs no state."""

    step: jax.Array
    params: Params
    statistics: Statistics
    optimizer: optax.OptState

    @property
    def variables(self) -> Variables:
        return Variables(self.params, self.statistics)


def initial_state(
    model: Model,
    optimization: Optimization,
    seed: jax.Array | int,
    pretrained: Variables | None = None,
) -> TrainState:
    params, statistics = model.init(jax.random.fold_in(jax.random.key(seed), 0), pretrained)
    optimizer = optimization.transformation(0.0).init(params)
    return TrainState(jnp.zeros((), jnp.int32), params, statistics, optimizer)


def train_step(
    model: Model,
    method: Method,
    optimization: Optimization,
    state: TrainState,
    batch: Batch,
    key: jax.Array,
    progress: jax.Array,
) -> tuple[TrainState, dict[str, jax.Array]]:
    """The next state, and the loss terms with their weighted sum under "total"."""

    def objective(params: Params) -> tuple[jax.Array, Loss]:
        loss = method.loss(model, params, batch, key)
        weights = method.weights(progress)
        return jnp.stack([weights[name] * term for name, term in loss.terms.items()]).sum(), loss

    (total, loss), gradients = jax.value_and_grad(objective, has_aux=True)(state.params)
    updates, optimizer = optimization.transformation(progress).update(
        gradients, state.optimizer, state.params
    )
    if "backbone" in updates:
        updates["backbone"] = optax.tree.scale(optimization.backbone_rate, updates["backbone"])
    # A plain mean at first, so that the initial statistics leave no trace.
    rate = jnp.maximum(optimization.statistics_rate, 1 / (state.step + 1))
    statistics = state.statistics | {
        name: optax.incremental_update(measured, state.statistics[name], rate)
        for name, measured in loss.statistics.items()
    }
    params = optax.apply_updates(state.params, updates)
    return TrainState(state.step + 1, params, statistics, optimizer), {"total": total, **loss.terms}
