"""Training the trials of a search, in groups that share a compilation."""

import dataclasses
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxts.models.parts import Variables
from jaxts.runs.search.examiner import Examiner
from jaxts.runs.search.folder import SearchFolder
from jaxts.runs.search.ranking import BASELINE, Guards, worth_keeping
from jaxts.runs.search.records import Checkpoint, Search, TrialRecord
from jaxts.runs.selection import after_ramps
from jaxts.training.devices import one_device
from jaxts.training.loop import train_steps
from jaxts.training.together import repeat_state, stack_recipes, train_together
from jaxts.training.trainer import Trainer

_MOST_TOGETHER = 8


def trains_together(search: Search) -> bool:
    """Whether `vmap` is the faster way; docs/performance.md has the measurements."""
    return jax.default_backend() != "cpu" and not search.base.config.architecture.trains_backbone()


def group(search: Search, trials: Sequence[int], together: bool) -> list[list[int]]:
    """Lists of trials to train side by side, in an order that keeps each compilation in use."""
    alike: dict[Any, list[int]] = {}
    for trial in trials:
        config = search.config(trial)
        program = config.plan, config.architecture, jax.tree.structure(config.recipe())
        alike.setdefault(program, []).append(trial)
    size = _MOST_TOGETHER if together else 1
    return [same[i : i + size] for same in alike.values() for i in range(0, len(same), size)]


@dataclasses.dataclass
class _Running:
    trial: int
    probabilities: np.ndarray
    checkpoints: list[Checkpoint] = dataclasses.field(default_factory=list)
    weights: dict[tuple[int, int], Variables] = dataclasses.field(default_factory=dict)
    status: str | None = None


class Pool:
    """Runs the trials that the folder lacks. `examiners` are keyed by `Method.sees_target`."""

    def __init__(
        self,
        folder: SearchFolder,
        search: Search,
        examiners: dict[bool, Examiner],
        report: Callable[[int, TrialRecord], None],
    ) -> None:
        self._folder, self._search, self._examiners = folder, search, examiners
        self._report, self._records, self._lock = report, folder.records(), threading.Lock()

    def run(self) -> None:
        devices = jax.local_devices()
        if BASELINE not in self._records:  # the guards of all others depend on it
            self._train([BASELINE], devices[0])
        waiting = [trial for trial in range(len(self._search.trials)) if trial not in self._records]
        groups = group(self._search, waiting, trains_together(self._search))
        if len(devices) == 1:  # on this thread, where Ctrl-C arrives
            for trials in groups:
                self._train(trials, devices[0])
            return
        idle: queue.SimpleQueue[jax.Device] = queue.SimpleQueue()
        for device in devices:
            idle.put(device)

        def on_an_idle_device(trials: list[int]) -> None:
            device = idle.get()
            try:
                self._train(trials, device)
            finally:
                idle.put(device)

        with ThreadPoolExecutor(len(devices)) as threads:
            list(threads.map(on_an_idle_device, groups))

    def _train(self, trials: list[int], device: jax.Device) -> None:
        started, together = time.monotonic(), len(trials) > 1
        manifest = self._search.manifest(trials[0])
        model, plan = manifest.model, manifest.config.plan
        setup = self._examiners[manifest.config.method.sees_target].setup
        recipes = [self._search.config(trial).recipe() for trial in trials]
        recipe = stack_recipes(recipes) if together else recipes[0]
        trainer = Trainer(model, plan, recipe, setup.data, one_device(device))
        state = trainer.initial_state(setup.pretrained)
        if together:
            state = trainer.place(repeat_state(jax.device_get(state), len(trials)))

        scored = min(manifest.target.rows, plan.score_rows), model.classes
        lanes = [_Running(trial, np.zeros(scored, np.float32)) for trial in trials]
        ends = [*range(0, plan.steps, plan.eval_every), plan.steps]
        for first, step in itertools.pairwise(ends):
            steps = train_together if together else train_steps
            state, losses = trainer.train(state, step - first, steps)
            # A copy: on CPU, a view would keep the next call from reusing the state's memory.
            on_host = jax.tree.map(np.array, (state.variables, losses))
            for index, lane in enumerate(lanes):
                if lane.status is None:
                    with jax.default_device(device):
                        self._examine(lane, step, *(_lane(on_host, index) if together else on_host))
            if all(lane.status for lane in lanes):
                break
        for lane in lanes:
            self._record(lane, (time.monotonic() - started) / len(lanes))

    def _examine(self, lane: _Running, step: int, variables: Variables, losses: Any) -> None:
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((variables, losses))):
            lane.status = "diverged"
            return
        manifest = self._search.manifest(lane.trial)
        config = manifest.config
        values, probabilities = self._examiners[config.method.sees_target].examine(
            manifest.model, variables
        )
        values |= {f"loss_{name}": float(value) for name, value in losses.items()}
        predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
        ramped = after_ramps(step, config)
        checkpoint = Checkpoint(lane.trial, step, values, predicted, confidence, ramped)
        lane.checkpoints.append(checkpoint)
        if ramped and math.isfinite(values["transfer_score"]):
            lane.probabilities += probabilities

        guards = self._guards(lane)
        kept = worth_keeping(guards, lane.checkpoints)
        lane.weights[checkpoint.key] = variables
        lane.weights = {key: weights for key, weights in lane.weights.items() if key in kept}
        may_stop = self._search.prune and lane.trial != BASELINE and step < config.plan.steps
        if may_stop and guards.is_hopeless(lane.checkpoints, config.plan.steps):
            lane.status = "stopped"

    def _guards(self, lane: _Running) -> Guards:
        baseline = lane if lane.trial == BASELINE else self._records[BASELINE]
        return Guards(self._search, baseline.checkpoints)

    def _record(self, lane: _Running, seconds: float) -> None:
        status = lane.status or "finished"
        record = TrialRecord(status, round(seconds, 3), lane.checkpoints, lane.probabilities)
        with self._lock:
            self._records[lane.trial] = record
            checkpoints = [c for done in self._records.values() for c in done.checkpoints]
            kept = worth_keeping(self._guards(lane), checkpoints)
            for key in kept & lane.weights.keys():
                self._folder.write_weights(key, lane.weights[key])
            self._folder.write_trial(lane.trial, record)
            self._folder.keep_only(kept)
            self._report(lane.trial, record)


def _lane(stacked: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index].copy(), stacked)
