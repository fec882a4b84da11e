"""The parts of the page that a run and a search share."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from jaxts.config.manifest import Manifest
from jaxts.report import charts
from jaxts.selection.guards import Guards
from jaxts.selection.records import Evaluation, Records, Spent
from jaxts.selection.saturation import settled_window
from jaxts.store.views import View


def curves(
    manifest: Manifest,
    evaluations: Sequence[Evaluation],
    chosen: Evaluation,
    baseline: Sequence[Evaluation] = (),
) -> dict[str, Any]:
    """`baseline` is drawn beside the scores and the oracle."""
    trial = manifest.trials[chosen.trial]
    steps, window = trial.plan.steps, settled_window(Guards(manifest).passing(evaluations))
    saturation = window[-1].step if window else None
    marks = charts.Marks(steps, trial.ramps_end * steps, saturation, chosen.step)

    def curve(key: str, title: str, factor: float = 1, rival: Any = baseline) -> dict[str, Any]:
        series = (
            [(e.step, factor * e.values[key]) for e in es if key in e.values]
            for es in (evaluations, rival)
        )
        return charts.curve(title, next(series), next(series), marks)

    keys = {key: None for evaluation in evaluations for key in evaluation.values}
    return {
        "scores": [
            curve("transfer_score", "Transfer Score = H + M − U"),
            curve("hopkins", "H: clustering of features"),
            curve(
                "mutual_information",
                "M: sure, varied predictions",
                1 / math.log(len(manifest.schema.classes)),
            ),
            curve("uniformity", "U: uneven class weights"),
        ],
        "oracle": "oracle_accuracy" in keys and curve("oracle_accuracy", "Oracle accuracy, %", 100),
        "losses": [
            curve(key, key.removeprefix("loss_").replace("_", " "), rival=())
            for key in keys
            if key.startswith("loss_")
        ],
        "marks": marks,
        "has_baseline": bool(baseline),
    }


def pictures(
    manifest: Manifest, before: View | None, after: View | None, before_title: str
) -> dict[str, Any] | None:
    if after is None:
        return None
    names, colors = manifest.schema.classes, charts.class_colors(after.source_counts)
    views = {before_title: before, f"After: step {after.details['step']:,}": after}
    return {
        "scatters": {
            title: charts.scatter(view, after.target_predicted, colors)
            for title, view in views.items()
            if view is not None
        },
        "legend": [(names[index], color) for index, color in colors.items()],
    }


def throughput(manifest: Manifest, records: Records) -> str:
    spent = functools.reduce(Spent.plus, (record.spent for record in records.values()))
    if not spent.steps:  # a linear model takes none, and format 1 timed only the whole
        return f"Took {sum(record.seconds for record in records.values()):,.0f} s"
    rows = sum(manifest.trials[t].plan.batch_size * own.spent.steps for t, own in records.items())
    return (
        f"{spent.steps:,} steps in {spent.training:,.1f} s: {spent.steps_per_second:,.1f} steps/s, "
        f"or {spent.steps_per_second * rows / spent.steps:,.0f} source rows/s. "
        f"Apart from that: {spent.others()}"
    )
