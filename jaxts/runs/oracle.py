"""Accuracy against target labels. They go no further than this file, and never to the device."""

import numpy as np

from jaxts.data.dataset import Dataset, fingerprint
from jaxts.runs.manifest import Manifest
from jaxts.training.evaluation import logits_on_host
from jaxts.training.step import TrainState


class Oracle:
    def __init__(self, manifest: Manifest, labelled: Dataset) -> None:
        self._labels = labelled.class_indices(manifest.classes)
        self._images = manifest.frame(labelled.images, "target", labelled.name)
        self._model = manifest.model
        self.sha256 = fingerprint(labelled.images, self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def accuracy(self, state: TrainState, rows: np.ndarray | slice = slice(None)) -> float:
        logits = logits_on_host(self._model, state.params, state.statistics, self._images[rows])
        return float(np.mean(logits.argmax(axis=-1) == self._labels[rows]))
