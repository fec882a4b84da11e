"""A trainer as `jaxts train` would set it up, for benchmarks that time the loop's parts."""

from typing import Any

import numpy as np

from benchmarks.race import Work
from jaxts.config.request import Request
from jaxts.data.inputs import Inputs
from jaxts.data.schema import Schema
from jaxts.models.network import Network
from jaxts.runner.prepared import Prepared
from jaxts.runner.trainer import Trainer, fresh_state
from jaxts.training.loop import TrainingData
from jaxts.training.recipe import Recipe


def prepared_for(method: str, inputs: Inputs, **settings: Any) -> Prepared:
    manifest, backbone = Request(method, settings).fresh(inputs, Schema.of(inputs))
    return Prepared(manifest, inputs, backbone)


def trainer_for(method: str, inputs: Inputs, **settings: Any) -> tuple[Trainer, Prepared]:
    """Without a guide, so all rows are drawn alike and RCA has no teacher."""
    prepared = prepared_for(method, inputs, **settings)
    network, recipe = prepared.manifest.network(0), prepared.manifest.recipe(0)
    state = fresh_state(network, recipe, prepared.pretrained)
    return Trainer(network, [recipe], [state], prepared.data(recipe.method.sees_target)), prepared


def scan_of(recipe: Recipe, channels: int, rows: int, steps: int) -> Work:
    """Each call trains `steps` more steps on random images, with the program that a run uses."""
    network, size = Network(recipe.architecture, channels, 10), recipe.architecture.image_size
    source, target = np.random.default_rng(0).random((2, rows, size, size, channels)).astype("f2")
    data = TrainingData(source, np.arange(rows, dtype="i") % 10, target, None)
    trainer = Trainer(network, [recipe], [fresh_state(network, recipe)], data)
    return lambda: trainer.advance(steps)
