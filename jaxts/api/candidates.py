"""Reading one model's arrays from an `.npz` file that any framework wrote."""

from pathlib import Path

import jax
import numpy as np

from jaxts.data.formats.npz import Archive
from jaxts.data.opening import PICKLES
from jaxts.errors import InputError
from jaxts.scores.candidate import Candidate
from jaxts.validators import validate

MAX_BYTES = 4 * 2**30  # uncompressed; 100,000 rows of 4,096 features take 1.5 GiB
MAX_CLASSES = 2_000

_REQUIRED = ("features", "logits", "weights")
_NAMES = (*_REQUIRED, "source_features", "source_logits", "source_labels")


def read_candidate(path: Path) -> Candidate:
    """The file's arrays, checked so that every validator accepts them."""
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    if path.suffix.lower() in (*PICKLES, ".safetensors", ".h5", ".keras"):
        advice = "save its features, logits and weights in an .npz, as docs/score.md shows"
        raise InputError(f"{path}: is a framework's own checkpoint; {advice}")
    archive = Archive(path)
    if missing := [name for name in _REQUIRED if name not in archive.sizes]:
        held = ", ".join(archive.sizes) or "nothing"
        raise InputError(f"{path}: has no array named {' or '.join(missing)}; it holds {held}")
    names = [name for name in _NAMES if name in archive.sizes]
    if (size := sum(archive.sizes[name] for name in names)) > MAX_BYTES:
        raise InputError(
            f"{path}: holds {size / 2**30:.1f} GiB of arrays, and the limit is "
            f"{MAX_BYTES / 2**30:g} GiB; save fewer rows"
        )
    arrays = {name: archive.load(name) for name in names}
    try:
        candidate = Candidate(**{name: _cast(name, arrays.pop(name)) for name in names})
        _check(candidate)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return candidate


def _cast(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        # NumPy saves bfloat16 as two raw bytes.
        advice = "; save it as float32" if array.dtype.kind == "V" else ""
        raise InputError(f"{name} must hold real numbers, not {array.dtype}{advice}")
    if name == "source_labels":
        return array.astype(array.dtype.newbyteorder("="))
    with np.errstate(over="ignore"):  # what overflows is scored as NaN
        return array.astype(np.float32, copy=False)


def _check(candidate: Candidate) -> None:
    features, logits, weights = map(np.asarray, candidate[:3])
    if logits.ndim == 2 and logits.shape[1] > MAX_CLASSES:
        raise InputError(f"logits has {logits.shape[1]:,} classes; the limit is {MAX_CLASSES:,}")
    jax.eval_shape(validate, candidate)  # the validators check shapes while they are traced
    classes = logits.shape[1]
    labels = candidate.source_labels
    if labels is not None and not np.isin(labels, np.arange(classes)).all():
        raise InputError(f"source_labels must be class indices from 0 to {classes - 1}")
    if len(weights) == classes and _is_transposed(features, logits, weights):
        raise InputError(
            "weights must have shape [D, K], but logits match features @ weights.T; transpose it"
        )


def _is_transposed(features: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> bool:
    """Whether a square kernel clearly fails to give the logits, and its transpose gives them."""
    step = max(len(features) // 1_000, 1)
    features, logits = features[::step].astype(np.float64), logits[::step].astype(np.float64)

    def unit(matrix: np.ndarray) -> np.ndarray:
        """Without what a bias, a log-softmax or a temperature would change."""
        matrix = matrix - matrix.mean(axis=0)
        matrix = matrix - matrix.mean(axis=1, keepdims=True)
        return matrix / np.linalg.norm(matrix)

    with np.errstate(all="ignore"):  # NaN fails both comparisons
        given, transposed = (
            np.linalg.norm(unit(features @ kernel) - unit(logits))
            for kernel in (weights, weights.T)
        )
    return bool(transposed < 0.02 and given > 0.2)  # bfloat16 logits are off by about 0.005
