"""What the records say, in plain words."""

from typing import NamedTuple

import numpy as np

from jaxts.errors import DivergedError
from jaxts.methods import METHODS
from jaxts.runs.search.ranking import (
    BASELINE,
    RULES,
    Guards,
    class_counts,
    completed,
    finalists,
    merit,
)
from jaxts.runs.search.records import Checkpoint, Records, Search
from jaxts.runs.search.space import trial_title

USE_ADAPTED = "use the adapted model"
KEEP_SOURCE_ONLY = "keep the source-only model"
CANNOT_TELL = "cannot tell"

# The validators that rank well on their own. They vote on the winner against source-only.
JURY = ("transfer_score", "bnm", "class_ami")
_FAR_SHIFT = 0.15  # of the target, gained or lost by one class
_DOMINANT = 0.2  # above an even share
_DOMINANT_LOSS = 0.05  # evening classes out starts with such a class, so less is far for it
_WELL_CLUSTERED = 0.6  # ClassAMI
_NEARLY_AS_SURE = 0.8


class Decision(NamedTuple):
    verdict: str
    reasons: list[str]
    chosen: Checkpoint  # the model that the folder holds
    baseline: Checkpoint | None  # source-only's; None if that diverged
    ranking: list[Checkpoint]  # the best of each trial that passed the guards
    rejections: dict[int, str]  # why each other trial has none
    checkpoints: list[Checkpoint]  # all of them


def decide(search: Search, records: Records, rule: str) -> Decision:
    checkpoints = completed(records)
    guards = Guards(search, [c for c in checkpoints if c.trial == BASELINE])
    ranking = finalists(guards.passing(checkpoints), rule)
    if not ranking:
        raise DivergedError("every trial diverged; try a lower learning-rate")
    ranked = {checkpoint.trial for checkpoint in ranking}
    rejections = {
        trial: "it diverged"
        if record.status == "diverged" or not record.checkpoints
        else guards.objection(record.checkpoints[-1]) or f"it has no {RULES[rule]}"
        for trial, record in sorted(records.items())
        if trial not in ranked
    }
    verdict, reasons = _judge(search, ranking, guards.baseline, rule)
    chosen = ranking[0]
    if verdict == KEEP_SOURCE_ONLY:
        chosen = guards.baseline if guards.baseline and _adapts(search, chosen) else chosen
    return Decision(verdict, reasons, chosen, guards.baseline, ranking, rejections, checkpoints)


def choices(search: Search, records: Records) -> list[Checkpoint]:
    """Source-only's checkpoint, and the one that each rule chooses."""
    decisions = [decide(search, records, rule) for rule in RULES]
    return [c for decision in decisions for c in (decision.baseline, decision.chosen) if c]


def _judge(
    search: Search, ranking: list[Checkpoint], baseline: Checkpoint | None, rule: str
) -> tuple[str, list[str]]:
    winner, title = ranking[0], RULES[rule]
    if not _adapts(search, winner):
        if not any(_adapts(search, checkpoint) for checkpoint in ranking):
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
    classes = search.base.classes
    before, after = (class_counts(c, len(classes)) / len(c.predicted) for c in (baseline, winner))
    shift, largest = np.abs(after - before).max(), int(before.argmax())
    evened = (
        before[largest] > 1 / len(classes) + _DOMINANT
        and before[largest] - after[largest] > _DOMINANT_LOSS
    )
    if evened or shift > _FAR_SHIFT:
        moved = largest if evened else int(np.abs(after - before).argmax())
        change = f"class {classes[moved]!r} from {before[moved]:.0%} to {after[moved]:.0%}"
        if evened and _splits_a_sure_class(winner, baseline, moved):
            return KEEP_SOURCE_ONLY, [
                lead,
                f"But it takes {change} of the target, and source-only, whose classes match the "
                "target's clusters, is sure of those rows. The target seems to be mostly that "
                "class, and adaptation, which evens classes out, then does harm.",
            ]
        doubts.append(
            f"It has moved the class balance far from source-only's: {change} of the target. "
            "Trust the model whose balance you find more likely."
        )
    if doubts:
        return CANNOT_TELL, [lead, *doubts]
    ahead = [name for name in JURY if merit(winner, name) > merit(baseline, name)]
    if not ahead:
        return CANNOT_TELL, [lead, f"{_titles(list(JURY))} see no difference between the two."]
    return USE_ADAPTED, [
        lead,
        f"It beats source-only by {_titles(ahead)}.",
        f"No class's share of the target moves by more than {100 * shift:.0f} points.",
    ]


def _adapts(search: Search, checkpoint: Checkpoint) -> bool:
    return METHODS[search.trials[checkpoint.trial]["method"]].sees_target


def _splits_a_sure_class(winner: Checkpoint, baseline: Checkpoint, shrunk: int) -> bool:
    """Source-only also heaps rows on one class when it is lost, but its clusters then show it."""
    inside = baseline.predicted == shrunk
    taken = baseline.confidence[inside & (winner.predicted != shrunk)]
    return bool(
        baseline.values["class_ami"] >= _WELL_CLUSTERED
        and taken.mean(dtype=float) >= _NEARLY_AS_SURE * baseline.confidence.mean(dtype=float)
    )


def _titles(rules: list[str]) -> str:
    *first, last = (RULES[rule] for rule in rules)
    return f"{', '.join(first)} and {last}" if first else last
