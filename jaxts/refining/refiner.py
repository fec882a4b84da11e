"""Fitting a `Correction` to a few labels, and testing it on each without that one.

The candidates are weighed by their right answers. What their average still gets wrong spreads over
the target's graph, as a Gaussian process, and a ridge regression turns that into a linear map.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize

from jaxts.refining.correction import Correction, softmax, votes
from jaxts.refining.estimate import Estimate, Metric, estimated, margins
from jaxts.refining.graph import Graph, spread_of

# The weight that another candidate starts with, as a share of a delivered one's.
_BESIDE_AN_AVERAGE, _BESIDE_A_CHOICE = 0.1, 0.5
_EVIDENCE = 0.3  # the logarithm of the factor that each right answer is worth
_LEAST_WEIGHT = 0.02  # below which a candidate is not worth running
_SWAP_COST = 4.5  # the log-likelihood that each class must gain by changing its name
_SLIPS = 0.2  # the chance of a label that the probabilities do not explain
_LOCAL, _GLOBAL = 7.0, 0.05  # the prior variance of a mistake nearby and everywhere; noise has 1
_LOCAL_OF_TWO = 0.4  # two classes overlap, so a mistake says less about its neighbours
_LEAST_DOUBT = 0.02
_RIDGE = 0.2
_FOLDS = 20
_CHANGES_RIGHT = 0.15  # at most, the net share of a label's changes that margins do not show
# For balanced accuracy:
_PREDICTED_SHARES = 20  # how many labels the model's own class shares count as
_LEAST_SHARE = 0.02  # of an even one
_TRUST = 0.5  # in a label, since a few of a rare class would otherwise decide everything


class Answers(NamedTuple):
    places: np.ndarray  # [n] among the rows
    labels: np.ndarray  # [n] class indices
    weights: np.ndarray  # [n] in proportion to the rows that each stands for

    def take(self, kept: np.ndarray) -> "Answers":
        return Answers(*(own[kept] for own in self))


class _Fit(NamedTuple):
    weights: np.ndarray
    order: np.ndarray
    pulls: np.ndarray  # [n, K] of each label on the rows around it


class Refiner:
    """For one set of target rows.

    Args:
        probabilities: [C, N, K] of the candidates.
        delivered: [C] whether each is part of the model without labels.
        blocks: [N, D] features of one or more kinds. The first says which rows are alike.
        metric: what to aim at and to estimate.
    """

    def __init__(
        self,
        probabilities: np.ndarray,
        delivered: np.ndarray,
        blocks: Sequence[np.ndarray],
        metric: Metric = "accuracy",
    ) -> None:
        self.metric = metric
        self.probabilities, self.delivered, self._blocks = probabilities, delivered, blocks
        self.features, self._classes = np.hstack(blocks), probabilities.shape[2]
        self.graph = Graph(blocks[0], self._classes)

    def fit(self, answers: Answers) -> tuple[Correction, Estimate]:
        """The correction, and the metric with it on the rows that have no label."""
        likeness = self.graph.likeness(answers.places)
        covariance = self._covariance(likeness, answers.places)
        maps, offsets = self._distilled(covariance)
        weights, order, pulls = self._fitted(answers, covariance[answers.places])
        correction = Correction(weights, order, maps @ pulls, offsets @ pulls)
        scores = correction.scores([*self.probabilities], self.features)

        # Each row is scored again without the label that is most like it, and that label's fold.
        count = len(answers.places)
        folds = np.arange(count) % _FOLDS
        owners, reach = folds[likeness.argmax(axis=1)], self.features @ maps + offsets
        owners[answers.places], blind = folds, scores.copy()
        for fold in range(min(count, _FOLDS)):
            kept, rows = folds != fold, owners == fold
            # A swap that some folds make and others do not would test no model that is delivered.
            fit = self._fitted(answers.take(kept), covariance[answers.places[kept]][:, kept], order)
            blind[rows] = votes(fit.weights, fit.order, [*self.probabilities[:, rows]])
            blind[rows] += reach[rows][:, kept] @ fit.pulls
        right = blind[answers.places].argmax(axis=1) == answers.labels
        # The test misses what a label does for its neighbours, so the truth may be higher.
        unseen = _CHANGES_RIGHT * np.mean(blind.argmax(axis=1) != scores.argmax(axis=1))
        tested = margins(blind[answers.places])
        return correction, self._estimated(right, answers, tested, margins(scores), unseen)

    def test(self, probabilities: np.ndarray, answers: Answers) -> Estimate:
        """The metric of a model that has not seen the answers, from its [N, K] probabilities."""
        scores = votes(np.ones(1), np.arange(self._classes), [probabilities])
        right, leads = scores[answers.places].argmax(axis=1) == answers.labels, margins(scores)
        return self._estimated(right, answers, leads[answers.places], leads)

    def class_weights(self, answers: Answers | None = None) -> np.ndarray:
        """Return what a row of each class counts for in the metric, where the mean row has 1."""
        if self.metric == "accuracy":
            return np.ones(self._classes)
        predicted = np.bincount(self.unrefined.argmax(axis=1), minlength=self._classes)
        counts = _PREDICTED_SHARES * predicted / predicted.sum()
        if answers is not None and len(answers.labels):
            counts += np.bincount(
                answers.labels, answers.weights / answers.weights.mean(), self._classes
            )
        shares = counts / counts.sum()
        weights = 1 / (shares + _LEAST_SHARE / self._classes)
        return weights / (weights @ shares)

    @functools.cached_property
    def unrefined(self) -> np.ndarray:
        """[N, K] probabilities of the model without labels."""
        return self.probabilities[self.delivered].mean(axis=0)

    def refined(self, correction: Correction) -> np.ndarray:
        return softmax(correction.logits([*self.probabilities], self.features))

    def _estimated(
        self,
        right: np.ndarray,
        answers: Answers,
        tested: np.ndarray,
        everywhere: np.ndarray,
        unseen: float = 0.0,
    ) -> Estimate:
        weights = self.class_weights(answers)
        of_rows = weights[self.unrefined.argmax(axis=1)]
        of_answers = answers.weights * weights[answers.labels]
        return estimated(right, of_answers, tested, everywhere, of_rows, unseen)

    def _covariance(self, likeness: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Of the mistakes at two rows. A label moves near rows most, and doubtful ones."""
        doubt = np.sqrt(doubt_of(self.probabilities.mean(axis=0)))
        doubt /= doubt.mean()
        variance = _LOCAL_OF_TWO if self._classes == 2 else _LOCAL
        return variance * likeness * (1 + likeness) / 2 * np.outer(doubt, doubt[places]) + _GLOBAL

    def _fitted(
        self, answers: Answers, covariance: np.ndarray, order: np.ndarray | None = None
    ) -> _Fit:
        own, wanted = self.probabilities[:, answers.places], answers.labels
        worth = self.class_weights(answers)[wanted]
        right = (own.argmax(axis=2) == wanted) @ worth
        other = _BESIDE_AN_AVERAGE if self.delivered.sum() > 1 else _BESIDE_A_CHOICE
        weights = np.where(self.delivered, 1, other) * np.exp(_EVIDENCE * (right - right.max()))
        weights[weights < min(_LEAST_WEIGHT * weights.sum(), weights.max())] = 0
        weights = (weights / weights.sum()).astype("f")
        order = _renaming(np.tensordot(weights, own, 1), wanted) if order is None else order
        misses = (wanted[:, None] == np.arange(self._classes)) - votes(weights, order, [*own])
        trust = worth * (_TRUST if self.metric == "balanced" else 1)
        pulls = np.linalg.solve(covariance + np.diag(1 / trust), misses)
        return _Fit(weights, order, pulls.astype("f"))

    def _distilled(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The [D, n] weights and [n] biases that give about these [N, n] values from features."""
        scale, basis, factors = self._ridge
        mean = values.mean(axis=0)
        if basis.shape[1] <= len(basis):
            maps = scipy.linalg.cho_solve(factors, basis.T @ (values - mean))
        else:
            maps = basis.T @ scipy.linalg.cho_solve(factors, values - mean)
        maps = (maps / scale[:, None]).astype("f")
        return maps, mean - self.features.mean(axis=0) @ maps

    @functools.cached_property
    def _ridge(self) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, bool]]:
        """Each block counts the same, whatever its units."""
        scale = np.concatenate([np.full(own.shape[1], spread_of(own)) for own in self._blocks])
        basis = (self.features - self.features.mean(axis=0, dtype=np.float64)) / scale
        gram = basis.T @ basis if basis.shape[1] <= len(basis) else basis @ basis.T
        return scale, basis, scipy.linalg.cho_factor(gram + _RIDGE * np.eye(len(gram)))


def doubt_of(probabilities: np.ndarray) -> np.ndarray:
    """[N] the chance that two draws of a row's class differ, and never none."""
    return 1 - np.square(probabilities).sum(axis=1) + _LEAST_DOUBT


def log_likelihoods(probabilities: np.ndarray) -> np.ndarray:
    """Return the [N, K] log-probabilities of each label, allowing for labels that are slips."""
    return np.log((1 - _SLIPS) * probabilities + _SLIPS / probabilities.shape[1])


def _renaming(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The likeliest `Correction.order`. Only classes that the labels bear on can move."""
    classes = probabilities.shape[1]
    order, involved = np.arange(classes), np.union1d(labels, probabilities.argmax(axis=1))
    logs = log_likelihoods(probabilities)[:, involved]
    fits = (labels == involved[:, None]) @ logs + _SWAP_COST * np.eye(len(involved))
    order[involved] = involved[scipy.optimize.linear_sum_assignment(fits, maximize=True)[1]]
    return order
