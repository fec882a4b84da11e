"""The jitted loop: the steps between two evaluations, then the Transfer Score."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxts import randomness
from jaxts.methods.base import Batch, Method
from jaxts.models.compilation import jit_network
from jaxts.models.model import Model
from jaxts.scores.hopkins import DEFAULT_PROBES
from jaxts.scores.neighbors import Neighbors
from jaxts.scores.transfer import TransferScore, score
from jaxts.settings import setting
from jaxts.training.devices import all_devices, copy_to, gather_rows, split_rows
from jaxts.training.evaluation import infer_all
from jaxts.training.optimizer import Optimization
from jaxts.training.step import TrainState, initial_state, train_step


@dataclasses.dataclass(frozen=True)
class Plan:
    """How long to train, and how to evaluate."""

    steps: int = setting(1200, "optimiser steps", at_least=1, at_most=10**9)
    eval_every: int = setting(100, "steps between evaluations", at_least=1)
    batch_size: int = setting(32, "images from each domain in a step", at_least=2, at_most=2**16)
    seed: int = setting(0, "seed of the weights, batches and noise", at_least=0, below=2**32)
    early_stop: bool = setting(False, "stop once the Transfer Score has settled")
    score_rows: int = setting(10_000, "most target images that an evaluation scores", at_least=2)
    probes: int = setting(DEFAULT_PROBES, "probes of the Hopkins statistic", at_least=1)
    neighbors: Neighbors = setting("faiss", "its nearest-neighbour search")


class TrainingData(NamedTuple):
    """Whole data sets, held on the device. Images are [N, H, W, C] in [0, 1]."""

    source_images: jax.Array | np.ndarray
    source_labels: jax.Array | np.ndarray
    target_images: jax.Array | np.ndarray
    scored_images: jax.Array | np.ndarray  # the target images that every evaluation scores


class Metrics(NamedTuple):
    losses: dict[str, jax.Array]  # means over the steps since the last evaluation
    score: TransferScore
    state_is_finite: jax.Array


def train_steps(
    model: Model,
    plan: Plan,
    count: int,
    state: TrainState,
    data: TrainingData,
    method: Method,
    optimization: Optimization,
    seed: jax.Array,
) -> tuple[TrainState, dict[str, jax.Array]]:
    """Scan `count` steps. Returns the new state and the mean of each loss."""
    key = jax.random.fold_in(jax.random.key(seed), 1)

    def step(state: TrainState, _: None) -> tuple[TrainState, dict[str, jax.Array]]:
        batch_key, loss_key = jax.random.split(jax.random.fold_in(key, state.step))
        batch = split_rows(_draw_batch(data, plan.batch_size, batch_key))
        progress = state.step / plan.steps
        return train_step(model, method, optimization, state, batch, loss_key, progress)

    state, losses = jax.lax.scan(step, state, length=count)
    return state, jax.tree.map(jnp.mean, losses)


def score_state(
    model: Model, plan: Plan, state: TrainState, images: jax.Array | np.ndarray
) -> TransferScore:
    """The Transfer Score on target images, with a fixed key so that checkpoints compare."""
    features, logits = infer_all(model, state.params, state.statistics, images)
    weights = model.class_weights(state.params)
    return score(features, logits, weights, probes=plan.probes, neighbors=plan.neighbors)


def train_and_score(
    model: Model,
    plan: Plan,
    count: int,
    state: TrainState,
    data: TrainingData,
    method: Method,
    optimization: Optimization,
    seed: jax.Array,
) -> tuple[TrainState, Metrics]:
    """`train_steps`, then `score_state`, as one program."""
    state, losses = train_steps(model, plan, count, state, data, method, optimization, seed)
    transfer = score_state(model, plan, state, data.scored_images)
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
    return gather_rows((state, Metrics(losses, transfer, finite)))


class Trainer:
    """`train_and_score`, jitted, with its arguments placed on the devices once."""

    def __init__(
        self,
        model: Model,
        method: Method,
        optimization: Optimization,
        plan: Plan,
        data: TrainingData,
    ) -> None:
        self._model, self._mesh = model, all_devices()
        self._plan = dataclasses.replace(plan, seed=0)  # traced, so that seeds share a compilation
        self._data, self._method, self._optimization, self._seed = copy_to(
            self._mesh, (data, method.without_idle_terms(), optimization, np.uint32(plan.seed))
        )

    def initial_state(self) -> TrainState:
        initialize = jit_network(initial_state, static_argnums=0)
        return initialize(self._model, self._optimization, self._seed)

    def place(self, state: TrainState) -> TrainState:
        """A restored state, ready for `advance`."""
        return copy_to(self._mesh, state)

    def advance(self, state: TrainState, count: int) -> tuple[TrainState, Metrics]:
        """Train `count` steps and score, in one call that uses `state` up.

        The metrics come back on the host, in one transfer.
        """
        call = jit_network(train_and_score, static_argnums=(0, 1, 2), donate_argnums=3)
        arguments = (self._data, self._method, self._optimization, self._seed)
        with jax.set_mesh(self._mesh):
            state, metrics = call(self._model, self._plan, count, state, *arguments)
        return state, jax.device_get(metrics)


def _draw_batch(data: TrainingData, size: int, key: jax.Array) -> Batch:
    source_key, target_key = jax.random.split(key)
    source_rows = randomness.indices(source_key, size, len(data.source_images))
    target_rows = randomness.indices(target_key, size, len(data.target_images))
    return Batch(
        jnp.asarray(data.source_images[source_rows], jnp.float32),
        jnp.asarray(data.source_labels[source_rows]),
        jnp.asarray(data.target_images[target_rows], jnp.float32),
    )
