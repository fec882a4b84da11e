"""Calling the jitted loop from the host, on resident or streamed data."""

import dataclasses

import jax
import numpy as np

from jaxts.models.compilation import jit_network
from jaxts.models.model import Model
from jaxts.models.parts import Variables
from jaxts.training.devices import all_devices, copy_to
from jaxts.training.evaluation import infer_on_host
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

    def __init__(self, model: Model, plan: Plan, recipe: Recipe, data: TrainingData) -> None:
        self._model, self._mesh = model, all_devices()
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
        """A restored state, ready for `advance`."""
        return copy_to(self._mesh, state)

    def advance(self, state: TrainState, count: int) -> tuple[TrainState, Metrics]:
        """Train `count` steps, which uses `state` up, and score. The metrics are on the host.

        With resident data this is one call and one transfer.
        """
        if self.stream is not None:
            return self._advance_streaming(self.stream, state, count)
        call = jit_network(train_and_score, static_argnums=(0, 1, 2), donate_argnums=3)
        with jax.set_mesh(self._mesh):
            state, metrics = call(self._model, self._plan, count, state, self._data, self._recipe)
        return state, jax.device_get(metrics)

    def _advance_streaming(
        self, stream: Stream, state: TrainState, count: int
    ) -> tuple[TrainState, Metrics]:
        call = jit_network(train_steps, static_argnums=(0, 1, 2), donate_argnums=3)
        losses = []
        for batches in stream.pieces(int(jax.device_get(state.step)), count):
            placed, length = copy_to(self._mesh, batches), len(batches.source)
            with jax.set_mesh(self._mesh):
                state, means = call(self._model, self._plan, length, state, placed, self._recipe)
            losses.append(jax.device_get(means))  # waits, so that pieces do not pile up
        local = jax.tree.map(lambda leaf: leaf.addressable_data(0), state)
        output = infer_on_host(
            self._model, local.params, local.statistics, self._data.scored, features=True
        )
        metrics = Metrics(
            jax.tree.map(lambda *values: np.mean(values), *losses),
            jax.jit(score_output, static_argnums=0)(self._plan, local, output),
            jax.jit(is_finite)(local),
        )
        return state, jax.device_get(metrics)
