"""Float64 NumPy versions of the formulas, written for clarity and sharing no code with jaxts."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression


def uniformity(weights):
    vectors = np.asarray(weights, np.float64).T
    ideal = np.arccos(-1 / (len(vectors) - 1))
    errors = []
    for a, b in itertools.permutations(vectors, 2):
        lengths = np.linalg.norm(a) * np.linalg.norm(b)
        angle = np.arccos(np.clip(a @ b / lengths, -1, 1)) if lengths else 0.0
        errors.append((angle - ideal) ** 2)
    return np.mean(errors)


def mutual_information(logits):
    p = softmax(np.asarray(logits, np.float64), axis=1)
    return entropy(p.mean(axis=0)) - entropy(p, axis=1).mean()


def hopkins(features, points, drawn, power=1):
    features, drawn = np.asarray(features, np.float64), np.asarray(drawn)
    u = cdist(points, features).min(axis=1)
    to_rows = cdist(features[drawn], features)
    to_rows[np.arange(len(drawn)), drawn] = np.inf
    w = to_rows.min(axis=1)
    return np.sum(u**power) / (np.sum(u**power) + np.sum(w**power))


def cross_entropy(logits, labels):
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean()


def convolve(images, kernel, padding):
    padded = np.pad(images, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[:2], axis=(1, 2))
    return np.einsum("nhwcij,ijcf->nhwf", windows, kernel, optimize=True)


def _block(layer, x):
    x = convolve(x, layer["kernel"], 1)
    x = (x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + 1e-5)
    x = x * layer["norm"]["scale"] + layer["norm"]["bias"]
    return np.maximum(x, 0.1 * x)


def _pool(x):
    return np.max([x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)], axis=0)


def quick_encoder(params, images):
    """The quick network in training mode, without dropout."""
    a, b, c, d = (params[f"conv{number}"] for number in (1, 2, 3, 4))
    return _pool(_block(d, _block(c, _pool(_block(b, _block(a, images))))))


def quick_head(params, encoded):
    layer = params["body"]["conv1"]
    return (
        _block(layer, encoded).mean((1, 2)) @ params["linear"]["kernel"] + params["linear"]["bias"]
    )


def logistic_regression(strength, **options):
    """scikit-learn's, whose `C` became `1 / alpha` in version 1.10."""
    has_alpha = "alpha" in LogisticRegression().get_params()
    penalty = {"alpha": 1 / strength} if has_alpha else {"C": strength}
    return LogisticRegression(class_weight="balanced", **penalty, **options)
