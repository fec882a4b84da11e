"""Predicting with a run's chosen checkpoint."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import jax
import numpy as np
from flax import nnx

from jaxts.data.dataset import Dataset, Label
from jaxts.data.reading import Data, read
from jaxts.errors import InputError
from jaxts.models.model import Domain, HeadName
from jaxts.models.parts import OwnEncoder, Variables
from jaxts.runs.exporting import write_export
from jaxts.runs.folder import RunFolder
from jaxts.runs.manifest import Manifest
from jaxts.runs.preprocessing import Preprocessing
from jaxts.runs.search.folder import SearchFolder
from jaxts.training.evaluation import confidence_of, logits_on_host


class Predictions(NamedTuple):
    labels: np.ndarray  # [N], in the source's own labels
    confidence: np.ndarray  # [N], the probability of that label
    logits: np.ndarray  # [N, K], in the order of `Predictor.classes`
    ids: Sequence[Label]  # each row's path, its entry in the id column, or its number


class Predictor:
    """A trained classifier with its preprocessing. `jaxts.load` makes one.

    Attributes:
        classes: the source's labels, sorted.
        step: the step of the checkpoint.
        finished: False if the run was cut short, so that a better checkpoint may yet come.
    """

    def __init__(
        self, preprocessing: Preprocessing, variables: Variables, step: int, finished: bool
    ) -> None:
        self._manifest, self._preprocessing = preprocessing.manifest, preprocessing
        self._variables = variables
        self.classes, self.step, self.finished = self._manifest.classes, step, finished

    def read(self, data: Data) -> Dataset:
        """`data` as `predict` takes it. Its `notes` say what was left out."""
        manifest = self._manifest
        dataset = read(
            data,
            name="data",
            labels="ignored",
            label_column=manifest.label_column,
            id_column=manifest.id_column,
            columns=manifest.columns,
        )
        if manifest.is_table:
            return dataset.with_columns(
                manifest.columns,
                manifest.source.width,
                "the run's source",
                may_cut=manifest.open_width,
            )
        if dataset.is_table:
            raise InputError(f"{dataset.name}: holds feature rows, but the run takes images")
        return dataset

    def predict(
        self, data: Data, *, domain: Domain = "target", head: HeadName = "class"
    ) -> Predictions:
        """Classify raw images of any size, or raw feature rows.

        Args:
            data: anything that `jaxts.fit` takes as a target.
            domain: whose BatchNorm statistics and scaling to use.
            head: "class", or "joint" to add up the joint head's two halves.
        """
        self._check(domain, head)
        dataset = self.read(data)
        inputs = self._preprocessing.lazily(dataset, domain)
        logits = logits_on_host(self._manifest.model, self._variables, inputs, domain, head)
        confidence = confidence_of(logits)
        labels = np.array(self.classes)[logits.argmax(axis=1)]
        ids = range(len(dataset)) if dataset.ids is None else dataset.ids
        return Predictions(labels, confidence, logits, ids)

    def export(self, folder: str | os.PathLike[str], *, domain: Domain = "target") -> None:
        """Write the weights, and a `jax.export` program from raw rows of `domain` to logits."""
        self._check(domain, "class")
        params, statistics = self._variables
        params = {name: part for name, part in params.items() if name != "adversary"}

        def logits(inputs: jax.Array) -> jax.Array:
            inputs = self._preprocessing.trace(inputs, domain)
            return self._manifest.model.infer(params, statistics, inputs, domain).logits

        tensors = {
            "params": params,
            "statistics": statistics[domain],
            "frozen_backbone": self._preprocessing.backbone,
            "scaling": self._preprocessing.scaling(domain),
        }
        write_export(Path(folder), self._manifest, domain, logits, tensors)

    def _check(self, domain: Domain, head: HeadName) -> None:
        if domain not in get_args(Domain):
            raise InputError(f"domain must be 'source' or 'target', not {domain!r}")
        if head not in get_args(HeadName):
            raise InputError(f"head must be 'class' or 'joint', not {head!r}")
        method = self._manifest.config.method
        if head == "joint" and method.adversary != "joint":
            raise InputError(f"{method.name} does not train the joint head; use the class head")


def load(folder: str | os.PathLike[str], *, encoder: nnx.Module | None = None) -> Predictor:
    """The classifier that a run or a search chose.

    Args:
        folder: its folder.
        encoder: if the run was given one, a module with the same code. The run has its weights.
    """
    path = Path(folder)
    if (search := SearchFolder(path)).exists():
        chosen = search.chosen()
        manifest = _with_encoder(path, search.trial_manifest(chosen.trial), encoder)
        variables = search.weights(chosen, manifest)
        return Predictor(search.preprocessing(manifest), variables, chosen.step, finished=True)
    run = RunFolder(path)
    manifest = _with_encoder(path, run.manifest(), encoder)
    step = run.chosen(manifest.config)["step"]
    state = run.checkpoints.restore(step, manifest.abstract_state())
    return Predictor(run.preprocessing(manifest), state.variables, step, run.summary() is not None)


def _with_encoder(folder: Path, manifest: Manifest, encoder: nnx.Module | None) -> Manifest:
    layout = manifest.backbone and manifest.backbone.layout
    if encoder is None:
        if layout:
            raise InputError(
                f"{folder}: was trained with your own encoder, whose code is not stored; "
                "open it in Python with jaxts.load(DIR, encoder=...)"
            )
        return manifest
    own = OwnEncoder(encoder, manifest.input_shape)
    if own.layout != layout:
        raise InputError(f"{folder}: was not trained with an encoder of these shapes and constants")
    return dataclasses.replace(manifest, own_encoder=own)
