"""What training records of each trial. Choosing needs nothing else."""

from typing import Literal, NamedTuple

import numpy as np

Key = tuple[int, int]
"""The trial and the step of a checkpoint."""
Status = Literal["running", "finished", "stopped", "diverged"]
"""A run is stopped when its score has settled, and a search's trial when it is hopeless."""

BASELINE = 0  # a search's source-only trial, and a run's only one
_NO_ROWS = np.zeros(0)


class Evaluation(NamedTuple):
    trial: int
    step: int
    values: dict[str, float]  # seconds, losses, scores and, with target labels, "oracle_accuracy"
    # In a search: the [N] class of each scored target row, and its probability.
    predicted: np.ndarray = _NO_ROWS
    confidence: np.ndarray = _NO_ROWS

    @property
    def key(self) -> Key:
        return self.trial, self.step


class Spent(NamedTuple):
    """The seconds that went to each kind of work, while `steps` were trained."""

    steps: float = 0
    training: float = 0.0
    preparing: float = 0.0  # a scout or a teacher, and moving the data
    compiling: float = 0.0
    scoring: float = 0.0
    saving: float = 0.0

    def plus(self, other: "Spent") -> "Spent":
        return Spent(*(round(a + b, 6) for a, b in zip(self, other, strict=True)))

    @property
    def steps_per_second(self) -> float:
        return self.steps / max(self.training, 1e-6)

    def others(self) -> str:
        return ", ".join(f"{name} {getattr(self, name):,.1f} s" for name in self._fields[2:])


class Record(NamedTuple):
    status: Status = "running"
    seconds: float = 0.0
    evaluations: tuple[Evaluation, ...] = ()
    probabilities: np.ndarray | None = None  # in a search: [N, K], summed after the ramps
    spent: Spent = Spent()

    @property
    def step(self) -> int:
        return self.evaluations[-1].step if self.evaluations else 0

    @property
    def has_ended(self) -> bool:
        return self.status != "running"


Records = dict[int, Record]
"""By trial. One that has not been evaluated yet has none."""


def all_evaluations(records: Records) -> list[Evaluation]:
    return [evaluation for trial in sorted(records) for evaluation in records[trial].evaluations]
