"""A model's accuracy on the whole target, from a few rows on which it was tested."""

import math
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

Metric = Literal["accuracy", "balanced"]

LEVEL = 0.9
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)

# The prior on the chance of a right answer, sigmoid(a + b · margin): a and ln b are normal.
_A_SPREAD, _B_MEDIAN, _B_SPREAD = 1.5, 3.0, 1.0
_A, _B_STEPS = np.linspace(-12, 8, 400)[:, None], np.linspace(-3, 2, 11)
_MARGINS = 50  # quantiles that stand for the whole target


class Estimate(NamedTuple):
    """A share, with its 90% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


def margins(scores: np.ndarray) -> np.ndarray:
    """How far each row's first class leads its second."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return first - second


def estimated(
    right: np.ndarray,
    weights: np.ndarray,
    tested: np.ndarray,
    everywhere: np.ndarray,
    worth: np.ndarray,
    unseen: float = 0.0,
) -> Estimate:
    """Learn how a right answer depends on the margin, and average that over the target.

    Args:
        right: [n] whether each tested row got its label.
        weights: [n] in proportion to the rows that each stands for.
        tested: [n] their margins.
        everywhere: [N] the margins of the target's rows.
        worth: [N] what each of those rows counts for.
        unseen: how much better the model may be than the one that was tested.
    """
    weights = weights * weights.sum() / (weights @ weights)  # to Kish's effective number of rows
    levels, signs = (np.arange(_MARGINS) + 0.5) / _MARGINS, 1 - 2 * right
    typical = np.quantile(everywhere, levels, method="inverted_cdf", weights=worth)
    accuracies, logs = [], []
    for step in _B_STEPS:
        slope = _B_MEDIAN * math.exp(_B_SPREAD * step)
        accuracies.append(np.exp(-np.logaddexp(0, -_A - slope * typical)).mean(axis=1))
        fit = -np.logaddexp(0, signs * (_A + slope * tested)) @ weights
        logs.append(fit - (np.square(_A[:, 0] / _A_SPREAD) + step**2) / 2)
    order = np.argsort(accuracies, axis=None)
    chances = np.exp(np.ravel(logs)[order] - np.max(logs))
    below = (np.cumsum(chances) - chances / 2) / chances.sum()
    wanted = 0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2
    value, low, high = np.interp(wanted, below, np.ravel(accuracies)[order])
    # Whole points, outwards: no finer claim is warranted, and 100% must stay within reach.
    points = math.floor(100 * low), min(100, math.ceil(100 * (high + unseen)))
    return Estimate(float(value), points[0] / 100, points[1] / 100)


def wilson(share: float, rows: float) -> Estimate:
    """Wilson's interval for a share of independent rows."""
    middle = (share * rows + Z**2 / 2) / (rows + Z**2)
    reach = Z * math.sqrt(share * (1 - share) * rows + Z**2 / 4) / (rows + Z**2)
    return Estimate(float(share), max(0.0, float(middle - reach)), min(1.0, float(middle + reach)))
