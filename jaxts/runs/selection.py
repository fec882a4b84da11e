"""Choosing a checkpoint from recorded evaluations. It reads only steps and Transfer Scores."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jaxts.runs.config import Config

WINDOW = 3  # the paper's τ
SATURATION = 0.01  # the paper's ζ

Evaluation = Mapping[str, Any]
"""A line of `metrics.jsonl`."""


class Selection(NamedTuple):
    best: Evaluation | None  # None until the ramps are over
    settled: bool  # early stopping has ended the run
    contenders: set[int]  # the steps that this or a later selection could choose


def select(evaluations: Sequence[Evaluation], config: Config) -> Selection:
    """The highest score after the ramps; with early stopping, in the first window that settles."""
    eligible = _eligible(evaluations, config)
    if not eligible:
        return Selection(None, False, set())

    best = max(eligible, key=_score)
    if not config.plan.early_stop:
        return Selection(best, False, {best["step"]})

    if window := _settled_window(eligible):
        chosen = max(window, key=_score)
        return Selection(chosen, True, {chosen["step"]})
    return Selection(best, False, {e["step"] for e in (best, *eligible[1 - WINDOW :])})


def saturation_step(evaluations: Sequence[Evaluation], config: Config) -> int | None:
    """Where early stopping ends the run, or would have."""
    window = _settled_window(_eligible(evaluations, config))
    return window[-1]["step"] if window else None


def _eligible(evaluations: Sequence[Evaluation], config: Config) -> list[Evaluation]:
    return [e for e in evaluations if after_ramps(e["step"], config) and math.isfinite(_score(e))]


def _settled_window(eligible: Sequence[Evaluation]) -> Sequence[Evaluation]:
    for end in range(WINDOW, len(eligible) + 1):
        window = eligible[end - WINDOW : end]
        scores = [_score(evaluation) for evaluation in window]
        # By its size, since a negative mean would make any spread pass.
        if statistics.pstdev(scores) < SATURATION * abs(statistics.fmean(scores)):
            return window
    return []


def after_ramps(step: int, config: Config) -> bool:
    return step >= config.method.ramps_end() * config.plan.steps * (1 - 1e-9)  # 0.1 · 30 > 3


def _score(evaluation: Evaluation) -> float:
    return evaluation["transfer_score"]
