"""Choosing the rows to ask about: one at random from each of as many clusters.

Clusters are small where the models are in doubt, so most labels go there. Every row still has a
known chance, which lets the answers measure accuracy too.
"""

import warnings

import numpy as np

from jaxts.refining.graph import standardized
from jaxts.refining.refiner import Refiner, doubt_of

_CLASSES_WORTH = 0.4  # beside the features, so that a cluster tends to one predicted class
_EVENNESS = 0.5  # of the mean doubt, added to every row's: a sure model may be wrong


def choose(
    refiner: Refiner,
    probabilities: np.ndarray,
    free: np.ndarray,
    labelled: np.ndarray,
    count: int,
    random: np.random.Generator,
    copies: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`count` of the places that are `free`, in a random order, and each one's cluster's size.

    `probabilities` are the present model's, which has seen the places that are `labelled`.
    `copies` says how many rows each free one stands for, by default itself alone.
    """
    predicted = refiner.probabilities.argmax(axis=2)
    disagreement = (predicted[:, None] != predicted).mean(axis=(0, 1))
    doubt = doubt_of(probabilities) + disagreement
    if len(labelled):
        doubt *= 1 - refiner.graph.likeness(labelled).max(axis=1).clip(0, 1) ** 2
    points = np.hstack([refiner.graph.layout, _CLASSES_WORTH * standardized(probabilities)])
    weights = doubt[free] + _EVENNESS * doubt[free].mean() + 1e-9
    copies = np.ones(len(free), int) if copies is None else copies
    weights = weights * copies * refiner.class_weights()[refiner.unrefined[free].argmax(axis=1)]
    clusters = _clusters(points[free], weights, count, random)
    clusters = [
        clusters[place].repeat(copies[clusters[place]]) for place in random.permutation(count)
    ]
    return free[[*map(random.choice, clusters)]], np.array([*map(len, clusters)])


def _clusters(
    points: np.ndarray, weights: np.ndarray, count: int, random: np.random.Generator
) -> list[np.ndarray]:
    from sklearn.cluster import KMeans  # takes a second to import
    from sklearn.exceptions import ConvergenceWarning

    means = KMeans(count, n_init=1, max_iter=15, random_state=int(random.integers(2**31)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = means.fit_predict(points, sample_weight=weights)
    clusters = [np.flatnonzero(found == cluster) for cluster in np.unique(found)]
    while len(clusters) < count:  # rows repeat, so there are fewer different points
        clusters.sort(key=len)
        clusters += np.array_split(clusters.pop(), 2)
    return clusters
