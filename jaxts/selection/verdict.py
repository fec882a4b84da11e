"""Whether adapting helped, in plain words."""

import math

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.selection.guards import class_counts
from jaxts.selection.records import Evaluation
from jaxts.selection.rules import RULES, VOTERS, merit

USE_ADAPTED = "use the adapted model"
KEEP_SOURCE_ONLY = "keep the source-only model"
CANNOT_TELL = "cannot tell"

_FAR_SHIFT = 0.15  # of the target, gained or lost by one class
_DOMINANT = 0.2  # above an even share
_DOMINANT_LOSS = 0.05  # evening classes out starts with such a class, so less is far for it
_WELL_CLUSTERED = 0.6  # ClassAMI
_NEARLY_AS_SURE = 0.8


def judge(
    manifest: Manifest, ranking: list[Evaluation], baseline: Evaluation | None, rule: str
) -> tuple[str, list[str]]:
    """The verdict on the top of a search's ranking, and its reasons."""
    winner, title, trials = ranking[0], RULES[rule], manifest.trials
    if not trials[winner.trial].sees_target:
        if not any(trials[evaluation.trial].sees_target for evaluation in ranking):
            return KEEP_SOURCE_ONLY, ["No adapted checkpoint passed the guards."]
        name = trial_title(trials[winner.trial].entry)
        return KEEP_SOURCE_ONLY, [f"No adapted model beats {name} by {title}."]
    if baseline is None:
        return CANNOT_TELL, ["Source-only diverged, so there is nothing to compare with."]

    lead = (
        f"{trial_title(trials[winner.trial].entry)} ranks first by {title}: "
        f"{winner.values[rule]:.3f}, against {baseline.values[rule]:.3f} for source-only."
    )
    doubts = unlearnt(manifest, winner)
    voters = voters_of(manifest)
    if against := [name for name in voters if merit(winner, name) < merit(baseline, name)]:
        doubts.append(f"The validators disagree: source-only is ahead by {_titles(against)}.")
    classes = manifest.schema.classes
    before, after = (class_counts(c, len(classes)) / len(c.predicted) for c in (baseline, winner))
    shift, largest = np.abs(after - before).max(), int(before.argmax())
    evened = (
        before[largest] > 1 / len(classes) + _DOMINANT
        and before[largest] - after[largest] > _DOMINANT_LOSS
    )
    if evened or shift > _FAR_SHIFT:
        moved = largest if evened else int(np.abs(after - before).argmax())
        change = f"class {classes[moved]!r} from {before[moved]:.0%} to {after[moved]:.0%}"
        if evened and manifest.has_source_balance and _splits_a_sure_class(winner, baseline, moved):
            return KEEP_SOURCE_ONLY, [
                lead,
                f"But it takes {change} of the target, and source-only, whose classes match the "
                "target's clusters, is sure of those rows. Adaptation evens classes out, which "
                "does harm if that class really is so large.",
            ]
        doubts.append(
            f"It has moved the class balance far from source-only's: {change} of the target. "
            "Trust the model whose balance you find more likely."
        )
    if doubts:
        return CANNOT_TELL, [lead, *doubts]
    ahead = [name for name in voters if merit(winner, name) > merit(baseline, name)]
    if not ahead:
        return CANNOT_TELL, [lead, f"The two are level by {_titles(list(voters))}."]
    return USE_ADAPTED, [
        lead,
        f"It beats source-only by {_titles(ahead)}.",
        f"No class's share of the target moves by more than {100 * shift:.0f} points.",
    ]


def voters_of(manifest: Manifest) -> tuple[str, ...]:
    """All but ClassAMI want even shares, so they have no say if the balance may differ."""
    return VOTERS if manifest.has_source_balance else ("class_ami",)


def unlearnt(manifest: Manifest, evaluation: Evaluation) -> list[str]:
    """A doubt, if the model does not clearly beat guessing on the source."""
    accuracy, chance = evaluation.values["source_accuracy"], 1 / len(manifest.schema.classes)
    if accuracy > chance + 2 * math.sqrt(chance * (1 - chance) / manifest.held_out_rows) + 0.01:
        return []
    return [
        f"Held-out source accuracy is {accuracy:.1%}, not clearly above a guess's {chance:.1%}."
    ]


def _splits_a_sure_class(winner: Evaluation, baseline: Evaluation, shrunk: int) -> bool:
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
