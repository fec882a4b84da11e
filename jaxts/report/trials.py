"""The table of a search's trials, and what its guards rejected."""

import collections
from typing import Any

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.report.figures import FIGURES, parts_of
from jaxts.selection.records import BASELINE, Evaluation
from jaxts.selection.rules import AVERAGE
from jaxts.selection.selector import Decision, Selector
from jaxts.selection.verdict import voters_of


def name_of(manifest: Manifest, trial: int) -> str:
    return f"trial {trial} ({trial_title(manifest.trials[trial].entry)})"


def table(manifest: Manifest, selector: Selector, decision: Decision) -> dict[str, Any]:
    """Its columns are the figures that the decision rests on, and any oracle accuracy."""
    ranking, baseline, averaged = decision.ranking, selector.baseline, decision.rule == AVERAGE
    held, voters = {member.trial for member in decision.members}, tuple[str, ...]()
    if averaged:
        has_spare = any(
            manifest.trials[e.trial].sees_target for e in ranking if e.trial not in held
        )
        keys = ["matched_accuracy"] + ["ensv"] * (has_spare and len(held) > 1)
        ranking = sorted(ranking, key=lambda e: (e.trial not in held, e.trial))
    else:
        if baseline and manifest.trials[ranking[0].trial].sees_target:
            # The verdict compares with this checkpoint, whichever the rule would take.
            ranking = [baseline if e.trial == BASELINE else e for e in ranking]
            voters = voters_of(manifest)
        keys = [*parts_of(decision.rule, ranking), *voters]

    def role(evaluation: Evaluation) -> str:
        if evaluation.trial in held:
            return "averaged" if len(held) > 1 else "chosen"
        reference = selector.reference
        return "baseline" if reference and evaluation.trial == reference.trial else ""

    return {
        "averaged": averaged,
        "rule": None if averaged else FIGURES[decision.rule].title,
        "voters": [FIGURES[key].title for key in voters],
        "figures": {
            key: FIGURES[key] for key in (*keys, "oracle_accuracy") if key in ranking[0].values
        },
        "rows": [
            {
                "trial": e.trial,
                "title": trial_title(manifest.trials[e.trial].entry),
                "held": e.trial in held,
                "role": role(e),
                "step": None if manifest.trials[e.trial].is_solved else e.step,
                "figures": e.values,
            }
            for e in ranking
        ],
    }


def trouble(manifest: Manifest, selector: Selector) -> list[dict[str, Any]]:
    """The trials that diverged, were stopped, or had a checkpoint rejected."""
    guards, objections = selector.guards, collections.defaultdict(list)
    for evaluation in filter(guards.is_ramped, selector.pool):
        if objection := guards.objection(evaluation):
            objections[evaluation.trial].append(objection)
    return [
        {"name": name_of(manifest, trial), "record": record, "objections": objections[trial]}
        for trial, record in selector.ended.items()
        if objections[trial] or record.status != "finished"
    ]
