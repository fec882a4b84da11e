"""The stopping rule of the Transfer Score paper."""

import statistics
from collections.abc import Sequence

from jaxts.selection.records import Evaluation

WINDOW = 3  # the paper's τ
SATURATION = 0.01  # the paper's ζ


def settled_window(evaluations: Sequence[Evaluation]) -> Sequence[Evaluation]:
    """The first evaluations in a row whose scores hardly differ; none if there are no such."""
    for end in range(WINDOW, len(evaluations) + 1):
        window = evaluations[end - WINDOW : end]
        scores = [evaluation.values["transfer_score"] for evaluation in window]
        # By its size, since a negative mean would make any spread pass.
        if statistics.pstdev(scores) < SATURATION * abs(statistics.fmean(scores)):
            return window
    return []
