"""Accuracy against target labels. They go no further than this file, and never to the device."""

from collections.abc import Sequence

import numpy as np

from jaxts.data.arrays import Rows, digest, fingerprint, sample_rows, subset
from jaxts.data.dataset import Dataset, Label
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner.inference import averaged_logits


class Oracle:
    """`inputs` are the rows of `labelled`, preprocessed.

    Attributes:
        sample: the inputs on which every checkpoint is measured.
    """

    def __init__(
        self, labelled: Dataset, classes: tuple[Label, ...], inputs: Rows, most_rows: int
    ) -> None:
        self._labels, self._inputs = labelled.class_indices(classes), inputs
        self._sampled = sample_rows(len(inputs), most_rows)
        self.sample = subset(inputs, self._sampled)
        self.sha256 = oracle_sha256(labelled, classes)

    def sample_accuracy(self, predicted: np.ndarray) -> float:
        return float(np.mean(predicted == self._labels[self._sampled]))

    def accuracy(self, members: Sequence[tuple[Network, Variables]]) -> float:
        """The accuracy of these models' average on all the rows."""
        return float(np.mean(averaged_logits(members, self._inputs).argmax(axis=1) == self._labels))


def oracle_sha256(labelled: Dataset, classes: tuple[Label, ...]) -> str:
    return digest([labelled.sha256, fingerprint(labelled.class_indices(classes))])
