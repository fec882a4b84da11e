"""What the page says about a run or a search, finished or not."""

import shlex
from pathlib import Path
from typing import Any

from jaxts.config.manifest import Manifest
from jaxts.data.answers import NONE_OF_THESE
from jaxts.errors import DivergedError
from jaxts.files import write_atomically
from jaxts.report import sections, target, trials, trust
from jaxts.report.rendering import rendered
from jaxts.selection.records import BASELINE, Key, Records
from jaxts.selection.selector import Decision, Selector
from jaxts.store.excerpt import Excerpt
from jaxts.store.folder import Folder, read_json
from jaxts.store.ledger import Ledger, Step
from jaxts.store.opening import open_folder
from jaxts.store.views import View


def write_report(path: Path, failure: str | None = None) -> Path:
    folder = open_folder(path)
    manifest, summary, records = folder.manifest(), folder.summary(), folder.records()
    diverged = sum(record.status == "diverged" for record in records.values())
    has_diverged = summary is None and (failure is not None or diverged == len(manifest.trials))
    contents = {"shown": manifest} | _contents(folder, manifest, records, summary)
    if has_diverged:
        contents["headline"] = "Every trial diverged" if manifest.is_search else "Training diverged"
    page = rendered(
        "report.html",
        contents,
        manifest=manifest,
        finished=summary is not None,
        diverged=has_diverged,
        failure=failure,
        notes=folder.notes(),
        folder=shlex.quote(str(path)),
        environment=read_json(folder.environment) or {},
    )
    write_atomically(folder.report, page)
    return folder.report


def _contents(
    folder: Folder, manifest: Manifest, records: Records, summary: dict[str, Any] | None
) -> dict[str, Any]:
    selector, is_search = Selector(manifest, records), manifest.is_search
    if not (selector.ended if is_search else any(record.step for record in records.values())):
        return {"headline": "No trial has ended yet" if is_search else "No checkpoint yet"}
    trouble = trials.trouble(manifest, selector) if is_search else []
    try:
        decision = selector.decide((summary or {}).get("rule"))
    except DivergedError:
        return {"headline": "Every trial so far has diverged", "trouble": trouble}

    chosen, paths = decision.chosen, folder.files("views")
    trial = manifest.trials[chosen.trial]
    if is_search:
        own, plotted = _of_search(manifest, selector, decision, finished=summary is not None)
    else:
        own, plotted = _of_run(manifest, records, decision, [*paths], finished=summary is not None)
    views = {
        title: View.load(paths[key]) if key in paths else None for title, key in plotted.items()
    }
    *before, after = views.values()

    ledger, excerpt = Ledger.of(folder), Excerpt.load(folder) if summary else None
    if summary and excerpt:
        delivered, adapts = folder.delivered(summary), trial.sees_target
        own["target"] = target.of_excerpt(manifest, excerpt, delivered, ledger, adapts=adapts)
    elif after and not ledger.current:
        source_only = before[0] if before and is_search and trial.sees_target else None
        own["target"] = target.of_view(manifest, after, source_only)
        own["viewed"] = _checkpoint_name(manifest, [*plotted.values()][-1])
    if step := ledger.current:
        own |= {"verdict": own["headline"], **_of_labels(manifest, ledger, step, excerpt)}
    return {
        "shown": trial,
        "decided": True,
        "trouble": trouble,
        "can_predict": summary is not None or not is_search,
        "keeps_rows": excerpt is not None,
        "oracle_accuracy": (
            (chosen.values if len(decision.members) == 1 else {}) | (summary or {})
        ).get("oracle_accuracy"),
        # A linear model learns no features to plot.
        "pictures": None if trial.is_solved else sections.pictures(manifest, views),
        "throughput": sections.throughput(manifest, records),
    } | own


def _of_search(
    manifest: Manifest, selector: Selector, decision: Decision, *, finished: bool
) -> tuple[dict[str, Any], dict[str, Key]]:
    """What the page says of a search's choice, and the views to plot by their titles."""
    chosen, members = decision.chosen, [*map(str, sorted(e.trial for e in decision.members))]
    so_far = "" if finished else f" after {len(selector.ended)} of {len(manifest.trials)} trials"
    charted = _checkpoint_name(manifest, chosen.key)
    baseline = selector.baseline if chosen.trial != BASELINE else None
    own, rival = (
        [e for e in selector.pool if e.trial == checkpoint.trial] if checkpoint else []
        for checkpoint in (chosen, baseline)
    )
    plotted = {"Source-only": baseline.key} if baseline else {}
    return {
        "headline": f"Verdict{so_far}: {decision.verdict}",
        "reasons": decision.reasons,
        "holds": f"the average of trials {', '.join(members)}" if members[1:] else charted,
        "charted": charted,
        "search": trials.table(manifest, selector, decision),
        "curves": sections.curves(manifest, decision.rule, own, chosen, rival),
    }, plotted | {f"Trial {chosen.trial}": chosen.key}


def _of_run(
    manifest: Manifest, records: Records, decision: Decision, viewed: list[Key], *, finished: bool
) -> tuple[dict[str, Any], dict[str, Key]]:
    """What the page says of a run's choice, and the views to plot by their titles."""
    chosen, trial = decision.chosen, manifest.trials[BASELINE]
    evaluations = records[BASELINE].evaluations
    headline = f"Chosen checkpoint{'' if finished else ' so far'}: step {chosen.step:,}"
    reasons = decision.reasons
    if trial.is_solved:
        headline = f"Fitted a linear model, {'with' if trial.sees_target else 'without'} adaptation"
        reasons = []
    elif len(evaluations) == 1:
        reasons = ["It is the only checkpoint, so no score chose it."]
    alone = "One run cannot show that adapting helped; jaxts adapt compares it with not adapting."
    latest = max([(BASELINE, 1), *viewed])  # while it trains, the view may be of an earlier choice
    return {
        "headline": headline,
        "reasons": reasons + [alone] * trial.sees_target,
        "curves": sections.curves(manifest, decision.rule, evaluations, chosen),
    }, {"Untrained": (BASELINE, 0), f"Step {latest[1]:,}": latest}


def _checkpoint_name(manifest: Manifest, key: Key) -> str:
    trial, step = key
    name = trials.name_of(manifest, trial) if manifest.is_search else "the model"
    return name if manifest.trials[trial].is_solved else f"{name} at step {step:,}"


def _of_labels(
    manifest: Manifest, ledger: Ledger, step: Step, excerpt: Excerpt | None
) -> dict[str, Any]:
    rows_left = manifest.schema.target.rows - len(step.answers)
    return {
        "headline": trust.headline(step.metric, step.accuracy, step.skipped(NONE_OF_THESE)),
        "step": step,
        "metric": trust.METRIC_NAMES[step.metric],
        "advice": trust.advice(step.labels_to_halve, rows_left),
        "next_count": excerpt and min(step.labels_to_halve, len(ledger.free(excerpt.shown))),
        "remarks": trust.remarks(manifest, ledger, step),
    }
