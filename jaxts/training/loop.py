"""The jitted loop: the steps between two evaluations, then the Transfer Score."""

import dataclasses
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxts import randomness
from jaxts.methods.base import Batch, Method
from jaxts.models.heads import HeadOutput
from jaxts.models.model import Model
from jaxts.scores.hopkins import DEFAULT_PROBES
from jaxts.scores.neighbors import Neighbors
from jaxts.scores.transfer import TransferScore, score
from jaxts.settings import setting
from jaxts.training.augmentation import Augmentation
from jaxts.training.devices import gather_rows, split_rows
from jaxts.training.evaluation import infer_all
from jaxts.training.optimizer import Optimization
from jaxts.training.step import TrainState, train_step


@dataclasses.dataclass(frozen=True)
class Plan:
    """How long to train, and how to evaluate."""

    steps: int = setting(1200, "optimiser steps", at_least=1, at_most=10**9)
    eval_every: int = setting(100, "steps between evaluations", at_least=1)
    batch_size: int = setting(32, "rows from each domain in a step", at_least=2, at_most=2**16)
    seed: int = setting(0, "seed of the weights, batches and noise", at_least=0, below=2**32)
    early_stop: bool = setting(False, "stop once the Transfer Score has settled")
    score_rows: int = setting(10_000, "most target rows that an evaluation scores", at_least=2)
    probes: int = setting(DEFAULT_PROBES, "probes of the Hopkins statistic", at_least=1)
    neighbors: Neighbors = setting("faiss", "its nearest-neighbour search")
    stream: Literal["auto", "always", "never"] = setting(
        "auto", "read each batch when it is due, in place of holding the data on the device"
    )


class TrainingData(NamedTuple):
    """Whole data sets, as the network takes them: images in [0, 1], or scaled feature rows."""

    source: Any
    source_labels: Any
    target: Any
    scored: Any  # the target rows that every evaluation scores


class Recipe(NamedTuple):
    """The traced settings. Recipes that differ only in their numbers share a compilation."""

    method: Method
    optimization: Optimization
    augmentation: Augmentation | None
    seed: Any


class Metrics(NamedTuple):
    losses: dict[str, Any]  # means over the steps since the last evaluation
    score: TransferScore
    state_is_finite: jax.Array


def train_steps(
    model: Model,
    plan: Plan,
    count: int,
    state: TrainState,
    data: TrainingData | Batch,
    recipe: Recipe,
) -> tuple[TrainState, dict[str, jax.Array]]:
    """Scan `count` steps. Returns the new state and the mean of each loss.

    `data` is the whole sets, or the batches that `draw_rows` picks for these steps, stacked.
    """

    def step(state: TrainState, index: jax.Array) -> tuple[TrainState, dict[str, jax.Array]]:
        if isinstance(data, Batch):
            source, labels, target = (stacked[index] for stacked in data)
        else:
            sizes = len(data.source), len(data.target)
            rows, target_rows = draw_rows(plan, sizes, recipe.seed, state.step)
            source, labels = data.source[rows], data.source_labels[rows]
            target = data.target[target_rows]
        source, labels, target = split_rows(
            (source.astype(jnp.float32), labels, target.astype(jnp.float32))
        )
        _, loss_key, source_key, target_key = _step_keys(recipe.seed, state.step)
        if recipe.augmentation is not None:
            source = recipe.augmentation.apply(source, source_key)
            target = recipe.augmentation.geometric().apply(target, target_key)
        batch, progress = Batch(source, labels, target), state.step / plan.steps
        return train_step(
            model, recipe.method, recipe.optimization, state, batch, loss_key, progress
        )

    state, losses = jax.lax.scan(step, state, jnp.arange(count))
    return gather_rows((state, jax.tree.map(jnp.mean, losses)))


def score_state(
    model: Model, plan: Plan, state: TrainState, inputs: jax.Array | np.ndarray
) -> TransferScore:
    """The Transfer Score on target rows, with a fixed key so that checkpoints compare."""
    return score_output(plan, state, infer_all(model, state.params, state.statistics, inputs))


def score_output(plan: Plan, state: TrainState, output: HeadOutput) -> TransferScore:
    weights = Model.class_weights(state.params)
    return score(*output, weights, probes=plan.probes, neighbors=plan.neighbors)


def is_finite(state: TrainState) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()


def train_and_score(
    model: Model, plan: Plan, count: int, state: TrainState, data: TrainingData, recipe: Recipe
) -> tuple[TrainState, Metrics]:
    """`train_steps`, then `score_state`, as one program."""
    state, losses = train_steps(model, plan, count, state, data, recipe)
    transfer = score_state(model, plan, state, data.scored)
    return gather_rows((state, Metrics(losses, transfer, is_finite(state))))


def draw_rows(
    plan: Plan, sizes: tuple[int, int], seed: jax.Array, step: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The source and target rows of a step's batch, from sets of these sizes."""
    source_key, target_key = jax.random.split(_step_keys(seed, step)[0])
    return (
        randomness.indices(source_key, plan.batch_size, sizes[0]),
        randomness.indices(target_key, plan.batch_size, sizes[1]),
    )


def _step_keys(seed: jax.Array, step: jax.Array) -> jax.Array:
    """Keys for the rows, the loss and the augmentation of each domain."""
    return jax.random.split(
        jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), 1), step), 4
    )
