"""What has been trained so far, and adding each evaluation to it."""

import dataclasses
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.models.parts import Variables
from jaxts.runner import hosts
from jaxts.selection.records import Evaluation, Key, Record, Records, Spent
from jaxts.selection.selector import Selector
from jaxts.training.step import TrainState


@dataclasses.dataclass
class History:
    """The records, with the weights that the default rule may choose."""

    records: Records = dataclasses.field(default_factory=dict)
    kept: list[Evaluation] = dataclasses.field(default_factory=list)
    weights: dict[Key, Variables] = dataclasses.field(default_factory=dict)  # of those kept
    cut_short: dict[int, TrainState] = dataclasses.field(default_factory=dict)  # to go on from

    def record(self, trial: int) -> Record:
        return self.records.get(trial, Record())

    def running(self, trials: Iterable[int]) -> list[int]:
        return [trial for trial in trials if not self.record(trial).has_ended]


Watcher = Callable[[History, int, TrainState | None], None]
"""Gets the trial that was just evaluated and its state, which is None if it has diverged.

Watchers are called one at a time, and only in the first process.
"""


class Findings(NamedTuple):
    state: TrainState
    values: dict[str, float]
    probabilities: np.ndarray | None  # [N, K] on the scored rows, in a search


class Recorder:
    """Any thread may `note`. Once `halted`, as after a failure, none touches history or folder."""

    def __init__(self, manifest: Manifest, history: History, watchers: Sequence[Watcher]) -> None:
        self._manifest, self._history, self._watchers = manifest, history, watchers
        self._lock, self.halted = threading.Lock(), False

    def note(
        self, trial: int, steps: int, seconds: dict[str, float], findings: Findings | None
    ) -> None:
        """With no `findings`, the trial has diverged."""
        with self._lock:
            if self.halted:
                return
            try:
                self._add(trial, steps, seconds, findings)
                with hosts.all_or_none():
                    for watcher in self._watchers if hosts.is_first() else ():
                        watcher(self._history, trial, findings.state if findings else None)
            except BaseException:
                self.halted = True
                raise

    def _add(
        self, trial: int, steps: int, seconds: dict[str, float], findings: Findings | None
    ) -> None:
        history, record = self._history, self._history.record(trial)
        total = round(record.seconds + sum(seconds.values()), 3)
        record = record._replace(seconds=total, spent=record.spent.plus(Spent(steps, **seconds)))
        if findings is None:
            history.records[trial] = record._replace(status="diverged")
        else:
            history.records[trial] = record = self._extended(record, trial, findings)
            status = Selector(self._manifest, history.records).status(trial)
            history.records[trial] = record._replace(status=status)
            history.kept.append(record.evaluations[-1])
            history.weights[trial, record.step] = findings.state.variables
        selector = Selector(self._manifest, history.records)
        history.kept = selector.worth_keeping(history.kept, selector.rules[:1])
        history.weights = {kept.key: history.weights[kept.key] for kept in history.kept}

    def _extended(self, record: Record, trial: int, findings: Findings) -> Record:
        state, values, probabilities = findings
        evaluation = Evaluation(trial, int(state.step), {"seconds": record.seconds, **values})
        total = record.probabilities
        if probabilities is not None:
            predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
            # As the folder stores them, so that choosing again from there agrees.
            evaluation = evaluation._replace(
                predicted=predicted.astype(np.int16), confidence=confidence.astype(np.float16)
            )
            total = np.zeros_like(probabilities) if total is None else total
            ramped = self._manifest.trials[trial].is_ramped(evaluation.step)
            if ramped and math.isfinite(values["transfer_score"]):
                total = total + probabilities
        return record._replace(evaluations=(*record.evaluations, evaluation), probabilities=total)
