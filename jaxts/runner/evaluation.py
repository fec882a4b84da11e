"""Measuring a checkpoint on its device, always on the same rows and with the same key."""

from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxts.config.balance import row_weights
from jaxts.data.arrays import Rows, size_in_bytes
from jaxts.models.heads import HeadOutput
from jaxts.models.network import Domain
from jaxts.models.parts import Variables
from jaxts.runner.compilation import compiled
from jaxts.runner.inference import batches_of, infer, inference_of
from jaxts.runner.prepared import Labelled, Prepared
from jaxts.runtime import platform
from jaxts.scores.neighbors import Neighbors
from jaxts.scores.transfer import TransferScore, score
from jaxts.validators import Candidate, all_values, score_parts

_FEW_ROWS = 1_024  # take less time, over all evaluations, than optimising their program would

Outputs = list[HeadOutput]
"""A set's outputs, batch by batch. The last batch ends in repeats."""


class Evaluator:
    """The rows and their features stay on the device, and only the figures are fetched."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared
        self._batches: dict[Hashable, tuple[Rows, list[jax.Array]]] = {}

    def measure(
        self, trial: int, variables: Variables, scored: TransferScore | None
    ) -> tuple[dict[str, float], np.ndarray | None]:
        """The score, unless the loop has `scored` already, and any oracle accuracy.

        A search gets every validator, and the [N, K] probabilities on the scored target rows.
        """
        if held_out := self._prepared.source[1]:
            values, probabilities = self._validated(trial, variables, held_out)
        else:
            transfer = self._call(_score, trial, variables) if scored is None else scored
            values, probabilities = score_parts(transfer), None
        measured = {name: float(value) for name, value in values.items()}
        if oracle := self._prepared.oracle(self._prepared.manifest.trials[trial].sees_target):
            outputs = self._outputs(trial, variables, oracle.sample, "target")
            classes = compiled(_classes, brief=True)(outputs)
            predicted = np.concatenate(jax.device_get(classes))[: len(oracle.sample)]
            measured["oracle_accuracy"] = oracle.sample_accuracy(predicted)
        return measured, probabilities

    def _validated(
        self, trial: int, variables: Variables, held_out: Labelled
    ) -> tuple[dict[str, Any], np.ndarray]:
        """A search's figures for the checkpoint, and its probabilities on the target."""
        source = self._outputs(trial, variables, held_out.rows, "source")
        values, probabilities, right = self._call(
            _validate, trial, variables, source, held_out.labels
        )
        if self._prepared.manifest.averages:  # a class that the target lacks need not be kept up
            shares = row_weights(held_out.labels, self._prepared.teaching.mix)
            values["matched_accuracy"] = np.average(right, weights=shares)
            values["matched_rows"] = 1 / (shares @ shares)  # Kish's effective number
        return values, probabilities

    def _call(
        self, function: Callable[..., Any], trial: int, variables: Variables, *others: Any
    ) -> Any:
        """Run `_score` or `_validate` on the scored target rows, and fetch the result."""
        manifest = self._prepared.manifest
        own = manifest.trials[trial]
        rows = self._prepared.data(own.sees_target).scored
        static = own.plan.probes, own.plan.neighbor_search(), len(rows)
        weights = jax.device_put(manifest.network(trial).class_weights(variables.params))
        target = self._outputs(trial, variables, rows, "target")
        program = compiled(function, *static, brief=len(rows) <= _FEW_ROWS)
        return jax.device_get(program(target, weights, *others))

    def _outputs(self, trial: int, variables: Variables, rows: Rows, domain: Domain) -> Outputs:
        network = self._prepared.manifest.network(trial)
        float32_bytes = 4 * size_in_bytes(rows) // rows.dtype.itemsize
        if float32_bytes > platform.current().resident_bytes // 4:
            return [infer(network, variables, rows, domain)]
        place = id(rows), jax.config.values["jax_default_device"]
        if place not in self._batches:
            self._batches[place] = rows, [*batches_of(rows)]  # kept, so that no other gets its id
        return [*map(inference_of(network, variables, domain), self._batches[place][1])]


def _joined(outputs: Outputs, count: int) -> HeadOutput:
    return jax.tree.map(lambda *batches: jnp.concatenate(batches)[:count], *outputs)


def _classes(outputs: Outputs) -> list[jax.Array]:
    return [batch.logits.argmax(axis=1) for batch in outputs]


def _score(
    probes: int, neighbors: Neighbors, count: int, target: Outputs, weights: jax.Array
) -> TransferScore:
    return score(*_joined(target, count), weights, probes=probes, neighbors=neighbors)


def _validate(
    probes: int,
    neighbors: Neighbors,
    count: int,
    target: Outputs,
    weights: jax.Array,
    source: Outputs,
    labels: jax.Array,
) -> tuple[dict[str, Any], jax.Array, jax.Array]:
    """The validators, the target's probabilities, and which held-out source rows are right."""
    of_source = _joined(source, len(labels))
    candidate = Candidate(*_joined(target, count), weights, *of_source, labels)
    values = all_values(candidate, probes=probes, neighbors=neighbors)
    return values, jax.nn.softmax(candidate.logits), of_source.logits.argmax(axis=1) == labels
