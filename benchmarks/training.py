"""A trainer as `jaxts train` would set it up, for benchmarks that time the loop's parts."""

from typing import Any

from jaxts.config.request import Request
from jaxts.data.inputs import Inputs
from jaxts.data.schema import Schema
from jaxts.runner.prepared import Prepared
from jaxts.runner.trainer import Trainer, fresh_state


def trainer_for(method: str, inputs: Inputs, **settings: Any) -> tuple[Trainer, Prepared]:
    manifest, backbone = Request(method, settings).fresh(inputs, Schema.of(inputs))
    prepared, network, recipe = (
        Prepared(manifest, inputs, backbone),
        manifest.network(0),
        manifest.recipe(0),
    )
    state = fresh_state(network, recipe, prepared.pretrained)
    return Trainer(network, [recipe], [state], prepared.data(recipe.method.sees_target)), prepared
