"""What labels add to a folder's models. It treats each row alone, in NumPy or traced."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_LEAST_SCORE = 1e-3
_MOST_RIVALS = 2.5


class Correction(NamedTuple):
    weights: np.ndarray  # [C] of the candidates, adding up to 1
    order: np.ndarray  # [K] which of their classes each class is, since some may be swapped
    kernel: np.ndarray  # [D, K] from a row's features to what is added to its scores
    bias: np.ndarray  # [K]

    def scores(self, probabilities: Sequence[Any], features: Any) -> Any:
        """[N, K], about 0 to 1, from each candidate's [N, K] probabilities and [N, D] features."""
        return votes(self.weights, self.order, probabilities) + features @ self.kernel + self.bias

    def logits(self, probabilities: Sequence[Any], features: Any) -> Any:
        return logits_of(self.scores(probabilities, features))


def votes(weights: np.ndarray, order: np.ndarray, probabilities: Sequence[Any]) -> Any:
    """The root of the weighted mean: networks are so sure that a label could not outvote them.

    A long tail of unlikely classes is not let to take all the weight from the likeliest.
    """
    xp = probabilities[0].__array_namespace__()
    roots = xp.sqrt(sum(w * own for w, own in zip(weights, probabilities, strict=True)))[:, order]
    total, top = roots.sum(axis=1, keepdims=True), roots.max(axis=1, keepdims=True)
    return roots / xp.minimum(total, _MOST_RIVALS * top)


def logits_of(scores: Any) -> Any:
    """Squaring undoes the root that `votes` takes."""
    xp = scores.__array_namespace__()
    return 2 * xp.log(xp.maximum(scores, _LEAST_SCORE))


def softmax(logits: Any) -> Any:
    odds = logits.__array_namespace__().exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
