"""Training several recipes side by side, under `vmap`."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxts.methods.base import Batch
from jaxts.models.model import Model
from jaxts.training.loop import Plan, Recipe, TrainingData, train_steps
from jaxts.training.step import TrainState

# The step and the seed are shared, so one batch is drawn for all.
_STATE_AXES: Any = TrainState(None, 0, 0, 0)  # type: ignore[arg-type]
_RECIPE_AXES: Any = Recipe(0, 0, 0, None)  # type: ignore[arg-type]


def stack_recipes(recipes: Sequence[Recipe]) -> Recipe:
    """They must differ only in their numbers, and not in their seed."""
    return jax.tree.map(lambda *values: np.stack(values), *recipes)._replace(seed=recipes[0].seed)


def repeat_state(state: TrainState, count: int) -> TrainState:
    return jax.tree.map(lambda leaf: np.stack([leaf] * count), state)._replace(step=state.step)


def train_together(
    model: Model,
    plan: Plan,
    count: int,
    states: TrainState,
    data: TrainingData | Batch,
    recipes: Recipe,
) -> tuple[TrainState, dict[str, jax.Array]]:
    """`train_steps` for stacked states and recipes."""
    return jax.vmap(
        lambda state, recipe: train_steps(model, plan, count, state, data, recipe),
        in_axes=(_STATE_AXES, _RECIPE_AXES),
        out_axes=(_STATE_AXES, 0),
    )(states, recipes)
