"""The train state, and one optimiser step."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxts.losses import cross_entropy
from jaxts.methods.base import Method, Terms
from jaxts.methods.forward import Batch, Forward
from jaxts.models.network import Network, Params, Statistics
from jaxts.models.parts import Variables
from jaxts.training.optimizer import Optimization
from jaxts.training.packing import packed, unpacked


class TrainState(NamedTuple):
    """All that changes in training. Randomness is folded from `step`, so it needs no state."""

    step: Any
    params: Params
    statistics: Statistics
    optimizer: optax.OptState

    @property
    def variables(self) -> Variables:
        return Variables(self.params, self.statistics)


def initial_state(
    network: Network,
    optimization: Optimization,
    seed: jax.Array | int,
    pretrained: Variables | None = None,
) -> TrainState:
    params, statistics = network.init(jax.random.fold_in(jax.random.key(seed), 0), pretrained)
    optimizer = optimization.transformation(0.0).init(params)
    return TrainState(jnp.zeros((), jnp.int32), params, statistics, optimizer)


def loss_terms(
    network: Network, method: Method, params: Params, batch: Batch, key: jax.Array
) -> tuple[Terms, Statistics]:
    """All terms before weighting, and the BatchNorm statistics of the batch's clean passes."""
    forward = Forward(network, params, batch, key, sees_target=method.sees_target)
    classification = cross_entropy(forward.source.logits, forward.labels)
    return {"classification": classification, **method.loss(forward)}, forward.statistics


def train_step(
    network: Network,
    method: Method,
    optimization: Optimization,
    state: TrainState,
    batch: Batch,
    key: jax.Array,
    progress: jax.Array,
) -> tuple[TrainState, Terms]:
    """The next state, and the loss terms with their weighted sum under "total".

    Both states are `packed`.
    """

    def objective(params: Params) -> tuple[jax.Array, tuple[Terms, Statistics]]:
        terms, measured = loss_terms(network, method, params, batch, key)
        weighted = [method.term_weight(name, progress) * term for name, term in terms.items()]
        return jnp.stack(weighted).sum(), (terms, measured)

    weights, running = unpacked((state.params, state.statistics))
    (total, (terms, measured)), gradients = jax.value_and_grad(objective, has_aux=True)(weights)
    updates, optimizer = optimization.transformation(progress).update(
        packed(gradients), state.optimizer, state.params
    )
    if "backbone" in weights:
        by_part = unpacked(updates)
        by_part["backbone"] = optax.tree.scale(optimization.backbone_rate, by_part["backbone"])
        updates = packed(by_part)
    # A plain mean at first, so that the initial statistics leave no trace.
    rate = jnp.maximum(optimization.statistics_rate, 1 / (state.step + 1))
    statistics: Any = optax.incremental_update(packed(running | measured), state.statistics, rate)
    params: Any = optax.apply_updates(state.params, updates)
    return TrainState(state.step + 1, params, statistics, optimizer), {"total": total, **terms}
