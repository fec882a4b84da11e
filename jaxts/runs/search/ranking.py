"""Guards and rankings. They are functions of the records, and never read oracle accuracy."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from jaxts.errors import InputError
from jaxts.runs.search.records import Checkpoint, Records, Search
from jaxts.validators import VALIDATORS

DEFAULT_RULE = "combined"
RULES = {DEFAULT_RULE: "Score + ClassAMI"} | {name: v.title for name, v in VALIDATORS.items()}
"""The title of each rule. The default adds ClassAMI to the Transfer Score, because mere
confidence raises the score, but does not make the classes match the clusters."""
BASELINE = 0  # the source-only trial
_SOURCE_LOSS = 0.1  # of accuracy, beyond the sampling error
_VANISHED = 0.1  # of the rows that source-only gives the class
_ENOUGH_ROWS = 10
_MANY_VANISHED = 0.3  # of all rows
_PATIENCE = 3


def require_rule(rule: str) -> None:
    if rule not in RULES:
        raise InputError(f"there is no rule {rule!r}; choose from {', '.join(RULES)}")


def merit(checkpoint: Checkpoint, rule: str) -> float:
    """Higher is better; −∞ if the value is not finite."""
    if rule == DEFAULT_RULE:
        return merit(checkpoint, "transfer_score") + merit(checkpoint, "class_ami")
    value = checkpoint.values[rule]
    if not math.isfinite(value):
        return -math.inf
    return value if VALIDATORS[rule].higher_is_better else -value


def best(checkpoints: Iterable[Checkpoint], rule: str) -> Checkpoint | None:
    """Of a tie, the earlier trial and step."""
    usable = [checkpoint for checkpoint in checkpoints if merit(checkpoint, rule) > -math.inf]
    return min(usable, key=lambda c: (-merit(c, rule), c.key), default=None)


class Guards:
    """Rejects collapsed checkpoints, by comparing them with the source-only model."""

    def __init__(self, search: Search, source_only: Sequence[Checkpoint]) -> None:
        self.baseline = best(source_only, DEFAULT_RULE)
        self._source_only, self._search = source_only, search

    def objection(self, checkpoint: Checkpoint) -> str | None:
        if not math.isfinite(merit(checkpoint, DEFAULT_RULE)):
            return "its score is not finite"
        if not checkpoint.ramped:
            return "its ramps were not over"
        if checkpoint.trial == BASELINE or self.baseline is None:
            return None
        had, has = (c.values["source_accuracy"] for c in (self.baseline, checkpoint))
        error = math.sqrt(had * (1 - had) / self._search.held_out_rows)
        if has < had - _SOURCE_LOSS - 2 * error:
            return f"source accuracy fell from {had:.0%} to {has:.0%}"
        classes = self._search.base.classes
        before, after = (class_counts(c, len(classes)) for c in (self.baseline, checkpoint))
        # Source-only may heap a shifted target on one class, which then rightly shrinks.
        expected = np.minimum(before, len(checkpoint.predicted) / len(classes))
        vanished = after <= _VANISHED * expected
        # Small classes vanish by chance, so they count only when they add up.
        sizeable = (vanished & (expected >= _ENOUGH_ROWS)).any()
        if sizeable or expected[vanished].sum() > _MANY_VANISHED * len(checkpoint.predicted):
            return f"class {classes[np.argmax(expected * vanished)]!r} has vanished"
        return None

    def passing(self, checkpoints: Iterable[Checkpoint]) -> list[Checkpoint]:
        return [checkpoint for checkpoint in checkpoints if self.objection(checkpoint) is None]

    def is_hopeless(self, so_far: Sequence[Checkpoint], steps: int) -> bool:
        """Half done, and three times in a row rejected or behind source-only at that stage."""
        recent = so_far[-_PATIENCE:]
        if len(recent) < _PATIENCE or not recent[0].ramped or 2 * recent[-1].step < steps:
            return False

        def behind(checkpoint: Checkpoint) -> bool:
            rival = best((c for c in self._source_only if c.step <= checkpoint.step), DEFAULT_RULE)
            return rival is not None and merit(checkpoint, DEFAULT_RULE) < merit(
                rival, DEFAULT_RULE
            )

        return all(self.objection(checkpoint) or behind(checkpoint) for checkpoint in recent)


def class_counts(checkpoint: Checkpoint, classes: int) -> np.ndarray:
    return np.bincount(checkpoint.predicted, minlength=classes)


def completed(records: Records) -> list[Checkpoint]:
    """All checkpoints, with a value for every rule. EnsV takes the whole pool to compute."""
    consensus = np.argmax(sum(records[trial].probabilities for trial in sorted(records)), axis=1)

    def complete(c: Checkpoint) -> Checkpoint:
        ensv = float(np.mean(c.predicted == consensus))
        return c._replace(values={DEFAULT_RULE: merit(c, DEFAULT_RULE), **c.values, "ensv": ensv})

    return [complete(c) for trial in sorted(records) for c in records[trial].checkpoints]


def finalists(passing: Sequence[Checkpoint], rule: str) -> list[Checkpoint]:
    """The best checkpoint of each trial, best first.

    EnsV is not known while a trial trains, so it ranks those that the default rule kept.
    """
    if rule == "ensv":
        return sorted(finalists(passing, DEFAULT_RULE), key=lambda c: -merit(c, rule))
    by_trial = itertools.groupby(sorted(passing, key=lambda c: c.key), lambda c: c.trial)
    found = (best(checkpoints, rule) for _, checkpoints in by_trial)
    return sorted((c for c in found if c is not None), key=lambda c: -merit(c, rule))


def worth_keeping(guards: Guards, checkpoints: Sequence[Checkpoint]) -> set[tuple[int, int]]:
    """The checkpoints that some rule may choose, whatever trials are still to come."""
    passing = guards.passing(checkpoints)
    leaders = [guards.baseline, *(best(passing, rule) for rule in RULES if rule != "ensv")]
    return {c.key for c in (*leaders, *finalists(passing, DEFAULT_RULE)) if c is not None}
