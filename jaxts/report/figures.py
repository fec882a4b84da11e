"""The figures that a choice can rest on, each with what it means."""

from collections.abc import Iterable
from typing import NamedTuple

from jaxts.selection.records import Evaluation
from jaxts.selection.rules import COMBINED, RULES
from jaxts.validators import VALIDATORS


class Figure(NamedTuple):
    title: str
    meaning: str


_LEAST_SHOWN = 5e-4  # in three decimals
_MEASURES = {
    "transfer_score": "how well the target's features cluster, and how sure and varied its "
    "predictions are",
    "mmd": "the distance between the two domains' features",
    "proxy_a_distance": "how easily a classifier tells the two domains' features apart",
    "entropy": "how unsure the predictions on the target are",
    "bnm": "how sure and varied the predictions on the target are",
    "class_ami": "how well the predicted classes match the clusters of the target's features",
    "snd": "how densely the predictions on the target group together",
    "ensv": "the share of target rows on which a model agrees with all the trials together",
    "source_accuracy": "the accuracy on source rows that no trial trained on",
}

FIGURES = {
    key: Figure(
        own.title,
        f"measures {_MEASURES[key]}. {'Higher' if own.higher_is_better else 'Lower'} is better.",
    )
    for key, own in VALIDATORS.items()
} | {
    COMBINED: Figure(
        RULES[COMBINED],
        "is the Transfer Score plus ClassAMI, less any balance penalty. Higher is better, and the "
        "sum ranks the checkpoints, whichever has the higher parts.",
    ),
    "surprise": Figure(
        "balance penalty",
        "makes the sum favour the class balance that was estimated or given, and not an even "
        "one. Lower is better.",
    ),
    "hopkins": Figure(
        "Clustering (H)", "is the Hopkins statistic: near 1 if the features form clusters."
    ),
    "mutual_information": Figure(
        "Confidence (M)",
        "is the mutual information: near 1 if the predictions are sure and use every class.",
    ),
    "uniformity": Figure(
        "Unevenness (U)", "is near 0 if the classes' weight vectors are evenly spread."
    ),
    "matched_accuracy": Figure(
        "weighted source accuracy",
        "is measured on source rows that no trial trained on, with the classes weighed as the "
        "target seems to have them. It keeps out a trial that lost much of it, and a small loss "
        "is the usual price of adapting. The baseline is a linear model, if there is one that no "
        "network clearly beats by it.",
    ),
    "oracle_accuracy": Figure(
        "oracle accuracy", "comes from target labels, which had no part in training or choosing."
    ),
}


def parts_of(rule: str, evaluations: Iterable[Evaluation]) -> list[str]:
    """The rule's own figure, then those that it adds up. An even balance brings no penalty."""
    if rule != COMBINED:
        return [rule]
    has_penalty = any(abs(e.values.get("surprise", 0)) >= _LEAST_SHOWN for e in evaluations)
    return [rule, "transfer_score", "class_ami"] + ["surprise"] * has_penalty
