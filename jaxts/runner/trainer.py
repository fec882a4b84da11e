"""Calling the jitted loop from the host, on resident or streamed data."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxts.data.arrays import LazyRows
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner.compilation import Program, compiled
from jaxts.runner.padding import padded, padded_for
from jaxts.runner.stopwatch import Stopwatch
from jaxts.runner.streaming import Stream
from jaxts.scores.transfer import TransferScore
from jaxts.training.balance import UNGUIDED, Guide
from jaxts.training.clock import seconds_since
from jaxts.training.devices import BATCH_AXIS
from jaxts.training.loop import (
    TrainingData,
    score_state,
    train_and_score,
    train_stacked,
    train_steps,
)
from jaxts.training.recipe import Recipe
from jaxts.training.step import TrainState, initial_state

Tree = TypeVar("Tree")


class Outcome(NamedTuple):
    """Of one recipe's steps, on the host."""

    state: TrainState
    losses: dict[str, Any]  # means over the steps
    score: TransferScore | None


class Trainer:
    """Trains one recipe over `devices`, or several that share a compilation under `vmap`.

    Attributes:
        data: on the devices unless it streams. Another trainer there can be given it.
        seconds_scoring: the part of the latest `advance` that went to the score.
    """

    def __init__(
        self,
        network: Network,
        recipes: Sequence[Recipe],
        states: Sequence[TrainState],
        data: TrainingData,
        devices: Sequence[jax.Device] | None = None,
        code: str | None = None,
        guide: Guide = UNGUIDED,
    ) -> None:
        self._network, self._lanes, self._code = network, len(recipes), code
        self._mesh = Mesh(np.array(devices or jax.devices()), (BATCH_AXIS,))
        self._step, state, recipe = int(states[0].step), states[0], recipes[0]
        self.stream = Stream(recipe, data, guide) if recipe.plan.stream == "always" else None
        if self._lanes > 1:
            state, recipe = _stacked(states)._replace(step=state.step), _stacked(recipes)
        if not self.stream:
            data = self._placed(data if data.sizes else padded(data))
        self.data, self._plan, self.seconds_scoring = data, recipes[0].plan, 0.0
        guide = padded_for(data, guide)
        self._state, self._recipe, self._guide = self._placed((state, recipe, guide))

    def advance(self, count: int, *, scored: bool = False) -> list[Outcome]:
        """Train `count` steps. If `scored` and the data is resident, the devices score it too."""
        score, (steps, data) = None, self._work(scored)
        if self.stream:
            pieces = self.stream.pieces(self._step, count)
            means = [self._call(steps, len(piece.source), self._placed(piece)) for piece in pieces]
            losses = jax.tree.map(lambda *parts: np.mean(parts, axis=0), *means)
        elif steps is train_and_score:
            losses, score, trained_at = self._call(steps, count, data)
            self.seconds_scoring = seconds_since(trained_at)
        else:
            losses = self._call(steps, count, data)
            score = self._score() if scored else None
        self._step += count

        # A copy: on CPU, a view would keep the next call from reusing the state's memory.
        state = jax.tree.map(np.array, self._state)
        if self._lanes == 1:
            return [Outcome(state, losses, score)]
        stacked = state[1:], losses
        lanes = (_lane(stacked, index) for index in range(self._lanes))
        return [Outcome(TrainState(state.step, *own), losses, None) for own, losses in lanes]

    def compile(self, count: int, *, scored: bool = False) -> None:
        """Get ready to `advance` on resident data, but train nothing."""
        steps, data = self._work(scored)
        with jax.set_mesh(self._mesh):
            self._program(steps, count).ready_for(self._state, data, self._recipe, self._guide)

    def _work(self, scored: bool) -> tuple[Any, TrainingData]:
        """The XLA search is there to avoid callbacks, and the clock in `train_and_score` is one."""
        if scored and self._plan.neighbors == "faiss" and not self.stream:
            return train_and_score, self.data
        return train_stacked if self._lanes > 1 else train_steps, self.data._replace(scored=None)

    def _program(self, function: Any, count: int) -> Program:
        return compiled(function, self._network, count, donate=True, code=self._code)

    def _score(self) -> TransferScore:
        stopwatch = Stopwatch()
        call = compiled(score_state, self._network, self._plan, code=self._code)
        with jax.set_mesh(self._mesh):
            score = jax.device_get(call(self._state.variables, self.data.scored))
        stopwatch.lap("scoring")
        self.seconds_scoring = stopwatch.take(1)["scoring"]
        return score

    def _call(self, function: Any, count: int, data: Any) -> Any:
        call = self._program(function, count)
        with jax.set_mesh(self._mesh):
            self._state, metrics = call(self._state, data, self._recipe, self._guide)
        return jax.device_get(metrics)  # waits, so that streamed pieces do not pile up

    def _placed(self, tree: Tree) -> Tree:
        """Host values, the same in every process, as arrays that each device holds whole."""
        whole = NamedSharding(self._mesh, PartitionSpec())

        def place(leaf: Any) -> jax.Array:
            if isinstance(leaf, jax.Array) and leaf.sharding == whole:
                return leaf
            values = np.asarray(leaf[:] if isinstance(leaf, LazyRows) else leaf)
            return jax.make_array_from_process_local_data(whole, values)

        return jax.tree.map(place, tree)


def fresh_state(
    network: Network, recipe: Recipe, pretrained: Variables | None = None
) -> TrainState:
    """The state at step 0, on the host."""
    seed = np.uint32(recipe.plan.seed)
    start = compiled(initial_state, network, brief=True)
    return jax.device_get(start(recipe.optimization, seed, pretrained))


def _stacked(trees: Sequence[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _lane(stacked: Tree, index: int) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index].copy(), stacked)
