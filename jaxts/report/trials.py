"""The tables of a search."""

import collections
from typing import Any

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.selection.rules import AVERAGE, RULES, best_of_each_trial, merit, table_columns
from jaxts.selection.selector import Decision, Selector
from jaxts.selection.verdict import voters_of


def tables(manifest: Manifest, selector: Selector, decision: Decision) -> dict[str, Any]:
    top, opinions = decision.ranking[0], []
    voters = () if decision.rule == AVERAGE else voters_of(manifest)
    for name, title in RULES.items():
        order = [evaluation.trial for evaluation in best_of_each_trial(selector.passing, name)]
        if top.trial in order:
            lead = merit(top, name) - merit(selector.baseline or top, name)
            prefers = f"trial {top.trial}" if lead > 0 else "source-only" if lead < 0 else "neither"
            place, votes = order.index(top.trial) + 1, name in voters
            opinions.append(
                {
                    "title": title,
                    "votes": votes,
                    "first": order[0],
                    "place": place,
                    "prefers": prefers,
                }
            )

    guards, objections = selector.guards, collections.defaultdict(list)
    for evaluation in filter(guards.is_ramped, selector.pool):
        if objection := guards.objection(evaluation):
            objections[evaluation.trial].append(objection)
    return {
        "titles": [trial_title(trial.entry) for trial in manifest.trials],
        "chosen": [member.trial for member in decision.members],
        "averaged": decision.rule == AVERAGE,
        "columns": table_columns(decision.rule, oracle="oracle_accuracy" in decision.chosen.values),
        "ranking": decision.ranking,
        "opinions": opinions,
        "trouble": [
            (trial, record, objections[trial])
            for trial, record in selector.ended.items()
            if objections[trial] or record.status != "finished"
        ],
    }
