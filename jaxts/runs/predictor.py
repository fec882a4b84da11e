"""Predicting with a run's chosen checkpoint."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from jaxts.data.dataset import checked_images
from jaxts.data.image_files import read_image
from jaxts.errors import InputError
from jaxts.models.model import Domain, HeadName
from jaxts.runs.folder import RunFolder
from jaxts.training.evaluation import logits_on_host


class Predictions(NamedTuple):
    labels: np.ndarray  # [N], in the source's own labels
    confidence: np.ndarray  # [N], the probability of that label
    logits: np.ndarray  # [N, K], in the order of `Predictor.classes`


class Predictor:
    """A trained classifier with its preprocessing. `jaxts.load` makes one.

    Attributes:
        classes: the source's labels, sorted.
        step: the step of the checkpoint.
        finished: False if the run was cut short, so that a better checkpoint may yet come.
    """

    def __init__(self, folder: RunFolder) -> None:
        self._manifest = folder.manifest()
        self.classes = self._manifest.classes
        self.finished = folder.summary() is not None
        self.step: int = folder.chosen(self._manifest.config)["step"]
        state = folder.checkpoints.restore(self.step, self._manifest.abstract_state())
        self._variables = (state.params, state.statistics)

    def predict(
        self,
        images: ArrayLike,
        *,
        domain: Domain = "target",
        head: HeadName = "class",
        name: str = "images",
    ) -> Predictions:
        """Classify raw images of any size.

        Args:
            images: [N, H, W], [N, H, W, C] or [N, C, H, W].
            domain: whose BatchNorm statistics and pixel range to use.
            head: "class", or "joint" to add up the joint head's two halves.
            name: what error messages call the images.
        """
        self._check(domain, head)
        framed = self._manifest.frame(checked_images(name, images), domain, name)
        return self._classify(framed, domain, head)

    def predict_files(
        self, paths: Sequence[Path], *, domain: Domain = "target", head: HeadName = "class"
    ) -> Predictions:
        """Classify one or more image files, which may differ in size."""
        self._check(domain, head)
        framed = [self._manifest.frame(read_image(path), domain, str(path)) for path in paths]
        return self._classify(np.concatenate(framed), domain, head)

    def _check(self, domain: Domain, head: HeadName) -> None:
        if domain not in get_args(Domain):
            raise InputError(f"domain must be 'source' or 'target', not {domain!r}")
        if head not in get_args(HeadName):
            raise InputError(f"head must be 'class' or 'joint', not {head!r}")
        method = self._manifest.config.method
        if head == "joint" and not method.trains_joint_head:
            raise InputError(f"{method.name} does not train the joint head; use the class head")

    def _classify(self, framed: np.ndarray, domain: Domain, head: HeadName) -> Predictions:
        logits = logits_on_host(self._manifest.model, *self._variables, framed, domain, head)
        confidence = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        return Predictions(np.array(self.classes)[logits.argmax(axis=1)], confidence, logits)


def load(folder: str | os.PathLike[str]) -> Predictor:
    """The classifier that a run chose."""
    return Predictor(RunFolder(Path(folder)))
