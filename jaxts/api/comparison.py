"""Ranking candidate files by their Transfer Score."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxts.api.candidates import read_candidate
from jaxts.errors import InputError
from jaxts.scores.candidate import is_finite
from jaxts.validators import VALIDATORS, all_values, sampling_error

_FIRST = ("transfer_score", "sampling_error", "hopkins", "mutual_information", "uniformity")


class Scored(NamedTuple):
    path: str
    values: dict[str, float]  # the score, its error and parts, then the other validators


def rank_files(paths: Sequence[str]) -> list[Scored]:
    """Best first and NaN last. Each file is read twice, so that only one is in memory."""
    paths = [file for path in paths for file in _files_in(path)]
    pool = _pool_probabilities(paths)
    scored = [Scored(path, _values(path, pool)) for path in paths]
    scored.sort(key=lambda each: np.nan_to_num(-each.values["transfer_score"], nan=math.inf))
    if math.isnan(scored[0].values["transfer_score"]):
        raise InputError(f"nothing to rank: NaN or infinity in {', '.join(paths)}")
    return scored


def too_close(ranked: Sequence[Scored]) -> bool:
    """Whether the top two differ by at most two standard errors of their difference."""
    if len(ranked) < 2:
        return False
    first, second = ranked[0].values, ranked[1].values
    error = math.hypot(first["sampling_error"], second["sampling_error"])
    return first["transfer_score"] - second["transfer_score"] <= 2 * error


def _files_in(path: str) -> list[str]:
    if not Path(path).is_dir():
        return [path]
    names = sorted(file for file in Path(path).iterdir() if not file.name.startswith("."))
    if not (files := [str(file) for file in names if file.suffix.lower() == ".npz"]):
        raise InputError(f"{path}: holds no .npz file; docs/score.md shows how to save one")
    return files


def _pool_probabilities(paths: Sequence[str]) -> jax.Array | None:
    """Check every file before any is scored, and average the finite ones, if there are several."""
    total, count, first = jnp.zeros(()), 0, None
    for path in paths:
        candidate = read_candidate(Path(path))
        shape = "{:,} rows and {:,} classes".format(*np.shape(candidate.logits))
        first = first or shape
        if shape != first:
            raise InputError(f"not comparable: {path} has {shape}, but {paths[0]} has {first}")
        if is_finite(candidate):
            total, count = total + jax.nn.softmax(candidate.logits), count + 1
        del candidate
    return total / count if count > 1 else None


def _values(path: str, pool: jax.Array | None) -> dict[str, float]:
    candidate = jax.device_put(read_candidate(Path(path)))._replace(pool_probabilities=pool)
    values = jax.jit(all_values)(candidate)
    values["sampling_error"] = sampling_error(candidate.features, candidate.logits).value
    return {name: float(values[name]) for name in (*_FIRST, *VALIDATORS) if name in values}
