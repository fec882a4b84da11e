"""Scoring a checkpoint with every validator, always on the same rows and with the same key."""

from typing import NamedTuple

import jax
import numpy as np

from jaxts.data.arrays import Rows, size_in_bytes, subset
from jaxts.models.model import Model
from jaxts.models.parts import Variables
from jaxts.runs.setup import Setup
from jaxts.scores.neighbors import Neighbors
from jaxts.scores.transfer import score
from jaxts.training.evaluation import features_on_host
from jaxts.validators import VALIDATORS, Candidate

_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 500
_BYTES_IN_MEMORY = 2**27


def hold_out(labels: np.ndarray) -> np.ndarray:
    """A mask of the source rows kept out of training. Each class keeps one to train on."""
    order = np.random.RandomState(0).permutation(len(labels))
    spare = np.delete(order, np.unique(labels[order], return_index=True)[1])
    count = min(_MOST_HELD_OUT, max(2, round(_HELD_OUT_SHARE * len(labels))))
    return np.isin(np.arange(len(labels)), spare[:count])


class Findings(NamedTuple):
    values: dict[str, float]
    probabilities: np.ndarray  # [N, K] on the scored target rows


class Examiner:
    """Its `setup` is the given one, without the held-out source rows."""

    def __init__(self, setup: Setup, held_out: np.ndarray) -> None:
        source, labels, target, scored = setup.data
        self._source = _at_hand(subset(source, np.flatnonzero(held_out)))
        self._labels, self._scored = labels[held_out], _at_hand(scored)
        trained = _at_hand(subset(source, np.flatnonzero(~held_out)))
        data = setup.data._replace(
            source=trained,
            source_labels=labels[~held_out],
            target=_at_hand(target),
            scored=scored[:2],
        )
        self.setup = setup._replace(data=data)

    def examine(self, model: Model, variables: Variables) -> Findings:
        target = features_on_host(model, variables, self._scored, "target")
        source = features_on_host(model, variables, self._source, "source")
        plan = self.setup.manifest.config.plan
        candidate = Candidate(*target, model.class_weights(variables.params), *source, self._labels)
        values, probabilities = jax.device_get(_validate(candidate, plan.probes, plan.neighbors))
        if oracle := self.setup.oracle:
            values["oracle_accuracy"] = oracle.accuracy(model, variables)
        return Findings({name: float(value) for name, value in values.items()}, probabilities)


@jax.jit(static_argnums=(1, 2))
def _validate(
    candidate: Candidate, probes: int, neighbors: Neighbors
) -> tuple[dict[str, jax.Array], jax.Array]:
    parts = score(*candidate[:3], probes=probes, neighbors=neighbors)._asdict()
    values = {"transfer_score": parts.pop("value"), **parts}
    for name, validator in VALIDATORS.items():
        if name not in values and not validator.missing(candidate):
            values[name] = validator(candidate)
    return values, jax.nn.softmax(candidate.logits)


def _at_hand(rows: Rows) -> Rows:
    """Lazy rows would be worked out again for each trial and checkpoint."""
    return rows[:] if size_in_bytes(rows) <= _BYTES_IN_MEMORY else rows
