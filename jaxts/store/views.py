"""What a model makes of a sample of the data, recorded so that the report needs neither."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxts.errors import InputError
from jaxts.store.tensors import read_tensors, save_tensors

COLORED_CLASSES = 10  # more colours could not be told apart


class View(NamedTuple):
    source_features: np.ndarray
    source_labels: np.ndarray
    target_features: np.ndarray
    target_predicted: np.ndarray
    source_counts: np.ndarray  # [K] rows of each class
    target_counts: np.ndarray  # [K] predictions of each class
    details: dict[str, Any]  # "step", each class's "examples", and any "columns" and "telling"

    def save(self, path: Path) -> None:
        arrays = self._asdict()
        save_tensors(path, arrays, details=arrays.pop("details"))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            arrays, metadata = read_tensors(path)
            return cls(**arrays, details=metadata["details"])
        except (InputError, KeyError, TypeError) as error:
            raise InputError(f"{path}: is damaged; delete it") from error


def largest_classes(counts: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-counts, kind="stable")[:most])
