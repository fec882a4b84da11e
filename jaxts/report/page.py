"""What the page says about a run or a search, finished or not."""

import shlex
from pathlib import Path
from typing import Any

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.data.answers import NONE_OF_THESE
from jaxts.errors import DivergedError
from jaxts.files import write_atomically
from jaxts.report import sections, target, trials, trust
from jaxts.report.rendering import rendered
from jaxts.selection.records import BASELINE, Key
from jaxts.selection.selector import Selector
from jaxts.store.excerpt import Excerpt
from jaxts.store.folder import Folder, read_json
from jaxts.store.ledger import Ledger, Step
from jaxts.store.opening import open_folder
from jaxts.store.views import View


def write_report(path: Path, failure: str | None = None) -> Path:
    folder = open_folder(path)
    manifest, summary = folder.manifest(), folder.summary()
    page = rendered(
        "report.html",
        {"shown": manifest} | _contents(folder, manifest, summary),
        manifest=manifest,
        finished=summary is not None,
        failure=failure,
        folder=shlex.quote(str(path)),
        environment=read_json(folder.environment) or {},
    )
    write_atomically(folder.report, page)
    return folder.report


def _contents(folder: Folder, manifest: Manifest, summary: dict[str, Any] | None) -> dict[str, Any]:
    records, views, is_search = folder.records(), folder.files("views"), manifest.is_search
    selector = Selector(manifest, records)
    if not (selector.ended if is_search else any(record.step for record in records.values())):
        return {"headline": "No trial has ended yet" if is_search else "No checkpoint yet"}
    try:
        decision = selector.decide((summary or {}).get("rule"))
    except DivergedError:
        return {"headline": "Every trial so far has diverged"}

    def view(key: Key | None) -> View | None:
        return View.load(views[key]) if key in views else None

    chosen, trial = decision.chosen, manifest.trials[decision.chosen.trial]
    rival = records[BASELINE].evaluations if chosen.trial != BASELINE else ()
    if is_search:
        so_far = "" if summary else f" after {len(selector.ended)} of {len(manifest.trials)} trials"
        before = selector.baseline.key if selector.baseline and rival else None
        after, title = chosen.key, "Before: source-only"
        holds = charted = f"trial {chosen.trial} ({trial_title(trial.entry)}), step {chosen.step:,}"
        if len(decision.members) > 1:
            holds = f"the average of trials {', '.join(str(m.trial) for m in decision.members)}"
        own: dict[str, Any] = {
            "headline": f"Verdict{so_far}: {decision.verdict}",
            "holds": holds,
            "charted": charted,
            "search": trials.tables(manifest, selector, decision),
        }
    else:
        # While it trains, the view may be of an earlier choice.
        before, after, title = (BASELINE, 0), max([(BASELINE, 1), *views]), "Before: step 0"
        alone = (
            "One run cannot show that adapting helped; jaxts adapt compares it with not adapting."
        )
        own = {
            "headline": f"Chosen checkpoint{'' if summary else ' so far'}: step {chosen.step:,}",
            "reasons": decision.reasons + [alone] * trial.sees_target,
        }
    ledger, excerpt = Ledger.of(folder), Excerpt.load(folder) if summary else None
    if summary and excerpt:
        own["target"] = target.of_excerpt(manifest, excerpt, folder.delivered(summary), ledger)
    elif not ledger.current and (latest := view(after)):
        own["target"] = target.of_view(manifest, latest)
    if step := ledger.current:
        own |= {"verdict": own["headline"], **_of_labels(manifest, ledger, step, excerpt)}
    return {
        "shown": trial,
        "reasons": decision.reasons,
        "can_predict": summary is not None or not is_search,
        "oracle_accuracy": (
            (chosen.values if len(decision.members) == 1 else {}) | (summary or {})
        ).get("oracle_accuracy"),
        "curves": sections.curves(manifest, records[chosen.trial].evaluations, chosen, rival),
        "pictures": sections.pictures(manifest, view(before), view(after), title),
        "throughput": sections.throughput(manifest, records),
    } | own


def _of_labels(
    manifest: Manifest, ledger: Ledger, step: Step, excerpt: Excerpt | None
) -> dict[str, Any]:
    rows_left = manifest.schema.target.rows - len(step.answers)
    return {
        "headline": trust.headline(step.metric, step.accuracy, step.skipped(NONE_OF_THESE)),
        "step": step,
        "advice": trust.advice(step.labels_to_halve, rows_left),
        "next_count": excerpt and min(step.labels_to_halve, len(ledger.free(excerpt.shown))),
        "remarks": trust.remarks(manifest, ledger, step),
    }
