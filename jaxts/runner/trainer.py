"""Calling the jitted loop from the host, on resident or streamed data."""

import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxts.data.arrays import LazyRows
from jaxts.methods.forward import Batch
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner.compilation import Program, compiled
from jaxts.runner.padding import padded, padded_for, with_inputs
from jaxts.runner.streaming import Stream
from jaxts.runner.threads import stop_if_abandoned
from jaxts.scores.transfer import TransferScore
from jaxts.training.balance import UNGUIDED, Guide
from jaxts.training.clock import seconds_since
from jaxts.training.devices import BATCH_AXIS
from jaxts.training.loop import (
    Scored,
    TrainingData,
    score_state,
    train_and_score,
    train_stacked,
    train_steps,
)
from jaxts.training.recipe import Recipe
from jaxts.training.step import TrainState, initial_state

Tree = TypeVar("Tree")
_FEW_STEPS, _FEW_PRODUCTS = 100, 2**30  # the second over all steps
_PIXELS_TO_AUTOTUNE = 2**29  # drawn in all; the presets draw ten times as many, the defaults 2%


class Outcome(NamedTuple):
    """What one recipe's steps came to. The state stays on a device, and the rest is fetched."""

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
        self._lanes, self._code, self._plan = len(recipes), code, recipes[0].plan
        self._mesh = Mesh(np.array(devices or jax.devices()), (BATCH_AXIS,))
        self._real_width = None if data.width is None else network.channels
        if self._real_width:
            network = dataclasses.replace(network, channels=data.source.shape[1])
            states = [with_inputs(state, network.channels) for state in states]
        self._network, self._step = network, int(states[0].step)
        state, recipe = states[0], recipes[0]
        self.stream = Stream(recipe, data, guide) if recipe.plan.stream == "always" else None
        if self._lanes > 1:
            state, recipe = _stacked(states)._replace(step=state.step), _stacked(recipes)
        if not self.stream:
            data = self._placed(data if data.sizes else padded(data))
        self.data, self.seconds_scoring = data, 0.0
        guide = padded_for(data, guide)
        self._state, self._recipe, self._guide = self._placed((state, recipe, guide))

    def advance(self, count: int, *, scored: bool = False) -> list[Outcome]:
        """Train `count` steps. If `scored` and the data is resident, the devices score it too."""
        score = None
        if self.stream:
            losses = self._train_streamed(count)
        elif self._scores_within(scored):
            figures: Scored = self._train(count, scored)
            losses, score = figures.losses, figures.score
            self.seconds_scoring = seconds_since(figures.trained_at)
        else:
            losses = self._train(count, scored)
            score = self._score() if scored else None
        self._step += count

        states = [jax.tree.map(lambda leaf: leaf.addressable_data(0), self._state)]
        if self._lanes > 1 or self._real_width:
            states = compiled(_of_each_trial, self._lanes, self._real_width, brief=True)(*states)
        return [
            Outcome(state, _lane(losses, lane) if self._lanes > 1 else losses, score)
            for lane, state in enumerate(states)
        ]

    def compile(self, count: int, *, scored: bool = False) -> None:
        """Get ready to `advance` on resident data, unless that would disturb other training."""
        program, arguments = self.next_call(count, scored)
        if not program.needs_the_device:
            with jax.set_mesh(self._mesh):
                program.ready_for(*arguments)

    def next_call(
        self, count: int, scored: bool, piece: Batch | None = None
    ) -> tuple[Program, tuple[Any, ...]]:
        """The program that trains the next steps, and its arguments."""
        steps: Any = train_stacked if self._lanes > 1 else train_steps
        data = piece or self.data._replace(scored=None)
        if self._scores_within(scored):
            steps, data = train_and_score, self.data
        program = compiled(
            steps,
            self._network,
            count,
            code=self._code,
            brief=self._is_short,
            autotune=self._is_long,
            overlap=not self._network.architecture.trains_backbone(),
        )
        return program, (self._state, data, self._recipe, self._guide)

    @property
    def _is_short(self) -> bool:
        """Whether all the steps take less time than optimising their program would."""
        architecture, plan = self._network.architecture, self._plan
        if not architecture.is_dense() or architecture.trains_backbone():
            return False
        weights = (self._network.encoder_inputs + architecture.width) * architecture.width
        return plan.steps <= min(_FEW_STEPS, _FEW_PRODUCTS // (plan.batch_size * weights))

    @property
    def _is_long(self) -> bool:
        """Whether faster kernels would repay the time that autotuning takes to find them."""
        drawn = self._lanes * self._plan.steps * self._plan.batch_size
        _, *sides, _ = self.data.source.shape
        return bool(sides) and drawn * math.prod(sides) >= _PIXELS_TO_AUTOTUNE

    def _train(self, count: int, scored: bool, piece: Batch | None = None) -> Any:
        program, arguments = self.next_call(count, scored, piece)
        with jax.set_mesh(self._mesh):
            self._state, figures = program(*arguments)
        return jax.device_get(figures)  # waits, so that streamed pieces do not pile up

    def _train_streamed(self, count: int) -> dict[str, Any]:
        assert self.stream is not None
        means = []
        for piece in self.stream.pieces(self._step, count):
            stop_if_abandoned()
            placed = self._placed(piece._replace(width=self.data.width))
            means.append(self._train(len(piece.source), False, placed))
        return jax.tree.map(lambda *parts: np.mean(parts, axis=0), *means)

    def _scores_within(self, scored: bool) -> bool:
        """Whether the program that trains also scores.

        The XLA search is there to avoid callbacks, and the clock in `train_and_score` is one.
        """
        return scored and self._plan.neighbor_search() == "faiss"

    def _score(self) -> TransferScore:
        call = compiled(score_state, self._network, self._plan, code=self._code)
        arguments = self._state.variables, self.data.scored
        with jax.set_mesh(self._mesh):
            call.ready_for(*arguments)  # so that compiling is not timed as scoring
            start = time.monotonic()
            score = jax.device_get(call(*arguments))
        self.seconds_scoring = time.monotonic() - start
        return score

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
    return jax.tree.map(lambda leaf: leaf[index], stacked)


def _of_each_trial(lanes: int, width: int | None, state: TrainState) -> list[TrainState]:
    """Undo the stacking of states, and the padding of their inputs beyond `width`."""
    states = [state]
    if lanes > 1:
        states = [TrainState(state.step, *_lane(state[1:], lane)) for lane in range(lanes)]
    return [with_inputs(own, width) for own in states] if width else states
