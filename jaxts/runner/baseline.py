"""A logistic regression on the source, for a folder that has no model which did not adapt."""

import warnings

import numpy as np

from jaxts.data.arrays import Rows, chunks, subset
from jaxts.refining.graph import spread_of
from jaxts.runner.teaching import by_class

_SIDE = 16  # that pixels are averaged down to
_MOST_ROWS, _MOST_VALUES = 10_000, 2**24
_STRENGTH = 3.0  # as the logistic method's, on rows of length 1


def fit_baseline(source: Rows, labels: np.ndarray) -> np.ndarray:
    """[P + 1, K]: the kernel, then the bias. Classes weigh alike."""
    from sklearn.exceptions import ConvergenceWarning  # takes a second to import
    from sklearn.linear_model import LogisticRegression
    from sklearn.utils.class_weight import compute_sample_weight

    kept = by_class(labels, min(_MOST_ROWS, _MOST_VALUES // _flat(source[:1]).shape[1]))
    rows = np.concatenate([*map(_flat, chunks(subset(source, kept)))])
    centre, length = rows.mean(axis=0), spread_of(rows)
    # Scaling the weights does what `C` does, which scikit-learn 1.10 replaces with `alpha`.
    weights = _STRENGTH * compute_sample_weight("balanced", labels[kept])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")  # few rows of each
        model = LogisticRegression().fit((rows - centre) / length, labels[kept], weights)
    kernel = model.coef_.T / length
    fitted = np.vstack([kernel, model.intercept_ - centre @ kernel]).astype("f")
    return np.hstack([0 * fitted, fitted]) if fitted.shape[1] == 1 else fitted


def baseline_logits(fitted: np.ndarray, rows: Rows) -> np.ndarray:
    return np.concatenate([_flat(part) @ fitted[:-1] + fitted[-1] for part in chunks(rows)])


def _flat(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    if rows.ndim == 4 and (side := rows.shape[1]) > _SIDE:
        edges = np.arange(_SIDE + 1) * side // _SIDE
        sums = np.add.reduceat(np.add.reduceat(rows, edges[:-1], axis=1), edges[:-1], axis=2)
        rows = sums / np.outer(np.diff(edges), np.diff(edges)).astype("f")[..., None]
    return rows.reshape(len(rows), -1)
