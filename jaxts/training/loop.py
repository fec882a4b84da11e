"""The jitted loop: the steps between two evaluations, then the Transfer Score."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxts import randomness
from jaxts.candidates.linear import Linear
from jaxts.methods.base import Terms
from jaxts.methods.forward import Batch
from jaxts.models.network import Network
from jaxts.scores.transfer import TransferScore, score
from jaxts.training.balance import UNGUIDED, Guide
from jaxts.training.devices import gather_rows, split_rows
from jaxts.training.inference import infer_all
from jaxts.training.recipe import Plan, Recipe
from jaxts.training.step import TrainState, train_step

_STACKED: Any = TrainState(None, 0, 0, 0)  # type: ignore[arg-type]


class TrainingData(NamedTuple):
    """Whole data sets, as the network takes them: images in [0, 1], or scaled feature rows."""

    source: Any
    source_labels: Any
    target: Any
    scored: Any  # the target rows that every evaluation scores


def train_steps(
    network: Network,
    count: int,
    state: TrainState,
    data: TrainingData | Batch,
    recipe: Recipe,
    guide: Guide = UNGUIDED,
) -> tuple[TrainState, Terms]:
    """Scan `count` steps. Returns the new state and the mean of each loss.

    `data` is the whole sets, or the batches that `draw_rows` picks for these steps, stacked.
    """
    plan, augmentation = recipe.plan, recipe.augmentation

    def step(state: TrainState, index: jax.Array) -> tuple[TrainState, Terms]:
        if isinstance(data, Batch):
            source, labels, target, guesses = jax.tree.map(lambda stacked: stacked[index], data)
        else:
            sizes = len(data.source), len(data.target)
            rows, target_rows = draw_rows(plan, sizes, guide, state.step)
            source, labels = data.source[rows], data.source_labels[rows]
            target, guesses = data.target[target_rows], guide.looked_up(target_rows)
        source, labels, target = split_rows(
            (source.astype(jnp.float32), labels, target.astype(jnp.float32))
        )
        _, loss_key, source_key, target_key = _step_keys(plan.seed, state.step)
        if not augmentation.is_off():
            source = augmentation.apply(source, source_key)
            target = augmentation.geometric().apply(target, target_key)
        if isinstance(guide.teacher, Linear):
            guesses = guide.teacher.logits(target)
        batch, progress = Batch(source, labels, target, guesses), state.step / plan.steps
        return train_step(
            network, recipe.method, recipe.optimization, state, batch, loss_key, progress
        )

    state, losses = jax.lax.scan(step, state, jnp.arange(count))
    return gather_rows((state, jax.tree.map(jnp.mean, losses)))


def train_stacked(
    network: Network,
    count: int,
    states: TrainState,
    data: TrainingData | Batch,
    recipes: Recipe,
    guide: Guide,
) -> tuple[TrainState, Terms]:
    """`train_steps` under `vmap`. The step and the first seed serve all, and so does each batch."""
    seed = jnp.asarray(recipes.plan.seed)[0]
    return jax.vmap(
        lambda state, recipe: train_steps(
            network, count, state, data, recipe.with_seed(seed), guide
        ),
        in_axes=(_STACKED, 0),
        out_axes=(_STACKED, 0),
    )(states, recipes)


def train_and_score(
    network: Network,
    count: int,
    state: TrainState,
    data: TrainingData,
    recipe: Recipe,
    guide: Guide = UNGUIDED,
) -> tuple[TrainState, tuple[Terms, TransferScore]]:
    """`train_steps` and then the score, FAISS included, as one program."""
    state, losses = train_steps(network, count, state, data, recipe, guide)
    output = infer_all(network, state.variables, data.scored)
    weights, plan = network.class_weights(state.params), recipe.plan
    transfer = score(*output, weights, probes=plan.probes, neighbors=plan.neighbors)
    return gather_rows((state, (losses, transfer)))


def draw_rows(plan: Plan, sizes: tuple[int, int], guide: Guide, step: jax.Array) -> list[jax.Array]:
    """The source and target rows of a step's batch, from sets of these sizes."""
    keys, count = jax.random.split(_step_keys(plan.seed, step)[0]), plan.batch_size
    return [
        strata.draw(key, count) if strata else randomness.indices(key, count, size)
        for key, size, strata in zip(keys, sizes, guide[:2], strict=True)
    ]


def _step_keys(seed: jax.Array | int, step: jax.Array) -> jax.Array:
    """Keys for the rows, the loss and the augmentation of each domain."""
    return jax.random.split(
        jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), 1), step), 4
    )
