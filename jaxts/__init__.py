"""Unsupervised domain adaptation in JAX, with the model chosen without target labels."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxts import validators
from jaxts.errors import DivergedError, InputError
from jaxts.scores.hopkins import hopkins
from jaxts.scores.information import mutual_information
from jaxts.scores.transfer import TransferScore, score
from jaxts.scores.uniformity import uniformity

if TYPE_CHECKING:
    from jaxts.runs.fit import fit
    from jaxts.runs.predictor import load
    from jaxts.runs.search.adapt import adapt, select

__version__ = "0.1.0"
__all__ = [
    "DivergedError",
    "InputError",
    "TransferScore",
    "adapt",
    "fit",
    "hopkins",
    "load",
    "mutual_information",
    "score",
    "select",
    "uniformity",
    "validators",
]

# Imported on first use, so that scoring alone loads neither Flax nor Orbax.
_LAZY = {
    "fit": "jaxts.runs.fit",
    "load": "jaxts.runs.predictor",
    "adapt": "jaxts.runs.search.adapt",
    "select": "jaxts.runs.search.adapt",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'jaxts' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
