"""Float64 versions of the validators, on all rows, sharing no code with jaxts."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import RidgeClassifier


def _probabilities(logits):
    return softmax(np.asarray(logits, np.float64), axis=1)


def _off_diagonal(matrix):
    return matrix[~np.eye(len(matrix), dtype=bool)].reshape(len(matrix), -1)


def mmd(target, source):
    both, n = np.concatenate([target, source]), len(target)
    squared = cdist(both, both, "sqeuclidean")
    k = np.mean([np.exp(-squared / (c * squared.mean())) for c in (0.25, 0.5, 1, 2, 4)], axis=0)
    return _off_diagonal(k[:n, :n]).mean() + _off_diagonal(k[n:, n:]).mean() - 2 * k[:n, n:].mean()


def proxy_a_distance(folds):
    folds = np.asarray(folds, np.float64)
    a, b = folds / np.sqrt(folds.var(axis=(0, 1)).sum())
    domain = np.arange(len(a)) < len(a) / 2
    accuracy = [RidgeClassifier().fit(x, domain).score(y, domain) for x, y in [(a, b), (b, a)]]
    return 2 * (1 - 2 * (1 - np.mean(accuracy)))


def entropy(logits):
    return stats.entropy(_probabilities(logits), axis=1).mean()


def bnm(logits):
    return np.linalg.norm(_probabilities(logits), "nuc") / np.sqrt(len(logits) * min(logits.shape))


def snd(logits):
    p = _probabilities(logits)
    return entropy(_off_diagonal(1 - cdist(p, p, "cosine")) / 0.05)
