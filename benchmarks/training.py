"""A trainer as `jaxts train` would set it up, for benchmarks that time the loop's parts."""

from typing import Any

from jaxts.config.request import Request
from jaxts.data.inputs import Inputs
from jaxts.data.schema import Schema
from jaxts.runner.prepared import Prepared
from jaxts.runner.trainer import Trainer, fresh_state


def prepared_for(method: str, inputs: Inputs, **settings: Any) -> Prepared:
    manifest, backbone = Request(method, settings).fresh(inputs, Schema.of(inputs))
    return Prepared(manifest, inputs, backbone)


def trainer_for(method: str, inputs: Inputs, **settings: Any) -> tuple[Trainer, Prepared]:
    """Without a guide, so all rows are drawn alike and RCA has no teacher."""
    prepared = prepared_for(method, inputs, **settings)
    network, recipe = prepared.manifest.network(0), prepared.manifest.recipe(0)
    state = fresh_state(network, recipe, prepared.pretrained)
    return Trainer(network, [recipe], [state], prepared.data(recipe.method.sees_target)), prepared
