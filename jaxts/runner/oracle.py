"""Accuracy against target labels. They go no further than this file, and never to the device."""

from collections.abc import Sequence

import numpy as np

from jaxts.data.arrays import Rows, digest, fingerprint, sample_rows, subset
from jaxts.data.dataset import Dataset, Label
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner.inference import averaged_logits


class Oracle:
    """`inputs` are the rows of `labelled`, preprocessed."""

    def __init__(
        self, labelled: Dataset, classes: tuple[Label, ...], inputs: Rows, most_rows: int
    ) -> None:
        self._labels, self._inputs = labelled.class_indices(classes), inputs
        self._sample = sample_rows(len(inputs), most_rows)
        self.sha256 = oracle_sha256(labelled, classes)

    def accuracy(
        self, members: Sequence[tuple[Network, Variables]], *, whole: bool = False
    ) -> float:
        """On a fixed sample of the rows, or on all."""
        rows = slice(None) if whole else self._sample
        logits = averaged_logits(members, subset(self._inputs, rows))
        return float(np.mean(logits.argmax(axis=-1) == self._labels[rows]))


def oracle_sha256(labelled: Dataset, classes: tuple[Label, ...]) -> str:
    return digest([labelled.sha256, fingerprint(labelled.class_indices(classes))])
