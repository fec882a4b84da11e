"""The jitted loop: the steps between two evaluations, then the Transfer Score."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxts import randomness
from jaxts.candidates.linear import Linear
from jaxts.methods.base import Terms
from jaxts.methods.forward import Batch
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.scores.transfer import TransferScore, score
from jaxts.training.balance import UNGUIDED, Guide
from jaxts.training.clock import read_clock
from jaxts.training.devices import gather_rows, split_rows
from jaxts.training.inference import infer_all
from jaxts.training.packing import Packed, packed, unpacked
from jaxts.training.recipe import Plan, Recipe
from jaxts.training.step import TrainState, train_step

_STACKED: Any = TrainState(None, 0, 0, 0)  # type: ignore[arg-type]


class TrainingData(NamedTuple):
    """Whole data sets, as the network takes them: images in [0, 1], or scaled feature rows."""

    source: Any
    source_labels: Any
    target: Any
    scored: Any  # the target rows that every evaluation scores
    sizes: Any = None  # of the source and the target, if they are padded beyond that
    width: Any = None  # of feature rows, likewise


class Scored(NamedTuple):
    losses: Terms  # means over the steps
    score: TransferScore
    trained_at: Any  # the host's clock when the steps were done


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

    def step(state: TrainState, drawn: tuple[jax.Array, jax.Array]) -> tuple[TrainState, Packed]:
        index, (*row_keys, loss_key, source_key, target_key) = drawn
        if isinstance(data, Batch):
            source, labels, target = (
                stacked[index] for stacked in (data.source, data.source_labels, data.target)
            )
            guesses = None if data.guesses is None else data.guesses[index]
        else:
            sizes = data.sizes or (len(data.source), len(data.target))
            rows, target_rows = _rows_by(row_keys, plan.batch_size, sizes, guide)
            source, labels = data.source[rows], data.source_labels[rows]
            target, guesses = data.target[target_rows], guide.looked_up(target_rows)
        # Or XLA would draw and fetch the rows again for each of their readers.
        source, labels, target = jax.lax.optimization_barrier((source, labels, target))
        source, labels, target = split_rows(
            (source.astype(jnp.float32), labels, target.astype(jnp.float32))
        )
        if not augmentation.is_off():
            source = augmentation.apply(source, source_key)
            target = augmentation.geometric().apply(target, target_key)
        if isinstance(guide.teacher, Linear):
            guesses = guide.teacher.logits(target)
        batch = Batch(source, labels, target, guesses, data.width)
        state, losses = train_step(
            network,
            recipe.method,
            recipe.optimization,
            state,
            batch,
            loss_key,
            state.step / plan.steps,
        )
        return state, Packed.of(losses)

    indices = jnp.arange(count)
    keys = jax.vmap(_step_keys, (None, 0))(plan.seed, state.step + indices)
    state, losses = jax.lax.scan(step, packed(state), (indices, keys))
    return gather_rows(unpacked((state, jax.tree.map(lambda each: each.mean(axis=0), losses))))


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
) -> tuple[TrainState, Scored]:
    """`train_steps` and then the score, FAISS included, as one program."""
    state, losses = train_steps(network, count, state, data, recipe, guide)
    trained_at, state = read_clock(state)
    transfer = score_state(network, recipe.plan, state.variables, data.scored)
    return gather_rows((state, Scored(losses, transfer, trained_at)))


def score_state(network: Network, plan: Plan, variables: Variables, rows: Any) -> TransferScore:
    output, weights = infer_all(network, variables, rows), network.class_weights(variables.params)
    neighbors = plan.neighbor_search()
    return gather_rows(score(*output, weights, probes=plan.probes, neighbors=neighbors))


def draw_rows(plan: Plan, sizes: tuple[int, int], guide: Guide, step: jax.Array) -> list[jax.Array]:
    """The source and target rows of a step's batch, from sets of these sizes."""
    return _rows_by(_step_keys(plan.seed, step)[:2], plan.batch_size, sizes, guide)


def _rows_by(keys: Any, count: int, sizes: tuple[int, int], guide: Guide) -> list[jax.Array]:
    return [
        strata.draw(key, count) if strata else randomness.indices(key, count, size)
        for key, size, strata in zip(keys, sizes, (guide.source, guide.target), strict=True)
    ]


def _step_keys(seed: jax.Array | int, step: jax.Array) -> jax.Array:
    """Keys for the rows of each domain, the loss, and the augmentation of each domain."""
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), 1), step)
    keys = jax.random.split(key, 4)
    return jnp.concatenate([jax.random.split(keys[0]), keys[1:]])
