"""The Transfer Score."""

import math
from typing import NamedTuple

import jax
from jax.typing import ArrayLike

from jaxts.errors import InputError
from jaxts.scores.hopkins import DEFAULT_PROBES, hopkins
from jaxts.scores.information import mutual_information
from jaxts.scores.matrices import as_matrix
from jaxts.scores.neighbors import Neighbors
from jaxts.scores.uniformity import uniformity


class TransferScore(NamedTuple):
    """`value = hopkins + mutual_information / ln K − uniformity`, and those parts."""

    value: jax.Array
    uniformity: jax.Array
    hopkins: jax.Array
    mutual_information: jax.Array


def score(
    features: ArrayLike,
    logits: ArrayLike,
    weights: ArrayLike,
    *,
    key: jax.Array | None = None,
    probes: int = DEFAULT_PROBES,
    power: float = 1.0,
    neighbors: Neighbors = "faiss",
) -> TransferScore:
    """Score a classifier on unlabelled target data (Yang et al., ICLR 2024). Higher is better.

    It works eagerly, under `jit`, `scan`, `cond`, `vmap` and `shard_map` (each shard on its own),
    and as an auxiliary output of `grad`. Compare models on the same rows and with the same key. A
    NaN in any input gives a NaN value. It favours confident predictions that split the rows evenly
    among the classes, so on an unbalanced target a worse model may score higher.

    Args:
        features: [N, D] inputs of the last linear layer, in evaluation mode.
        logits: [N, K] outputs of the classifier for the same rows.
        weights: [D, K] kernel of that layer.
        key, probes, power, neighbors: see `hopkins`.

    >>> import jax.numpy as jnp
    >>> features = jnp.array([[4.0, 0.0], [4.0, 0.0], [-4.0, 1.0], [-4.0, 1.0]])
    >>> weights = jnp.array([[9.0, -9.0], [0.0, 0.0]])
    >>> round(float(score(features, features @ weights, weights).value), 4)
    2.0
    """
    features = as_matrix("features", features, N=2, D=1)
    logits = as_matrix("logits", logits, N=1, K=2)
    (rows, width), classes = features.shape, logits.shape[1]
    if len(logits) != rows:
        raise InputError(f"logits has {len(logits)} rows, but features has {rows}")
    weights = as_matrix("weights", weights, D=1, K=1)
    if weights.shape != (width, classes):
        advice = "; transpose it" if weights.shape == (classes, width) else ""
        raise InputError(
            f"weights must have shape [D, K] = [{width}, {classes}] to match features and logits, "
            f"not {list(weights.shape)}{advice}"
        )

    spread = uniformity(weights)
    clustering = hopkins(features, key=key, probes=probes, power=power, neighbors=neighbors)
    information = mutual_information(logits)
    value = clustering + information / math.log(classes) - spread
    return TransferScore(value, spread, clustering, information)
