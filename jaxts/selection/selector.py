"""All that is decided from records: when a trial ends, which weights stay, and the choice."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.errors import DivergedError, InputError
from jaxts.selection.averaging import deliver, unadapted
from jaxts.selection.guards import Guards
from jaxts.selection.records import (
    BASELINE,
    Evaluation,
    Key,
    Record,
    Records,
    Status,
    all_evaluations,
)
from jaxts.selection.rules import AVERAGE, COMBINED, RULES, best, best_of_each_trial, merit
from jaxts.selection.saturation import WINDOW, settled_window
from jaxts.selection.verdict import KEEP_SOURCE_ONLY, judge


class Decision(NamedTuple):
    rule: str
    verdict: str | None  # a run has none: it has nothing to compare with
    reasons: list[str]
    members: list[Evaluation]  # the models to deliver, averaged if they are several
    ranking: list[Evaluation]  # the best of each trial that passed the guards
    rejections: dict[int, str]  # why each other trial has none

    @property
    def chosen(self) -> Evaluation:
        return self.members[0]


class Selector:
    """Judges the records as they stand. `rules` are those that they allow, the default first."""

    def __init__(self, manifest: Manifest, records: Records) -> None:
        self._manifest, self._records = manifest, records
        self._first = records.get(BASELINE, Record()).evaluations
        self.guards = Guards(manifest, self._first if manifest.is_search else ())
        self.rules = (
            [AVERAGE] * manifest.averages + [*RULES] if manifest.is_search else [self.guards.rule]
        )

    def status(self, trial: int) -> Status:
        """After its latest evaluation."""
        record = self._records[trial]
        if record.step == self._manifest.trials[trial].plan.steps:
            return "finished"
        may_prune = self._manifest.prune and trial != BASELINE
        hopeless = may_prune and self.guards.is_hopeless(record.evaluations)
        return "stopped" if hopeless or self._settled else "running"

    def leaders(self, evaluations: Iterable[Evaluation], rule: str) -> list[Evaluation]:
        """Those of `evaluations` that `rule` may choose if no better one comes."""
        passing = self.guards.passing(evaluations)
        if rule in ("ensv", AVERAGE):  # they are known only at the end
            return best_of_each_trial(passing, COMBINED if rule == "ensv" else rule)
        unripe = None if self._manifest.is_search else self._first[-1]
        leader = best(self._settled or passing, rule) or unripe
        return [evaluation for evaluation in (self.guards.baseline, leader) if evaluation]

    def worth_keeping(
        self, evaluations: Sequence[Evaluation], rules: Iterable[str]
    ) -> list[Evaluation]:
        """Those of `evaluations` whose weights `rules` may yet choose, or training goes on from.

        It is enough to give it those that it kept before, and the new one.
        """
        if not evaluations:
            return []
        keys = {leader.key for rule in rules for leader in self.leaders(evaluations, rule)}
        for trial, record in self._records.items():
            if not (record.has_ended and self._manifest.is_search):
                keys.add((trial, record.step))
            if self._stops_early and not record.has_ended:
                keys.update(e.key for e in self.guards.passing(record.evaluations[1 - WINDOW :]))
        return [evaluation for evaluation in evaluations if evaluation.key in keys]

    def decide(self, rule: str | None = None) -> Decision:
        """Among a run's evaluations, which must not be none, or a search's trials that ended."""
        rule = rule or self.rules[0]
        if rule not in self.rules:
            kind, allowed = self._manifest.kind, ", ".join(self.rules)
            raise InputError(f"there is no rule {rule!r} for a {kind}; choose from {allowed}")
        if not self._manifest.is_search:
            (chosen,) = self.leaders(self._first, rule)
            return Decision(rule, None, [self._why(chosen)], [chosen], [chosen], {})

        ranking, baseline = best_of_each_trial(self.passing, rule), self.baseline
        if not ranking:
            raise DivergedError("every trial diverged; try a lower learning-rate")
        ranked = {evaluation.trial for evaluation in ranking}
        rejections = {
            trial: "it diverged"
            if record.status == "diverged"
            else self.guards.objection(record.evaluations[-1]) or f"it has no {RULES.get(rule)}"
            for trial, record in self.ended.items()
            if trial not in ranked
        }
        if rule == AVERAGE:
            return Decision(rule, *deliver(self._manifest, ranking), ranking, rejections)
        verdict, reasons = judge(self._manifest, ranking, baseline, rule)
        chosen = ranking[0]
        if verdict == KEEP_SOURCE_ONLY and self._manifest.trials[chosen.trial].sees_target:
            chosen = baseline or chosen
        return Decision(rule, verdict, reasons, [chosen], ranking, rejections)

    def choices(self) -> set[Key]:
        """The checkpoint that each rule chooses in the end, source-only's and the `reference`."""
        chosen = [member for rule in self.rules for member in self.decide(rule).members]
        return {e.key for e in (*chosen, self.guards.baseline, self.reference) if e}

    @property
    def reference(self) -> Evaluation | None:
        """A search's best model that did not adapt."""
        if not self._manifest.averages:
            return self.baseline if self._manifest.is_search else None
        return unadapted(self._manifest, best_of_each_trial(self.passing, AVERAGE))

    @functools.cached_property
    def ended(self) -> Records:
        return {t: record for t, record in sorted(self._records.items()) if record.has_ended}

    @functools.cached_property
    def pool(self) -> list[Evaluation]:
        """The evaluations of a search's trials that have ended, with a value for every rule."""
        sums = [r.probabilities for r in self.ended.values() if r.probabilities is not None]
        consensus = np.argmax(sum(sums), axis=1) if sums else -1

        def complete(e: Evaluation) -> Evaluation:
            ensv = float(np.mean(e.predicted == consensus))
            return e._replace(values={COMBINED: merit(e, COMBINED), **e.values, "ensv": ensv})

        return [complete(evaluation) for evaluation in all_evaluations(self.ended)]

    @functools.cached_property
    def passing(self) -> list[Evaluation]:
        return self.guards.passing(self.pool)

    @functools.cached_property
    def baseline(self) -> Evaluation | None:
        """Source-only's best in the pool; None if that diverged."""
        key = self.guards.baseline and self.guards.baseline.key
        return next((evaluation for evaluation in self.pool if evaluation.key == key), None)

    @property
    def _stops_early(self) -> bool:
        return self._manifest.trials[BASELINE].plan.early_stop

    @functools.cached_property
    def _settled(self) -> Sequence[Evaluation]:
        """The window at which early stopping has ended a run, and so its last evaluations."""
        latest = self._first[-WINDOW:] if self._stops_early else ()
        return settled_window(self.guards.passing(latest))

    def _why(self, chosen: Evaluation) -> str:
        if self.guards.objection(chosen):
            return "It is the latest. It is too early in training to choose."
        among = "first three evaluations that had settled"
        return (
            f"Of the {among if self._settled else 'checkpoints late enough to be chosen'}, "
            f"it has the highest Transfer Score, {chosen.values['transfer_score']:.3f}."
        )
