"""The rules that evaluations are ranked by."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from jaxts.selection.records import Evaluation
from jaxts.validators import VALIDATORS

AVERAGE = "average"  # no ranking, but the default where the pool has the teacher
COMBINED = "combined"
RULES = {COMBINED: "Score + ClassAMI"} | {name: v.title for name, v in VALIDATORS.items()}
"""The title of each rule. A search's default adds ClassAMI to the Transfer Score, because mere
confidence raises the score, but does not make the classes match the clusters."""
VOTERS = ("transfer_score", "bnm", "class_ami")
"""The validators that rank well on their own. They vote on the winner against source-only."""


def merit(evaluation: Evaluation, rule: str) -> float:
    """Higher is better; −∞ if the value is not finite."""
    if rule == COMBINED:
        both = merit(evaluation, "transfer_score") + merit(evaluation, "class_ami")
        return both - evaluation.values.get("surprise", 0.0) if both > -math.inf else both
    value = evaluation.values[rule]
    if not math.isfinite(value):
        return -math.inf
    return value if VALIDATORS[rule].higher_is_better else -value


def surprise(found: np.ndarray, expected: np.ndarray) -> float:
    """What the Transfer Score loses if it is to reward the `expected` [K] shares, not even ones.

    Its term H(found) becomes H(expected) − KL(found ‖ expected). For even ones, that is equal.
    """
    classes = len(expected)
    expected = (expected + 0.1 / classes) / 1.1  # an absent class must not cost without limit
    return float((expected - found) @ np.log(expected) / math.log(classes))


def best(evaluations: Iterable[Evaluation], rule: str) -> Evaluation | None:
    """Of a tie, the earlier trial and step."""
    usable = [evaluation for evaluation in evaluations if merit(evaluation, rule) > -math.inf]
    return min(usable, key=lambda e: (-merit(e, rule), e.key), default=None)


def best_of_each_trial(evaluations: Iterable[Evaluation], rule: str) -> list[Evaluation]:
    """Best first. EnsV is not known while trials train, so it ranks those of the default rule."""
    by_trial = itertools.groupby(sorted(evaluations, key=lambda e: e.key), lambda e: e.trial)
    if rule == AVERAGE:  # the last of each, by how well it agrees with the pool
        return sorted(([*own][-1] for _, own in by_trial), key=lambda e: -e.values.get("ensv", 0))
    within = COMBINED if rule == "ensv" else rule
    found = filter(None, (best(own, within) for _, own in by_trial))
    return sorted(found, key=lambda e: (-merit(e, rule), -merit(e, within)))


def table_columns(rule: str, *, oracle: bool) -> dict[str, str]:
    """The names and titles of the values that a table of trials lists."""
    titles = {
        name: RULES[name]
        for name in ("ensv" if rule == AVERAGE else rule, *VOTERS, "source_accuracy")
    }
    return titles | ({"oracle_accuracy": "oracle accuracy"} if oracle else {})
