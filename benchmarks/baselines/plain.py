"""What a user would do without jaxts: a logistic regression on the source."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer, normalize
from sklearn.utils.class_weight import compute_sample_weight

_WIDE = 300  # from here on, rows are embeddings or counts
_STRENGTH = 10  # it scales the weights in place of `C`, which scikit-learn 1.10 deprecates


def plain(
    source: np.ndarray,
    labels: np.ndarray,
    target: np.ndarray,
    known: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Predicted labels. Rows are scaled to about length 1, and classes weigh alike.

    `known` are target rows' numbers and labels, which together weigh a third of the source.
    """
    width = source.shape[1]
    if width >= _WIDE:
        root = np.sqrt if source.min() >= 0 else np.asarray
        source, target = normalize(root(source)), normalize(root(target))
        middle, size = source.mean(axis=0), np.linalg.norm(source.std(axis=0))
        scaler = FunctionTransformer(lambda x: (x - middle) / size)
    else:
        middle, size = np.median(source, axis=0), source.std(axis=0) + 1e-9
        scaler = FunctionTransformer(lambda x: np.arcsinh((x - middle) / size) / width**0.5)
    weights = compute_sample_weight("balanced", labels)
    if known:
        weights = np.append(weights, np.full(len(known[0]), len(labels) / 3 / len(known[0])))
        source, labels = np.vstack([source, target[known[0]]]), np.append(labels, known[1])
    model = LogisticRegression(max_iter=300)
    model.fit(scaler.transform(source), labels, _STRENGTH * weights)
    return model.predict(scaler.transform(target))
