"""Measuring a checkpoint, always on the same rows and with the same key."""

import jax
import numpy as np

from jaxts.config.balance import row_weights
from jaxts.models.parts import Variables
from jaxts.runner.compilation import compiled
from jaxts.runner.inference import infer
from jaxts.runner.prepared import Prepared
from jaxts.scores.neighbors import Neighbors
from jaxts.scores.transfer import TransferScore, score
from jaxts.validators import Candidate, all_values, score_parts

_FEW_ROWS = 1_024  # take less time, over all evaluations, than optimising their program would


def measure(
    prepared: Prepared, trial: int, variables: Variables, scored: TransferScore | None
) -> tuple[dict[str, float], np.ndarray | None]:
    """The score, unless the loop has `scored` already, and any oracle accuracy.

    A search gets every validator, and the [N, K] probabilities on the scored target rows.
    """
    manifest, probabilities = prepared.manifest, None
    network, own = manifest.network(trial), manifest.trials[trial]
    if scored is None:
        target = infer(network, variables, prepared.data(own.sees_target).scored)
        candidate = Candidate(*target, network.class_weights(variables.params))
        options, brief = (own.plan.probes, own.plan.neighbors), len(target.logits) <= _FEW_ROWS
        if held_out := prepared.source[1]:
            source = infer(network, variables, held_out.rows, "source")
            candidate = Candidate(*candidate[:3], *source, held_out.labels)
            validate = compiled(_validate, *options, brief=brief)
            values, probabilities = jax.device_get(validate(candidate))
            if manifest.averages:  # a class that the target lacks need not be kept up
                weights = row_weights(held_out.labels, prepared.teaching.mix)
                right = source.logits.argmax(axis=1) == held_out.labels
                values["matched_accuracy"] = np.average(right, weights=weights)
                values["matched_rows"] = 1 / (weights @ weights)  # Kish's effective number
        else:
            values = score_parts(compiled(_score, *options, brief=brief)(candidate))
    else:
        values = score_parts(scored)
    measured = {name: float(value) for name, value in values.items()}
    if oracle := prepared.oracle(own.sees_target):
        measured["oracle_accuracy"] = oracle.accuracy([(network, variables)])
    return measured, probabilities


def _score(probes: int, neighbors: Neighbors, candidate: Candidate) -> TransferScore:
    return score(*candidate[:3], probes=probes, neighbors=neighbors)


def _validate(
    probes: int, neighbors: Neighbors, candidate: Candidate
) -> tuple[dict[str, jax.Array], jax.Array]:
    values = all_values(candidate, probes=probes, neighbors=neighbors)
    return values, jax.nn.softmax(candidate.logits)
