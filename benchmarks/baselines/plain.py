"""What a user would do without jaxts: a logistic regression on the source."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

_WIDE = 300  # from here on, rows are embeddings or counts


def plain(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Predicted labels. Rows are scaled to about length 1, and classes weigh alike."""
    width = source.shape[1]
    if width >= _WIDE:
        root = np.sqrt if source.min() >= 0 else np.asarray
        source, target = normalize(root(source)), normalize(root(target))
        middle, size = source.mean(axis=0), np.linalg.norm(source.std(axis=0))
        scaler = FunctionTransformer(lambda x: (x - middle) / size)
    else:
        middle, size = np.median(source, axis=0), source.std(axis=0) + 1e-9
        scaler = FunctionTransformer(lambda x: np.arcsinh((x - middle) / size) / width**0.5)
    model = make_pipeline(scaler, LogisticRegression(C=10, class_weight="balanced", max_iter=300))
    return model.fit(source, labels).predict(target)
