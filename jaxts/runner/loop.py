"""The one host loop: it trains the trials, and tells its watchers of each evaluation."""

import contextlib
import dataclasses
import math
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.models.parts import Variables
from jaxts.runner import hosts, program_cache
from jaxts.runner.evaluation import measure
from jaxts.runner.guiding import Guiding, scout_augmentation
from jaxts.runner.prepared import Prepared
from jaxts.runner.stopwatch import Stopwatch
from jaxts.runner.trainer import Outcome, Trainer, fresh_state
from jaxts.selection.guards import vanished_share
from jaxts.selection.records import BASELINE, Evaluation, Key, Record, Records, Spent
from jaxts.selection.rules import surprise
from jaxts.selection.selector import Selector
from jaxts.training.loop import TrainingData
from jaxts.training.step import TrainState

_MOST_STACKED = 8
_COMPILED_AHEAD = 5  # groups of trials: those of the default pool


@dataclasses.dataclass
class History:
    """What has been trained so far, with the weights that the default rule may choose."""

    records: Records = dataclasses.field(default_factory=dict)
    kept: list[Evaluation] = dataclasses.field(default_factory=list)
    weights: dict[Key, Variables] = dataclasses.field(default_factory=dict)  # of those kept
    cut_short: dict[int, TrainState] = dataclasses.field(default_factory=dict)  # to go on from


Watcher = Callable[[History, int, TrainState | None], None]
"""Gets the trial that was just evaluated and its state, which is None if it has diverged.

Watchers are called one at a time, and only in the first process.
"""


class Loop:
    def __init__(
        self, prepared: Prepared, history: History, watchers: Sequence[Watcher] = ()
    ) -> None:
        self._prepared, self._manifest = prepared, prepared.manifest
        self._history, self._watchers, self._lock = history, watchers, threading.Lock()
        self._halted = False  # after a failure, no thread may touch the history or the folder
        self._placed: dict[Any, TrainingData] = {}
        self._guiding = Guiding(prepared)

    def run(self) -> None:
        """Train the trials that have not ended.

        A run splits each batch over all devices. A search gives each device trials of its own.
        """
        manifest, devices = self._manifest, jax.local_devices()
        if manifest.averages:  # once, and not in each thread
            _ = self._prepared.teaching.mix, self._prepared.teaching.teacher
        first = [] if self._record(BASELINE).has_ended else [[BASELINE]]  # the guards rest on it
        others = range(BASELINE + 1, len(manifest.trials))
        groups = self._groups([trial for trial in others if not self._record(trial).has_ended])
        if len(devices) == 1 and manifest.is_search:  # on this thread, where Ctrl-C arrives
            with self._compiling_ahead(groups, devices):
                for trials in first + groups:
                    self._train(trials, devices)
            return
        for trials in first:
            self._train(trials, devices[:1] if manifest.is_search else jax.devices())
        idle: queue.SimpleQueue[jax.Device] = queue.SimpleQueue()
        for device in devices:
            idle.put(device)

        def on_an_idle_device(trials: list[int]) -> None:
            device = idle.get()
            try:
                with jax.default_device(device):
                    self._train(trials, [device])
            finally:
                idle.put(device)

        with program_cache.threads(len(devices)) as threads:
            try:
                list(threads.map(on_an_idle_device, groups))
            finally:
                self._halted = True

    @contextlib.contextmanager
    def _compiling_ahead(
        self, groups: list[list[int]], devices: Sequence[jax.Device]
    ) -> Iterator[None]:
        """Feature rows train in less time than compiling takes, which leaves cores idle."""
        manifest = self._manifest

        def rehearse(trials: list[int]) -> None:
            if (first := manifest.trials[trials[0]]).is_solved:
                self._measured(trials[0], self._solution(trials[0]), None)
            elif first.code is None:  # a user's own is traced only on their thread
                self._trainer(trials, devices, {}).compile(
                    min(first.plan.eval_every, first.plan.steps)
                )

        thread = program_cache.threads(1)  # a failure there is met again on this thread
        if manifest.averages and manifest.settings["stream"] == "never":
            for trials in groups[:_COMPILED_AHEAD]:
                thread.submit(rehearse, trials)
        try:
            yield
        finally:
            thread.shutdown(cancel_futures=True)

    def _groups(self, trials: Sequence[int]) -> list[list[int]]:
        """Lists of trials to train side by side, in an order that keeps each program in use."""
        alike: dict[Any, list[int]] = {}
        for trial in trials:
            recipe = self._manifest.recipe(trial)
            program = jax.tree.structure(recipe), recipe.plan.seed, self._record(trial).step
            alike.setdefault((program, scout_augmentation(self._manifest, trial)), []).append(trial)
        size = _MOST_STACKED if stacks_trials(self._manifest) else 1
        return [same[i : i + size] for same in alike.values() for i in range(0, len(same), size)]

    def _train(self, trials: list[int], devices: Sequence[jax.Device]) -> None:
        manifest, stopwatch = self._manifest, Stopwatch()
        first, step = manifest.trials[trials[0]], self._record(trials[0]).step
        trainer = (
            None if first.is_solved else self._trainer(trials, devices, self._history.cut_short)
        )
        # A search that began without them, in format 1, must rank all its checkpoints alike.
        expects = all("surprise" in e.values for e in self._record(BASELINE).evaluations)
        expected = self._guiding.expected_shares(trials[0], devices) if expects else None
        stopwatch.lap("preparing")
        while running := [trial for trial in trials if not self._record(trial).has_ended]:
            count = min(first.plan.eval_every, first.plan.steps - step)
            # A search computes the score with the other validators, apart from the scan.
            outcomes = (
                trainer.advance(count, scored=not manifest.is_search)
                if trainer
                else [self._solution(trial) for trial in trials]
            )
            stopwatch.lap(
                "training" if trainer else "preparing",
                scoring=trainer.seconds_scoring if trainer else 0,
            )
            step += count
            measured = {
                trial: (outcome.state, self._measured(trial, outcome, expected))
                for trial, outcome in zip(trials, outcomes, strict=True)
                if trial in running
            }
            stopwatch.lap("scoring")
            seconds = stopwatch.take(len(running))
            for trial, (state, findings) in measured.items():
                with self._lock:
                    if self._halted:
                        return
                    try:
                        self._note(trial, seconds, count if trainer else 0, state, findings)
                    except BaseException:
                        self._halted = True
                        raise
            stopwatch.lap("saving")

    def _trainer(
        self, trials: list[int], devices: Sequence[jax.Device], cut_short: dict[int, TrainState]
    ) -> Trainer:
        manifest, prepared = self._manifest, self._prepared
        first, network = manifest.trials[trials[0]], manifest.network(trials[0])
        recipes = [*map(manifest.recipe, trials)]
        states = [
            cut_short.pop(trial)
            if trial in cut_short
            else fresh_state(network, recipe, prepared.pretrained)
            for trial, recipe in zip(trials, recipes, strict=True)
        ]
        guide = self._guiding.guide(trials[0], devices)
        place = first.sees_target, *devices
        data = self._placed.get(place) or prepared.data(first.sees_target)
        trainer = Trainer(network, recipes, states, data, devices, first.code, guide)
        self._placed[place] = trainer.data
        return trainer

    def _solution(self, trial: int) -> Outcome:
        """A linear model, as if it had taken all its steps."""
        own, teaching = self._manifest.trials[trial], self._prepared.teaching
        linear = teaching.teacher if own.sees_target else teaching.logistic
        same = {"kernel": np.eye(len(linear.bias), dtype="f"), "bias": np.zeros_like(linear.bias)}
        params = {"encoder": linear._asdict(), "class_head": {"linear": same}}
        blank: Any = {"encoder": {}, "class_head": {}}
        statistics = {"source": blank, "target": blank}
        return Outcome(TrainState(own.plan.steps, params, statistics, ()), {}, None)

    def _measured(
        self, trial: int, outcome: Outcome, expected: np.ndarray | None
    ) -> tuple[dict[str, float], np.ndarray | None] | None:
        """As `measure`, with the losses. None if training has diverged."""
        state, losses, score = outcome
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((state, losses))):
            return None
        values, probabilities = measure(self._prepared, trial, state.variables, score)
        if not (self._manifest.is_search or math.isfinite(values["transfer_score"])):
            return None
        if expected is not None and probabilities is not None:
            values["surprise"] = surprise(probabilities.mean(axis=0), expected)
            values["vanished"] = vanished_share(probabilities.argmax(axis=1), expected)
        return {f"loss_{k}": float(value) for k, value in losses.items()} | values, probabilities

    def _note(
        self, trial: int, seconds: dict[str, float], steps: int, state: TrainState, findings: Any
    ) -> None:
        history, record = self._history, self._record(trial)
        total = round(record.seconds + sum(seconds.values()), 3)
        record = record._replace(seconds=total, spent=record.spent.plus(Spent(steps, **seconds)))
        if findings is None:
            history.records[trial] = record._replace(status="diverged")
        else:
            history.records[trial] = record = self._extended(record, trial, state, *findings)
            status = Selector(self._manifest, history.records).status(trial)
            history.records[trial] = record._replace(status=status)
            history.kept.append(record.evaluations[-1])
            history.weights[trial, record.step] = state.variables
        selector = Selector(self._manifest, history.records)
        history.kept = selector.worth_keeping(history.kept, selector.rules[:1])
        history.weights = {kept.key: history.weights[kept.key] for kept in history.kept}
        with hosts.all_or_none():
            for watcher in self._watchers if hosts.is_first() else ():
                watcher(history, trial, state if findings else None)

    def _extended(
        self,
        record: Record,
        trial: int,
        state: TrainState,
        values: dict[str, float],
        probabilities: np.ndarray | None,
    ) -> Record:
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

    def _record(self, trial: int) -> Record:
        return self._history.records.get(trial, Record())


def stacks_trials(manifest: Manifest) -> bool:
    """Whether `vmap` is the faster way; docs/performance.md has the measurements."""
    on_cpu = jax.default_backend() == "cpu"
    return not (on_cpu or manifest.trials[0].architecture.trains_backbone())
