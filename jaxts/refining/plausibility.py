"""Signs that a set of labels is not what it is taken for.

Each function takes the [n, K] probabilities that a model gives the labelled rows, and their [n]
labels as class indices.
"""

import math

import numpy as np
import scipy.optimize
import scipy.sparse

from jaxts.refining.estimate import Metric
from jaxts.refining.refiner import log_likelihoods

_SHUFFLES, _MOST_AS_GOOD = 99, 1  # so 2% of the labels that are on the wrong rows pass
_SHORTFALL = 8.0  # in log-likelihood; an unsure model's true labels often look like chance
_MISS, _NEAR_CHANCE = 0.5, 0.75  # a shortfall for each label; and as a share of shuffled labels'
_KEEPS_ITS_NAME = 2.0  # or many classes with one label each could be renamed to fit anything
_CLOSE_CALL, _MOST_CLOSE_CALLS = 2.0, 25  # the odds against the runner-up; how many may all win
_PRIOR_STEPS = 10
_ROUNDING = 0.01  # of stored probabilities


def are_like_chance(probabilities: np.ndarray, labels: np.ndarray, metric: Metric) -> bool:
    """Whether they fit far worse than the model expects, and no better than when shuffled.

    The fit is that of the best renaming of the classes, so a swap of two does not count.
    """
    if metric == "balanced" and _shortfall_at_their_shares(probabilities, labels) <= _SHORTFALL:
        return False  # such a model overrates rare classes on purpose
    involved = np.union1d(labels, probabilities.argmax(axis=1))
    logs, rows = log_likelihoods(probabilities), np.arange(len(labels))
    expected = (probabilities * logs).sum()
    if_shuffled = expected - logs.mean(axis=0)[labels].sum()
    if expected - logs[rows, labels].sum() <= min(_MISS * len(labels), _NEAR_CHANCE * if_shuffled):
        return False  # a weak model that is too sure of itself falls short like this
    bonus, own_logs = _KEEPS_ITS_NAME * np.eye(len(involved)), logs[:, involved]

    def fit(own: np.ndarray) -> float:
        ends = involved.searchsorted(own), rows
        members = scipy.sparse.csr_array((np.ones(len(rows)), ends), (len(involved), len(rows)))
        fits = members @ own_logs + bonus
        return fits[scipy.optimize.linear_sum_assignment(fits, maximize=True)].sum() - bonus.sum()

    if (found := fit(labels)) > expected - _SHORTFALL:
        return False
    random = np.random.default_rng(0)
    as_good = sum(fit(random.permutation(labels)) >= found - 1e-6 for _ in range(_SHUFFLES))
    return as_good > _MOST_AS_GOOD


def _shortfall_at_their_shares(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """How much worse they fit than the model expects, once its prior is the labels' own."""
    classes, moved = probabilities.shape[1], probabilities + 1e-6
    counts = np.bincount(labels, minlength=classes) + classes * moved.mean(axis=0)
    for _ in range(_PRIOR_STEPS):
        moved = moved * counts / moved.sum(axis=0)
        moved /= moved.sum(axis=1, keepdims=True)
    logs = log_likelihoods(moved)
    return (moved * logs).sum() - logs[np.arange(len(labels)), labels].sum()


def are_predictions(probabilities: np.ndarray, labels: np.ndarray) -> bool:
    """Whether they all side with the model, even on many rows that it could hardly decide."""
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    all_agree = (probabilities[np.arange(len(labels)), labels] >= first - _ROUNDING).all()
    return bool(all_agree and (first < _CLOSE_CALL * second).sum() > _MOST_CLOSE_CALLS)


def are_picked_for_doubt(margins: np.ndarray, places: np.ndarray) -> bool:
    """Whether these rows have far lower margins than a random draw, as a model's mistakes do."""
    ordered, own = np.sort(margins), margins[places]
    ranks = (ordered.searchsorted(own) + ordered.searchsorted(own, "right")) / (2 * len(margins))
    return len(places) > 0 and ranks.mean() < 0.5 - 2.5 / math.sqrt(12 * len(places))
