"""The Transfer Score as its authors' code computes it, on NumPy and scikit-learn."""

import numpy as np
from scipy.special import entr, softmax
from sklearn.neighbors import NearestNeighbors

PROBE_SHARE = 0.05
_BATCH = 32


def released_score(
    features: np.ndarray, logits: np.ndarray, weights: np.ndarray, point_type: type = np.float64
) -> float:
    """The authors leave the uniform points in float64, which takes scikit-learn's slower path."""
    rows, classes = logits.shape
    probes = int(PROBE_SHARE * rows)
    rng = np.random.default_rng(0)

    index = NearestNeighbors(n_neighbors=2).fit(features)
    points = rng.uniform(features.min(axis=0), features.max(axis=0), (probes, features.shape[1]))
    u = index.kneighbors(points.astype(point_type))[0][:, 0].sum()
    w = index.kneighbors(features[rng.choice(rows, probes, replace=False)])[0][:, 1].sum()

    batches = np.split(softmax(logits, axis=1), range(_BATCH, rows, _BATCH))
    information = np.mean([entr(p.mean(axis=0)).sum() - entr(p).sum() / len(p) for p in batches])

    units = weights / np.linalg.norm(weights, axis=0)
    angles = np.arccos(np.clip(units.T @ units, -1, 1))[~np.eye(classes, dtype=bool)]
    uniformity = np.mean((angles - np.arccos(-1 / (classes - 1))) ** 2)
    return float(u / (u + w) + information / np.log(classes) - uniformity)
