"""Accuracy against target labels. They go no further than this file, and never to the device."""

import numpy as np

from jaxts.data.arrays import Rows, fingerprint, sample_rows, subset
from jaxts.data.dataset import Dataset, Label
from jaxts.models.model import Model
from jaxts.models.parts import Variables
from jaxts.runs.manifest import digest
from jaxts.training.evaluation import logits_on_host


class Oracle:
    """`inputs` are the rows of `labelled`, preprocessed."""

    def __init__(
        self, labelled: Dataset, classes: tuple[Label, ...], inputs: Rows, most_rows: int
    ) -> None:
        self._labels, self._inputs = labelled.class_indices(classes), inputs
        self._sample = sample_rows(len(inputs), most_rows)
        self.sha256 = digest([labelled.sha256, fingerprint(self._labels)])

    def accuracy(self, model: Model, variables: Variables, *, whole: bool = False) -> float:
        """On a fixed sample of the rows, or on all."""
        rows = slice(None) if whole else self._sample
        logits = logits_on_host(model, variables, subset(self._inputs, rows))
        return float(np.mean(logits.argmax(axis=-1) == self._labels[rows]))
