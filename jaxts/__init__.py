"""Unsupervised domain adaptation in JAX, with the model chosen without target labels."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxts.errors import DataWarning, DivergedError, InputError

if TYPE_CHECKING:
    from jaxts import losses, validators
    from jaxts.api.adapt import adapt
    from jaxts.api.classifier import Classifier
    from jaxts.api.describe import describe
    from jaxts.api.evaluate import evaluate
    from jaxts.api.fit import fit
    from jaxts.api.predictor import load
    from jaxts.api.query import query
    from jaxts.api.refine import refine, undo_refine
    from jaxts.api.select import select
    from jaxts.methods.base import Method
    from jaxts.methods.forward import Forward
    from jaxts.scores.hopkins import hopkins
    from jaxts.scores.information import mutual_information
    from jaxts.scores.transfer import TransferScore, score
    from jaxts.scores.uniformity import uniformity

__version__ = "0.2.0"
__all__ = [
    "Classifier",
    "DataWarning",
    "DivergedError",
    "Forward",
    "InputError",
    "Method",
    "TransferScore",
    "adapt",
    "describe",
    "evaluate",
    "fit",
    "hopkins",
    "load",
    "losses",
    "mutual_information",
    "query",
    "refine",
    "score",
    "select",
    "undo_refine",
    "uniformity",
    "validators",
]

# Imported on first use, so that scoring alone loads nothing but JAX.
_LAZY = {
    "Classifier": "api.classifier",
    "Forward": "methods.forward",
    "Method": "methods.base",
    "TransferScore": "scores.transfer",
    "adapt": "api.adapt",
    "describe": "api.describe",
    "evaluate": "api.evaluate",
    "fit": "api.fit",
    "hopkins": "scores.hopkins",
    "load": "api.predictor",
    "mutual_information": "scores.information",
    "query": "api.query",
    "refine": "api.refine",
    "score": "scores.transfer",
    "select": "api.select",
    "undo_refine": "api.refine",
    "uniformity": "scores.uniformity",
}


def __getattr__(name: str) -> Any:
    if name in ("losses", "validators"):
        return importlib.import_module(f"jaxts.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'jaxts' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jaxts.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
