"""Rejecting checkpoints that are unripe or, beside a search's source-only model, collapsed."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.selection.records import BASELINE, Evaluation
from jaxts.selection.rules import COMBINED, best, merit

_SOURCE_LOSS = 0.1  # of accuracy, beyond the sampling error
_VANISHED = 0.1  # of the rows that the class should have
_ENOUGH_ROWS, _SIZEABLE = 10, 0.05
_MANY_VANISHED = 0.3  # of all rows
_PATIENCE = 3


class Guards:
    """`rule` is the default one, and `baseline` source-only's best checkpoint by it."""

    def __init__(self, manifest: Manifest, source_only: Sequence[Evaluation] = ()) -> None:
        self._manifest, self._source_only = manifest, source_only
        self.rule = COMBINED if manifest.is_search else "transfer_score"
        self.baseline = best(source_only[-1:] if manifest.averages else source_only, self.rule)

    def objection(self, evaluation: Evaluation) -> str | None:
        if not math.isfinite(merit(evaluation, self.rule)):
            return "its score is not finite"
        if not self.is_ramped(evaluation):
            return "it came too early, or before its ramps were over"
        if evaluation.trial == BASELINE or self.baseline is None:
            return None
        lost_source = self._lost_source(self.baseline, evaluation)
        if self._manifest.has_source_balance:
            return lost_source or self._lost_class(self.baseline, evaluation)
        # The target may lack any class that source-only names, so the estimate judges.
        if (vanished := evaluation.values.get("vanished", 0)) > _MANY_VANISHED:
            return f"classes that seem to hold {vanished:.0%} of the target have vanished"
        return lost_source

    def passing(self, evaluations: Iterable[Evaluation]) -> list[Evaluation]:
        return [evaluation for evaluation in evaluations if self.objection(evaluation) is None]

    def is_ramped(self, evaluation: Evaluation) -> bool:
        return self._manifest.trials[evaluation.trial].is_ramped(evaluation.step)

    def is_hopeless(self, so_far: Sequence[Evaluation]) -> bool:
        """Half done, and three times in a row rejected or behind source-only at that stage."""
        recent, latest = so_far[-_PATIENCE:], so_far[-1]
        half_done = 2 * latest.step >= self._manifest.trials[latest.trial].plan.steps
        if len(recent) < _PATIENCE or not self.is_ramped(recent[0]) or not half_done:
            return False

        def behind(evaluation: Evaluation) -> bool:
            if self._manifest.averages:
                return False
            rival = best((e for e in self._source_only if e.step <= evaluation.step), self.rule)
            return rival is not None and merit(evaluation, self.rule) < merit(rival, self.rule)

        return all(self.objection(evaluation) or behind(evaluation) for evaluation in recent)

    def _lost_source(self, baseline: Evaluation, evaluation: Evaluation) -> str | None:
        matched = "matched_accuracy" in baseline.values
        accuracy = "matched_accuracy" if matched else "source_accuracy"
        had, has = (min(e.values[accuracy], 1) for e in (baseline, evaluation))  # they are rounded
        error = math.sqrt(had * (1 - had) / self._manifest.held_out_rows)
        if matched:  # one row of a rare class may weigh much, even where source-only has all right
            error = math.sqrt(
                max(had * (1 - had), has * (1 - has)) / baseline.values["matched_rows"]
            )
        if has >= had - _SOURCE_LOSS - 2 * error:
            return None
        weighed = ", with classes weighed as in training," * matched
        return f"source accuracy{weighed} fell from {had:.0%} to {has:.0%}"

    def _lost_class(self, baseline: Evaluation, evaluation: Evaluation) -> str | None:
        classes = self._manifest.schema.classes
        before, after = (class_counts(e, len(classes)) for e in (baseline, evaluation))
        # Source-only may heap a shifted target on one class, which then rightly shrinks.
        expected = np.minimum(before, (rows := len(evaluation.predicted)) / len(classes))
        vanished = after <= _VANISHED * expected
        # Small classes vanish by chance, so they count only when they add up.
        sizeable = (vanished & (expected >= max(_ENOUGH_ROWS, _SIZEABLE * rows))).any()
        if sizeable or expected[vanished].sum() > _MANY_VANISHED * rows:
            return f"class {classes[np.argmax(expected * vanished)]!r} has vanished"
        return None


def vanished_share(predicted: np.ndarray, expected: np.ndarray) -> float:
    """How much of the `expected` [K] shares lies in classes that are hardly ever `predicted`."""
    found = np.bincount(predicted, minlength=len(expected)) / len(predicted)
    return float(expected[found <= _VANISHED * np.minimum(expected, 1 / len(expected))].sum())


def class_counts(evaluation: Evaluation, classes: int) -> np.ndarray:
    return np.bincount(evaluation.predicted, minlength=classes)
