"""The one host loop: it trains the trials, and tells its watchers of each evaluation."""

import contextlib
import math
import queue
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.data.arrays import size_in_bytes
from jaxts.runner.evaluation import measure
from jaxts.runner.guiding import Guiding, scout_augmentation
from jaxts.runner.history import Findings, History, Recorder, Watcher
from jaxts.runner.keeping import BYTES_IN_MEMORY
from jaxts.runner.prepared import Prepared
from jaxts.runner.stopwatch import Stopwatch
from jaxts.runner.threads import threads
from jaxts.runner.trainer import Outcome, Trainer, fresh_state
from jaxts.runtime import platform
from jaxts.selection.guards import vanished_share
from jaxts.selection.records import BASELINE
from jaxts.selection.rules import surprise
from jaxts.training.balance import Guide
from jaxts.training.loop import TrainingData
from jaxts.training.step import TrainState

_MOST_STACKED = 8
_COMPILED_AHEAD = 5  # groups of trials: those of the default pool


class Loop:
    def __init__(
        self, prepared: Prepared, history: History, watchers: Sequence[Watcher] = ()
    ) -> None:
        self._prepared, self._manifest, self._record = prepared, prepared.manifest, history.record
        self._cut_short = history.cut_short
        self._recorder = Recorder(prepared.manifest, history, watchers)
        self._placed: dict[Any, TrainingData] = {}
        self._guiding = Guiding(prepared)

    def run(self) -> None:
        """Train the trials that have not ended.

        A run splits each batch over all devices. A search gives each device trials of its own.
        """
        manifest = self._manifest
        devices = jax.local_devices() if manifest.is_search else jax.devices()
        if manifest.averages:  # once, and not in each thread
            _ = self._prepared.teaching.mix, self._prepared.teaching.teacher
        first = [] if self._record(BASELINE).has_ended else [[BASELINE]]  # the guards rest on it
        others = range(BASELINE + 1, len(manifest.trials))
        groups = self._groups([trial for trial in others if not self._record(trial).has_ended])
        if manifest.is_search and len(devices) > 1:
            for trials in first:
                self._train(trials, devices[:1])
            self._share_out(groups, devices)
            return
        with self._compiling_ahead(groups if manifest.is_search else first, devices):
            for trials in first + groups:  # on this thread, where Ctrl-C arrives
                self._train(trials, devices)

    def _share_out(self, groups: list[list[int]], devices: Sequence[jax.Device]) -> None:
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

        with threads(len(devices)) as pool:
            try:
                list(pool.map(on_an_idle_device, groups))
            finally:
                self._recorder.halted = True

    @contextlib.contextmanager
    def _compiling_ahead(
        self, groups: list[list[int]], devices: Sequence[jax.Device]
    ) -> Iterator[None]:
        """Feature rows and a scout train in less time than compiling takes, with cores to spare."""
        manifest = self._manifest

        def rehearse(trials: list[int]) -> None:
            if (first := manifest.trials[trials[0]]).is_solved:
                self._measured(trials[0], self._solution(trials[0]), None)
            elif not (first.code or manifest.own_encoder):  # a user's code may not bear two threads
                trainer = self._trainer(trials, devices, {}, self._guiding.likely_guide(trials[0]))
                count = min(first.plan.eval_every, first.plan.steps)
                trainer.compile(count, scored=not manifest.is_search)

        thread = threads(1)  # a failure there is met again on this thread
        if manifest.settings["stream"] == "never" and (manifest.averages or self._awaits_a_scout()):
            for trials in groups[:_COMPILED_AHEAD]:
                thread.submit(rehearse, trials)
        try:
            yield
        finally:  # a failure or Ctrl-C does not wait for the compiler
            thread.shutdown(wait=False, cancel_futures=True)
        thread.shutdown()

    def _awaits_a_scout(self) -> bool:
        """In a new run, with data so small that the scout's copy of it is no burden."""
        manifest = self._manifest
        is_new_run = not (manifest.is_search or self._record(BASELINE).step)
        if not (is_new_run and self._guiding.scouts(BASELINE) and jax.process_count() == 1):
            return False
        return sum(map(size_in_bytes, self._prepared.data(True)[:3])) <= BYTES_IN_MEMORY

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
        trainer = None
        if not first.is_solved:
            guide = self._guiding.guide(trials[0], devices)
            trainer = self._trainer(trials, devices, self._cut_short, guide)
        # A search that began without them, in format 1, must rank all its checkpoints alike.
        expects = all("surprise" in e.values for e in self._record(BASELINE).evaluations)
        expected = self._guiding.expected_shares(trials[0], devices) if expects else None
        stopwatch.lap("preparing")
        while running := [trial for trial in trials if not self._record(trial).has_ended]:
            count = min(first.plan.eval_every, first.plan.steps - step)
            step += count
            if trainer:  # a search computes the score with the other validators, after the scan
                outcomes = trainer.advance(count, scored=not manifest.is_search)
                stopwatch.lap("training", scoring=trainer.seconds_scoring)
            else:
                outcomes, count = [*map(self._solution, trials)], 0
                stopwatch.lap("preparing")
            measured = {
                trial: self._measured(trial, outcome, expected)
                for trial, outcome in zip(trials, outcomes, strict=True)
                if trial in running
            }
            stopwatch.lap("scoring")
            seconds = stopwatch.take(len(running))
            for trial, findings in measured.items():
                self._recorder.note(trial, count, seconds, findings)
            if self._recorder.halted:
                return
            stopwatch.lap("saving")

    def _trainer(
        self,
        trials: list[int],
        devices: Sequence[jax.Device],
        cut_short: dict[int, TrainState],
        guide: Guide,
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
    ) -> Findings | None:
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
        of_losses = {f"loss_{name}": float(value) for name, value in losses.items()}
        return Findings(state, of_losses | values, probabilities)


def stacks_trials(manifest: Manifest) -> bool:
    """Whether `vmap` is the faster way; docs/performance.md has the measurements."""
    return platform.current().stacks_work and not manifest.trials[0].architecture.trains_backbone()
