"""What the validators see of one model."""

from typing import NamedTuple

import jax
from jax.typing import ArrayLike

from jaxts.scores import rows
from jaxts.scores.matrices import as_matrix


class Candidate(NamedTuple):
    """One model's arrays, in evaluation mode, on N target rows and S held-out source rows."""

    features: ArrayLike  # [N, D] inputs of the last linear layer
    logits: ArrayLike  # [N, K]
    weights: ArrayLike  # [D, K] kernel of that layer
    source_features: ArrayLike | None = None  # [S, D]
    source_logits: ArrayLike | None = None  # [S, K]
    source_labels: ArrayLike | None = None  # [S] class indices
    pool_probabilities: ArrayLike | None = None  # [N, K] mean prediction of all candidates


def is_finite(candidate: Candidate) -> jax.Array:
    """Whether all that the model itself produced is finite, but for logits of −∞."""
    logits = as_matrix("logits", candidate.logits, N=1, K=2)
    usable = rows.finite_logits(logits)
    usable &= rows.finite(as_matrix("features", candidate.features, N=1, D=1))
    usable &= rows.finite(as_matrix("weights", candidate.weights, D=1, K=1))
    if candidate.source_features is not None:
        usable &= rows.finite(as_matrix("source_features", candidate.source_features, N=1, D=1))
    if candidate.source_logits is not None:
        source_logits = as_matrix("source_logits", candidate.source_logits, N=1, K=2)
        rows.same_size(1, source_logits=source_logits, logits=logits)
        usable &= rows.finite_logits(source_logits)
    return usable
