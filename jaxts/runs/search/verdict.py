"""What the records say, in plain words."""

from typing import NamedTuple

import numpy as np

from jaxts.errors import DivergedError
from jaxts.runs.search.ranking import (
    BASELINE,
    Guards,
    class_counts,
    finalists,
    merit,
    with_ensv,
)
from jaxts.runs.search.records import Checkpoint, Records, Search
from jaxts.runs.search.space import trial_title
from jaxts.validators import VALIDATORS

USE_ADAPTED = "use the adapted model"
KEEP_SOURCE_ONLY = "keep the source-only model"
CANNOT_TELL = "cannot tell"

# The validators that rank well on their own. They vote on the winner against source-only.
JURY = ("transfer_score", "bnm", "class_ami")
_FAR_SHIFT = 0.15


class Decision(NamedTuple):
    verdict: str
    reasons: list[str]
    chosen: Checkpoint  # the model that the folder holds
    baseline: Checkpoint | None  # source-only's; None if that diverged
    ranking: list[Checkpoint]  # the best of each trial that passed the guards
    rejections: dict[int, str]  # why each other trial has none
    checkpoints: list[Checkpoint]  # all of them


def decide(search: Search, records: Records, rule: str) -> Decision:
    checkpoints = with_ensv(records)
    guards = Guards(search, [c for c in checkpoints if c.trial == BASELINE])
    ranking = finalists(guards.passing(checkpoints), rule)
    if not ranking:
        raise DivergedError("every trial diverged; try a lower learning-rate")
    ranked = {checkpoint.trial for checkpoint in ranking}
    rejections = {
        trial: "it diverged"
        if record.status == "diverged" or not record.checkpoints
        else guards.objection(record.checkpoints[-1]) or f"it has no {VALIDATORS[rule].title}"
        for trial, record in sorted(records.items())
        if trial not in ranked
    }
    verdict, reasons = _judge(search, ranking, guards.baseline, rule)
    return Decision(verdict, reasons, ranking[0], guards.baseline, ranking, rejections, checkpoints)


def choices(search: Search, records: Records) -> list[Checkpoint]:
    """Source-only's checkpoint, and the one that each validator chooses."""
    decisions = [decide(search, records, rule) for rule in VALIDATORS]
    return [c for decision in decisions for c in (decision.baseline, decision.chosen) if c]


def _judge(
    search: Search, ranking: list[Checkpoint], baseline: Checkpoint | None, rule: str
) -> tuple[str, list[str]]:
    winner, title = ranking[0], VALIDATORS[rule].title
    if winner.trial == BASELINE:
        if len(ranking) == 1:
            return KEEP_SOURCE_ONLY, ["No adapted checkpoint passed the guards."]
        return KEEP_SOURCE_ONLY, [f"No adapted model beats source-only by {title}."]
    if baseline is None:
        return CANNOT_TELL, ["Source-only diverged, so there is nothing to compare with."]

    lead = (
        f"{trial_title(search.trials[winner.trial])} ranks first by {title}: "
        f"{winner.values[rule]:.3f}, against {baseline.values[rule]:.3f} for source-only."
    )
    doubts = []
    if against := [name for name in JURY if merit(winner, name) < merit(baseline, name)]:
        doubts.append(f"The validators disagree: source-only is ahead by {_titles(against)}.")
    shift, moved = balance_shift(winner, baseline, len(search.base.classes))
    before, after = (np.mean(c.predicted == moved) for c in (baseline, winner))
    if shift > _FAR_SHIFT:
        doubts.append(
            f"It has moved the class balance far from source-only's: class "
            f"{search.base.classes[moved]!r} goes from {before:.0%} to {after:.0%} of the target. "
            "Adaptation evens classes out, which is wrong if the target is mostly that class."
        )
    if doubts:
        return CANNOT_TELL, [lead, *doubts]
    return USE_ADAPTED, [
        lead,
        f"{_titles(list(JURY))} all prefer it to source-only.",
        f"No class loses more than {shift:.0%} of the target against source-only.",
    ]


def balance_shift(winner: Checkpoint, baseline: Checkpoint, classes: int) -> tuple[float, int]:
    """The largest share of the target that one class loses, and that class."""
    lost = (class_counts(baseline, classes) - class_counts(winner, classes)) / len(winner.predicted)
    return float(lost.max()), int(lost.argmax())


def _titles(rules: list[str]) -> str:
    *first, last = (VALIDATORS[rule].title for rule in rules)
    return f"{', '.join(first)} and {last}" if first else last
