"""Delivering the average of a search's adapted models, and the verdict on it.

No validator ranks them: those that can tell models apart all reward an even split of the classes.
"""

import math
from collections.abc import Sequence

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.selection.records import Evaluation
from jaxts.selection.verdict import CANNOT_TELL, KEEP_SOURCE_ONLY, USE_ADAPTED, unlearnt

_MOST_MEMBERS = 8
_LEAST_ACCURACY = 0.5  # on the source, as a share of the best that did not adapt
_AGREED = 0.7  # of the members, on the rows that the average changes
_MOST_CHANGED = 0.5  # of the target


def deliver(
    manifest: Manifest, ranking: Sequence[Evaluation]
) -> tuple[str, list[str], list[Evaluation]]:
    """The verdict, its reasons, and the models to average, from each trial's last good one."""
    trials = manifest.trials
    reference = unadapted(manifest, ranking)
    # The guards compare with source-only, which may be as undertrained as the other networks.
    least = _LEAST_ACCURACY * reference.values["matched_accuracy"] if reference else 0
    trained = (e for e in ranking if e.values["matched_accuracy"] >= least)
    members = [e for e in trained if trials[e.trial].sees_target][:_MOST_MEMBERS]
    members.sort(key=lambda e: trials[e.trial].is_solved)  # a network leads: it has features
    if reference is None:
        return CANNOT_TELL, ["No model that did not adapt is left to compare with."], members
    name = trial_title(trials[reference.trial].entry)
    if not members:
        return KEEP_SOURCE_ONLY, ["No adapted checkpoint was fit to be averaged."], [reference]

    votes = np.zeros((len(reference.predicted), len(manifest.schema.classes)))
    for member in members:
        votes[np.arange(len(votes)), member.predicted] += member.confidence
    majority = votes.argmax(axis=1)
    changed = majority != reference.predicted
    if not changed.any():
        same = f"The adapted models' vote gives every scored target row the class that {name} does."
        return KEEP_SOURCE_ONLY, [same], [reference]

    agreed = np.mean([member.predicted[changed] == majority[changed] for member in members])
    who = f"The vote of {len(members)} adapted models" if members[1:] else "The one adapted model"
    reasons = [
        f"{who} differs on {changed.mean():.1%} of the target from {name}, "
        "the best that did not adapt."
    ]
    doubts = unlearnt(manifest, reference)
    if members[1:]:
        reasons.append(f"On those rows, {agreed:.0%} of their answers agree with the vote.")
    else:
        doubts.append("There is no other to confirm the changes.")
    if agreed < _AGREED:
        doubts.append("That is too little agreement to confirm the changes.")
    if changed.mean() > _MOST_CHANGED:
        doubts.append("With most rows changed, check the examples in the report.")
    return CANNOT_TELL if doubts else USE_ADAPTED, reasons + doubts, members


def unadapted(manifest: Manifest, ranking: Sequence[Evaluation]) -> Evaluation | None:
    """The best model that did not adapt. A network must clearly beat a linear model's accuracy."""

    def merit(evaluation: Evaluation) -> float:
        margin = 1 / math.sqrt(manifest.held_out_rows)  # two standard errors at their largest
        return evaluation.values["matched_accuracy"] + margin * trials[evaluation.trial].is_solved

    trials = manifest.trials
    return max((e for e in ranking if not trials[e.trial].sees_target), key=merit, default=None)
