"""Calling the jitted loop from the host, on resident or streamed data."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxts.models.compilation import jit_network
from jaxts.models.model import Model
from jaxts.models.parts import Variables
from jaxts.training.devices import all_devices, copy_to
from jaxts.training.evaluation import features_on_host
from jaxts.training.loop import (
    Metrics,
    Plan,
    Recipe,
    TrainingData,
    is_finite,
    score_output,
    train_and_score,
    train_steps,
)
from jaxts.training.step import TrainState, initial_state
from jaxts.training.streaming import Stream, should_stream


class Trainer:
    """Holds the loop's arguments, placed on the devices once."""

    def __init__(
        self, model: Model, plan: Plan, recipe: Recipe, data: TrainingData, mesh: Mesh | None = None
    ) -> None:
        self._model, self._mesh = model, mesh or all_devices()
        self._plan = dataclasses.replace(plan, seed=0)  # traced, so that seeds share a compilation
        self._recipe = copy_to(self._mesh, recipe)
        self.stream = Stream(self._plan, data, plan.seed) if should_stream(plan, data) else None
        if self.stream is None:
            data = copy_to(self._mesh, TrainingData(*(rows[:] for rows in data)))
        self._data = data

    def initial_state(self, pretrained: Variables | None = None) -> TrainState:
        initialize = jit_network(initial_state, static_argnums=0)
        pretrained = copy_to(self._mesh, pretrained)
        return initialize(self._model, self._recipe.optimization, self._recipe.seed, pretrained)

    def place(self, state: TrainState) -> TrainState:
        """A state from the host, ready to train."""
        return copy_to(self._mesh, state)

    def train(
        self, state: TrainState, count: int, steps: Callable[..., Any] = train_steps
    ) -> tuple[TrainState, dict[str, np.ndarray]]:
        """Train `count` steps, which uses `state` up. The mean losses are on the host."""
        call = jit_network(steps, static_argnums=(0, 1, 2), donate_argnums=3)

        def run(count: int, data: Any) -> dict[str, np.ndarray]:
            nonlocal state
            with jax.set_mesh(self._mesh):
                state, means = call(self._model, self._plan, count, state, data, self._recipe)
            return jax.device_get(means)  # waits, so that streamed pieces do not pile up

        if self.stream is None:
            losses = [run(count, self._data)]
        else:
            pieces = self.stream.pieces(int(jax.device_get(state.step)), count)
            losses = [run(len(piece.source), copy_to(self._mesh, piece)) for piece in pieces]
        return state, jax.tree.map(lambda *means: np.mean(means, axis=0), *losses)

    def advance(self, state: TrainState, count: int) -> tuple[TrainState, Metrics]:
        """`train`, then score. With resident data this is one call and one transfer."""
        if self.stream is None:
            call = jit_network(train_and_score, static_argnums=(0, 1, 2), donate_argnums=3)
            with jax.set_mesh(self._mesh):
                state, metrics = call(
                    self._model, self._plan, count, state, self._data, self._recipe
                )
            return state, jax.device_get(metrics)

        state, losses = self.train(state, count)
        local = jax.tree.map(lambda leaf: leaf.addressable_data(0), state)
        output = features_on_host(self._model, local.variables, self._data.scored, "target")
        score = jax.jit(score_output, static_argnums=0)(self._plan, local, output)
        return state, jax.device_get(Metrics(losses, score, jax.jit(is_finite)(local)))
