"""The one host loop: it trains the trials, and tells its watchers of each evaluation."""

import contextlib
import queue
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from jaxts.config.manifest import Manifest
from jaxts.data.arrays import size_in_bytes
from jaxts.runner.guiding import scout_augmentation
from jaxts.runner.history import Findings, History, Recorder, Watcher
from jaxts.runner.intervals import Intervals, is_finite
from jaxts.runner.keeping import BYTES_IN_MEMORY
from jaxts.runner.prepared import Prepared
from jaxts.runner.threads import made_ahead, threads
from jaxts.runtime import platform
from jaxts.selection.records import BASELINE

_MOST_STACKED = 8
_COMPILED_AHEAD = 5  # groups of trials: those of the default pool


class Loop:
    """With `scores_apart`, a run's score has a program of its own, as a search's always has."""

    def __init__(
        self,
        prepared: Prepared,
        history: History,
        watchers: Sequence[Watcher] = (),
        *,
        scores_apart: bool = False,
    ) -> None:
        self._prepared, self._manifest, self._history = prepared, prepared.manifest, history
        self._record, self._recorder = history.record, Recorder(self._manifest, history, watchers)
        self._intervals = Intervals(prepared, history, scores_apart=scores_apart)

    def run(self) -> None:
        """Train the trials that have not ended.

        A run splits each batch over all devices. A search gives each device trials of its own.
        """
        manifest = self._manifest
        devices = jax.local_devices() if manifest.is_search else jax.devices()
        if manifest.averages:  # once, and not in each thread
            _ = self._prepared.teaching.mix, self._prepared.teaching.teacher
        first = [] if self._record(BASELINE).has_ended else [[BASELINE]]  # the guards rest on it
        groups = self.groups(self._history.running(range(BASELINE + 1, len(manifest.trials))))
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
        thread = threads(1)  # a failure there is met again on this thread
        if manifest.settings["stream"] == "never" and (manifest.averages or self._awaits_a_scout()):
            for trials in groups[:_COMPILED_AHEAD]:
                thread.submit(self._intervals.rehearse, trials, devices)
        try:
            yield
        finally:  # a failure or Ctrl-C reaches the caller without waiting for the compiler
            thread.shutdown(wait=False, cancel_futures=True)
        thread.shutdown()

    def _awaits_a_scout(self) -> bool:
        """In a new run, with data so small that the scout's copy of it is no burden."""
        manifest = self._manifest
        is_new_run = not (manifest.is_search or self._record(BASELINE).step)
        is_alone = jax.process_count() == 1
        if not (is_new_run and is_alone and self._intervals.guiding.scouts(BASELINE)):
            return False
        return sum(map(size_in_bytes, self._prepared.data(True)[:3])) <= BYTES_IN_MEMORY

    def groups(self, trials: Sequence[int]) -> list[list[int]]:
        """Lists of trials to train side by side, in an order that keeps each program in use."""
        alike: dict[Any, list[int]] = {}
        for trial in trials:
            recipe = self._manifest.recipe(trial)
            program = jax.tree.structure(recipe), recipe.plan.seed, self._record(trial).step
            alike.setdefault((program, scout_augmentation(self._manifest, trial)), []).append(trial)
        size = _MOST_STACKED if stacks_trials(self._manifest) else 1
        return [same[i : i + size] for same in alike.values() for i in range(0, len(same), size)]

    def _train(self, trials: list[int], devices: Sequence[jax.Device]) -> None:
        """This thread fetches and records each state, while another may train on from it."""
        intervals = self._intervals.of(trials, devices)
        if self._trains_ahead(trials[0], devices):
            intervals = made_ahead(intervals)
        with contextlib.closing(intervals):
            for steps, seconds, measured in intervals:
                for trial, findings in measured.items():
                    if not self._record(trial).has_ended:
                        self._recorder.note(trial, steps, seconds, _fetched(findings))
                if self._recorder.halted or not self._history.running(trials):
                    return

    def _trains_ahead(self, trial: int, devices: Sequence[jax.Device]) -> bool:
        manifest, own = self._manifest, self._manifest.trials[trial]
        if len(devices) > 1:  # other work between their collectives could deadlock them
            return False
        if manifest.runs_own_code(trial) and own.plan.steps % own.plan.eval_every:
            return False  # the shorter last interval would trace a user's code on another thread
        may_stop = own.plan.early_stop or (manifest.prune and trial != BASELINE)
        return platform.current().trains_ahead or not may_stop  # a CPU wastes no step


def _fetched(findings: Findings | None) -> Findings | None:
    """The findings with their state on the host. None if training has diverged."""
    if findings is None or not is_finite(state := jax.device_get(findings.state)):
        return None
    return findings._replace(state=state)


def stacks_trials(manifest: Manifest) -> bool:
    """Whether `vmap` is the faster way; docs/performance.md has the measurements."""
    return platform.current().stacks_work and not manifest.trials[0].architecture.trains_backbone()
