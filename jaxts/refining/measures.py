"""How well a model does on rows whose labels it has not seen."""

from typing import NamedTuple, Self

import numpy as np

from jaxts.refining.estimate import Estimate, wilson

_BINS = 10


class ClassFigures(NamedTuple):
    rows: int  # that have this label
    recall: Estimate | None  # None if there are none
    precision: Estimate | None  # None if it is never predicted
    f1: float | None


class Bin(NamedTuple):
    """Rows of about the same confidence."""

    rows: int
    confidence: float
    accuracy: float


class Measures(NamedTuple):
    accuracy: Estimate
    balanced_accuracy: Estimate  # the mean recall of the classes that have rows
    classes: list[ClassFigures]
    confusion: np.ndarray  # [K, K] rows of each true class, by the predicted one
    calibration: list[Bin]  # in tenths of confidence, without those that are empty
    calibration_error: float  # the bins' mean distance between confidence and accuracy

    @classmethod
    def of(
        cls, labels: np.ndarray, predicted: np.ndarray, confidence: np.ndarray, classes: int
    ) -> Self:
        confusion = np.zeros((classes, classes), np.int32)
        np.add.at(confusion, (labels, predicted), 1)
        hits, true, named = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        there, right = true > 0, predicted == labels
        # As many rows of equal weight would measure the mean recall as well.
        effective = there.sum() ** 2 / (1 / true[there]).sum()
        places = np.minimum(_BINS * confidence, _BINS - 1).astype(int)
        bins = [
            Bin(int(own.sum()), float(confidence[own].mean()), float(right[own].mean()))
            for own in (places == place for place in np.unique(places))
        ]
        return cls(
            wilson(right.mean(), len(labels)),
            wilson(np.mean(hits[there] / true[there]), effective),
            [*map(_figures, hits.tolist(), true.tolist(), named.tolist())],
            confusion,
            bins,
            sum(own.rows * abs(own.confidence - own.accuracy) for own in bins) / len(labels),
        )


def _figures(hits: int, true: int, named: int) -> ClassFigures:
    recall, precision = (wilson(hits / rows, rows) if rows else None for rows in (true, named))
    return ClassFigures(
        true, recall, precision, 2 * hits / (true + named) if true + named else None
    )
