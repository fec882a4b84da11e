"""The parts of the page that a run and a search share."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.report import charts
from jaxts.report.figures import FIGURES, parts_of
from jaxts.report.names import abridged
from jaxts.selection.guards import Guards
from jaxts.selection.records import Evaluation, Records, Spent
from jaxts.selection.rules import AVERAGE
from jaxts.selection.saturation import settled_window
from jaxts.store.views import View


def curves(
    manifest: Manifest,
    rule: str,
    evaluations: Sequence[Evaluation],
    chosen: Evaluation,
    baseline: Sequence[Evaluation] = (),
) -> dict[str, Any] | None:
    """The figures that chose the checkpoint, beside those of `baseline`, and the losses.

    There are none if no figure chose it, as for an average or an only checkpoint.
    """
    if rule == AVERAGE or len(evaluations) < 2:
        return None
    trial = manifest.trials[chosen.trial]
    steps, passing = trial.plan.steps, Guards(manifest).passing(evaluations)
    window = () if manifest.is_search else settled_window(passing)
    saturation = window[-1].step if window else None
    marks = charts.Marks(steps, trial.earliest_choice, saturation, chosen.step)
    factors = {"mutual_information": 1 / math.log(len(manifest.schema.classes))}

    def curve(key: str, title: str, rival: Sequence[Evaluation]) -> dict[str, Any]:
        factor, unit = (100, ", %") if key.endswith("accuracy") else (factors.get(key, 1), "")
        series = (
            [(e.step, factor * e.values[key]) for e in es if key in e.values]
            for es in (evaluations, rival)
        )
        return charts.curve(title + unit, next(series), next(series), marks)

    keys = [rule, "hopkins", "mutual_information", "uniformity"]
    keys = parts_of(rule, [chosen]) if manifest.is_search else keys
    scores = {key: curve(key, FIGURES[key].title, baseline) for key in (*keys, "oracle_accuracy")}
    scores = {key: chart for key, chart in scores.items() if len(chart["line"]) > 1}
    losses = [
        curve(key, key.removeprefix("loss_").replace("_", " "), ())
        for key in chosen.values
        if key.startswith("loss_")
    ]
    return {
        "scores": [*scores.values()],
        "figures": [FIGURES[key] for key in scores],
        "losses": [chart for chart in losses if len(chart["line"]) > 1],
        "marks": marks,
        "has_baseline": len(baseline) > 1,
    }


def pictures(manifest: Manifest, views: dict[str, View | None]) -> dict[str, Any] | None:
    """The plots of the titled views. The last is the chosen model's, and colours the target."""
    *_, after = views.values()
    if after is None or not _has_spread(after):
        return None
    names, colors = abridged(manifest.schema.classes), charts.class_colors(after.source_counts)
    return {
        "scatters": {
            title: charts.scatter(view, after.target_predicted, colors)
            for title, view in views.items()
            if view is not None and _has_spread(view)
        },
        "legend": [(names[index], color) for index, color in colors.items()],
    }


def _has_spread(view: View) -> bool:
    """Whether its plot would be more than one spot."""
    return bool((np.ptp(np.concatenate([view.source_features, view.target_features]), 0) > 0).any())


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
