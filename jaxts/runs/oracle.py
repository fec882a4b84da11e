"""Accuracy against target labels. They go no further than this file, and never to the device."""

import functools

import jax
import numpy as np

from jaxts.data.dataset import Dataset, fingerprint
from jaxts.models.convolution import compiler_options
from jaxts.models.model import Model
from jaxts.runs.manifest import Manifest
from jaxts.training.evaluation import infer_all
from jaxts.training.step import TrainState


class Oracle:
    def __init__(self, manifest: Manifest, model: Model, labelled: Dataset) -> None:
        self._labels = labelled.class_indices(manifest.classes)
        self._images = manifest.frame(labelled.images, "target", labelled.name)
        self._infer = jax.jit(
            functools.partial(infer_all, model), compiler_options=compiler_options()
        )
        self.sha256 = fingerprint(labelled.images, self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def accuracy(self, state: TrainState, rows: np.ndarray | slice = slice(None)) -> float:
        logits = self._infer(state.params, state.statistics, self._images[rows]).logits
        return float(np.mean(np.asarray(logits).argmax(axis=-1) == self._labels[rows]))
