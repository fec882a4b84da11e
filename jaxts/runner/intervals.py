"""Training and evaluating trials, one interval of steps after another."""

import math
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxts.runner.evaluation import Evaluator
from jaxts.runner.guiding import Guiding
from jaxts.runner.history import Findings, History
from jaxts.runner.padding import training_width, widened_data
from jaxts.runner.prepared import Prepared
from jaxts.runner.stopwatch import Stopwatch
from jaxts.runner.trainer import Outcome, Trainer, fresh_state
from jaxts.selection.guards import vanished_share
from jaxts.selection.records import BASELINE
from jaxts.selection.rules import surprise
from jaxts.training.balance import Guide
from jaxts.training.loop import TrainingData
from jaxts.training.step import TrainState


class Interval(NamedTuple):
    """The steps up to an evaluation, of trials that train side by side."""

    steps: int
    seconds: dict[str, float]  # each trial's share
    findings: dict[int, Findings | None]  # whose states are still on the device


class Intervals:
    """The loop's work on the devices. It reads the history, and leaves the writing to `Loop`."""

    def __init__(self, prepared: Prepared, history: History, *, scores_apart: bool = False) -> None:
        self._prepared, self._manifest, self._history = prepared, prepared.manifest, history
        self._placed: dict[Any, TrainingData] = {}
        self.guiding, self._evaluator = Guiding(prepared), Evaluator(prepared)
        self._scored = not (scores_apart or prepared.manifest.is_search)

    def of(
        self, trials: list[int], devices: Sequence[jax.Device]
    ) -> Generator[Interval, None, None]:
        """Train and evaluate up to the last step."""
        stopwatch, first = Stopwatch(), self._manifest.trials[trials[0]]
        step, trainer = self._history.record(trials[0]).step, None
        if not first.is_solved:
            guide = self.guiding.guide(trials[0], devices)
            trainer = self._trainer(trials, devices, self._history.cut_short, guide)
        # A search that began without them, in format 1, must rank all its checkpoints alike.
        expects = all("surprise" in e.values for e in self._history.record(BASELINE).evaluations)
        expected = self.guiding.expected_shares(trials[0], devices) if expects else None
        stopwatch.lap("preparing")
        while step < first.plan.steps and (running := self._history.running(trials)):
            count = min(first.plan.eval_every, first.plan.steps - step)
            step += count
            if trainer:
                outcomes = trainer.advance(count, scored=self._scored)
                stopwatch.lap("training", scoring=trainer.seconds_scoring)
            else:
                outcomes, count, step = [*map(self._solution, trials)], 0, first.plan.steps
                stopwatch.lap("preparing")
            measured = {
                trial: self._measured(trial, outcome, expected)
                for trial, outcome in zip(trials, outcomes, strict=True)
                if trial in running
            }
            stopwatch.lap("scoring")
            yield Interval(count, stopwatch.take(len(running)), measured)
            stopwatch.lap("saving")  # as far as training had to wait for it

    def rehearse(self, trials: list[int], devices: Sequence[jax.Device]) -> None:
        """Compile the programs that these trials will need."""
        if (first := self._manifest.trials[trials[0]]).is_solved:
            self._measured(trials[0], self._solution(trials[0]), None)
        elif not self._manifest.runs_own_code(trials[0]):  # which may not bear two threads
            count = min(first.plan.eval_every, first.plan.steps)
            self.likely_trainer(trials, devices).compile(count, scored=self._scored)

    def likely_trainer(self, trials: list[int], devices: Sequence[jax.Device]) -> Trainer:
        """A trainer whose program is the real one, unless a scout fails. It waits for no scout."""
        return self._trainer(trials, devices, {}, self.guiding.likely_guide(trials[0]))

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
        data = prepared.data(first.sees_target)
        # A user's method would see the added columns.
        width = None if first.code else training_width(network, first.plan, data)
        place = first.sees_target, width, *devices
        data = self._placed.get(place) or (widened_data(data, width) if width else data)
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
        """What the evaluator measures, with the losses. None if these show divergence."""
        state, losses, score = outcome
        if not is_finite(losses):
            return None
        values, probabilities = self._evaluator.measure(trial, state.variables, score)
        if not (self._manifest.is_search or math.isfinite(values["transfer_score"])):
            return None
        if expected is not None and probabilities is not None:
            values["surprise"] = surprise(probabilities.mean(axis=0), expected)
            values["vanished"] = vanished_share(probabilities.argmax(axis=1), expected)
        of_losses = {f"loss_{name}": float(value) for name, value in losses.items()}
        return Findings(state, of_losses | values, probabilities)


def is_finite(tree: Any) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))
