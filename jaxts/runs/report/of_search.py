"""What the page says about a search."""

import collections
from typing import Any

from jaxts.errors import DivergedError
from jaxts.runs.report import sections
from jaxts.runs.search.folder import SearchFolder
from jaxts.runs.search.ranking import BASELINE, DEFAULT_RULE, RULES, Guards, finalists, merit
from jaxts.runs.search.records import Records, Search
from jaxts.runs.search.space import trial_title
from jaxts.runs.search.verdict import JURY, Decision, decide
from jaxts.runs.views import View


def contents(folder: SearchFolder) -> dict[str, Any]:
    search, records, summary = folder.search(), folder.records(), folder.summary()
    page = {"manifest": search.base, "finished": summary is not None}
    if not records:
        return page | {"headline": "No trial has ended yet"}
    rule = summary["rule"] if summary else DEFAULT_RULE
    try:
        decision = decide(search, records, rule)
    except DivergedError:
        return page | {"headline": "Every trial so far has diverged"}

    chosen, baseline = decision.chosen, decision.baseline
    manifest, adapted = search.manifest(chosen.trial), chosen.trial != BASELINE

    def evaluations(trial: int) -> list[dict[str, Any]]:
        return [c.values | {"step": c.step} for c in records[trial].checkpoints]

    before = View.load(folder.view(baseline.key)) if baseline and adapted else None
    after = View.load(folder.view(chosen.key))
    title = trial_title(search.trials[chosen.trial])
    so_far = "" if summary else f" after {len(records)} of {len(search.trials)} trials"
    return page | {
        "manifest": manifest,
        "headline": f"Verdict{so_far}: {decision.verdict}",
        "reasons": decision.reasons,
        "holds": f"trial {chosen.trial} ({title}), step {chosen.step:,}",
        "can_predict": summary is not None,
        "oracle_accuracy": chosen.values.get("oracle_accuracy"),
        "curves": sections.curves(
            manifest, evaluations(chosen.trial), chosen.step, evaluations(BASELINE) * adapted
        ),
        "pictures": sections.pictures(manifest, before, after, "Before: source-only"),
        "search": _tables(search, records, decision, rule),
        "throughput": sections.throughput(
            manifest.config,
            sum(record.checkpoints[-1].step for record in records.values() if record.checkpoints),
            sum(record.seconds for record in records.values()),
        ),
    }


def _tables(search: Search, records: Records, decision: Decision, rule: str) -> dict[str, Any]:
    guards = Guards(search, [c for c in decision.checkpoints if c.trial == BASELINE])
    passing, chosen, baseline = (
        guards.passing(decision.checkpoints),
        decision.chosen,
        decision.baseline,
    )
    columns = {name: RULES[name] for name in (rule, *JURY, "source_accuracy")}
    if "oracle_accuracy" in chosen.values:
        columns["oracle_accuracy"] = "oracle accuracy"

    top, opinions = decision.ranking[0], []
    for name, title in RULES.items():
        order = [checkpoint.trial for checkpoint in finalists(passing, name)]
        if top.trial in order:
            lead = merit(top, name) - merit(baseline or top, name)
            opinions.append(
                {
                    "title": title,
                    "votes": name in JURY,
                    "first": order[0],
                    "place": order.index(top.trial) + 1,
                    "prefers": f"trial {top.trial}"
                    if lead > 0
                    else "source-only"
                    if lead < 0
                    else "neither",
                }
            )

    objections = collections.defaultdict(list)
    for checkpoint in decision.checkpoints:
        if checkpoint.ramped and (objection := guards.objection(checkpoint)):
            objections[checkpoint.trial].append(objection)
    return {
        "titles": [trial_title(trial) for trial in search.trials],
        "chosen": chosen.trial,
        "columns": columns,
        "ranking": decision.ranking,
        "opinions": opinions,
        "trouble": [
            (trial, record, objections[trial])
            for trial, record in records.items()
            if objections[trial] or record.status != "finished"
        ],
    }
