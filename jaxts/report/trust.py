"""How far to trust a model, in words that the report and `refine` share."""

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.data.answers import NONE_OF_THESE
from jaxts.refining.estimate import Estimate, Metric
from jaxts.selection.records import Key
from jaxts.store.ledger import Ledger, Step

METRIC_NAMES = {"accuracy": "accuracy", "balanced": "balanced accuracy"}
_MOST_RENAMED = 6
_FEW_LABELS = 10
_NOTICEABLE = 0.02  # of accuracy


def unadapted_name(manifest: Manifest, reference: Key | None) -> str:
    method = trial_title(manifest.trials[reference[0]].entry) if reference else "logistic"
    return {"logistic": "a logistic regression", "source-only": "the source-only network"}.get(
        method, method
    )


def headline(metric: Metric, accuracy: Estimate, none_of_these: int) -> str:
    return (
        f"Estimated {METRIC_NAMES[metric]}{' on known classes' * bool(none_of_these)}: {accuracy}"
    )


def advice(labels_to_halve: int, rows_left: int) -> str:
    if labels_to_halve > rows_left:
        return (
            f"Halving the interval would take about {labels_to_halve:,} more labels, but only "
            f"{rows_left:,} rows are left."
        )
    return f"About {labels_to_halve:,} more labels would halve the interval."


def remarks(manifest: Manifest, ledger: Ledger, step: Step) -> list[str]:
    found, classes, order = [], manifest.schema.classes, ledger.correction(step).order
    if len(moved := np.flatnonzero(order != np.arange(len(order)))):
        changes = (f"{classes[order[k]]!r} is now {classes[k]!r}" for k in moved[:_MOST_RENAMED])
        more = ", and more" * (len(moved) > _MOST_RENAMED)
        found.append(f"The labels show swapped classes: what was {'; '.join(changes)}{more}.")
    if strange := step.skipped(NONE_OF_THESE):
        found.append(
            f"{strange:,} of {strange + step.labels:,} answers {'are' if strange > 1 else 'is'} "
            f'"{NONE_OF_THESE}", a sign that the target has a class that the source lacks. Such '
            "rows still get a source class, and the estimate does not count them."
        )
    if len(step.answers) > step.labels + strange:
        found.append('The estimate takes the rows that you were "not sure" of to be like the rest.')
    if own := ledger.chosen_by_user(step):
        found.append(
            f"No query asked for {own:,} of the {step.labels:,} labels. The estimate assumes that "
            "you drew those rows at random; if you chose hard, easy or typical ones, it is biased."
        )
    if step.accuracy.value + _NOTICEABLE < step.before.value < step.accuracy.high:
        found.append(
            "The refined model tested lower than the one before it, but by no more than chance "
            "explains. The test understates what labels gain, so ask for more before you undo."
        )
    if step.labels < _FEW_LABELS:
        found.append("With so few labels, the estimate rests mostly on the model's own confidence.")
    return [
        *found,
        "Each label was tested on a model that was fitted without it, and weighed by the share "
        "of the target that it stands for.",
    ]
