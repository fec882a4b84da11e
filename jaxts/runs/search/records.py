"""What a search is, and what it records of each trial. Choosing needs nothing else."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from jaxts.runs.config import Config
from jaxts.runs.manifest import Manifest, digest
from jaxts.runs.search.space import Trial, trial_config


@dataclasses.dataclass(frozen=True)
class Search:
    """Stored as `search.json`."""

    base: Manifest  # with RCA's settings, which the trials depart from
    trials: list[Trial]  # the first is source-only
    held_out_rows: int
    prune: bool

    def config(self, trial: int) -> Config:
        return trial_config(self.base.config, self.trials[trial])

    def manifest(self, trial: int) -> Manifest:
        return dataclasses.replace(self.base, config=self.config(trial))

    def identity(self) -> dict[str, Any]:
        return self.base.identity() | {"trials": self.trials, "prune": self.prune}

    def folder_name(self) -> str:
        return f"adapt-{digest(self.identity())[:8]}"

    def to_json(self) -> dict[str, Any]:
        own = {"trials": self.trials, "held_out_rows": self.held_out_rows, "prune": self.prune}
        return self.base.to_json() | own

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        base = Manifest.from_json(stored)
        return cls(base, stored["trials"], stored["held_out_rows"], stored["prune"])


class Checkpoint(NamedTuple):
    trial: int
    step: int
    values: dict[str, float]  # validators, losses and, with target labels, "oracle_accuracy"
    predicted: np.ndarray  # [N] class of each scored target row
    confidence: np.ndarray  # [N] its probability
    ramped: bool  # the trial's ramps were over

    @property
    def key(self) -> tuple[int, int]:
        return self.trial, self.step


class TrialRecord(NamedTuple):
    status: str  # "finished", "diverged", or "stopped" as hopeless
    seconds: float
    checkpoints: list[Checkpoint]
    probabilities: np.ndarray  # [N, K] summed over the checkpoints after the ramps, for EnsV


Records = dict[int, TrialRecord]
