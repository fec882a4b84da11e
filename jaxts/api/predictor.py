"""A trained model: predicting with it, exporting it, and loading it from a folder."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import jax
import numpy as np
from flax import nnx

from jaxts.config.manifest import Manifest
from jaxts.data.dataset import Dataset, Label
from jaxts.data.reading import Data
from jaxts.errors import InputError
from jaxts.models.network import Domain, HeadName
from jaxts.models.parts import OwnEncoder, Variables
from jaxts.runner.inference import confidence_of, infer
from jaxts.runner.preprocessing import Preprocessing
from jaxts.selection.records import BASELINE, Key, all_evaluations
from jaxts.selection.selector import Selector
from jaxts.store.exporting import trace_export, write_export
from jaxts.store.folder import Folder, reading
from jaxts.store.opening import open_folder


class Predictions(NamedTuple):
    labels: np.ndarray  # [N], in the source's own labels
    confidence: np.ndarray  # [N], the probability of that label
    logits: np.ndarray  # [N, K], in the order of `Predictor.classes`
    ids: Sequence[Label]  # each row's path, its entry in the id column, or its number


class Predictor:
    """A trained classifier with its preprocessing: a result's `model`, or what `load` gives.

    Attributes:
        classes: the source's labels, sorted.
        method: the name of the method that trained it.
        step: the step of the checkpoint.
        finished: False if the run was cut short, so that a better checkpoint may yet come.
    """

    def __init__(
        self,
        manifest: Manifest,
        preprocessing: Preprocessing,
        key: Key,
        variables: Variables,
        finished: bool = True,
    ) -> None:
        trial, self._schema = manifest.trials[key[0]], manifest.schema
        self.network, self.variables = manifest.network(key[0]), variables
        self.preprocessing = preprocessing.seeing_target(trial.sees_target)
        self.classes, self.method = manifest.schema.classes, trial.method
        self.step, self.finished = key[1], finished

    def read(self, data: Data) -> Dataset:
        """`data` as `predict` takes it. Its `notes` say what was left out."""
        return self._schema.read(data)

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
        rows = self.preprocessing.apply(dataset, domain)
        output = infer(self.network, self.variables, rows, domain, head, features=False)
        logits = np.asarray(output.logits)
        labels = np.array(self.classes)[logits.argmax(axis=1)]
        ids = range(len(dataset)) if dataset.ids is None else dataset.ids
        return Predictions(labels, confidence_of(logits), logits, ids)

    def features(self, data: Data, *, domain: Domain = "target") -> np.ndarray:
        """The [N, D] inputs of the last linear layer. The arguments are those of `predict`."""
        self._check(domain, "class")
        rows = self.preprocessing.apply(self.read(data), domain)
        return np.asarray(infer(self.network, self.variables, rows, domain).features)

    def export(self, folder: str | os.PathLike[str], *, domain: Domain = "target") -> None:
        """Write the weights, and a `jax.export` program from raw rows of `domain` to logits."""
        self._check(domain, "class")
        params, statistics = self.variables
        params = {name: part for name, part in params.items() if name != "adversary"}

        def logits(inputs: jax.Array) -> jax.Array:
            inputs = self.preprocessing.apply(inputs, domain)
            return self.network.infer(params, statistics, inputs, domain).logits

        try:
            program = trace_export(self._schema, domain, logits)
        except Exception as error:
            if self.network.own_encoder is None:
                raise
            raise InputError(f"encoder cannot be traced for any batch size: {error}") from error
        tensors = {
            "params": params,
            "statistics": statistics[domain],
            "frozen_backbone": self.preprocessing.backbone,
            "scaling": self.preprocessing.scaling(domain),
        }
        write_export(Path(folder), self._schema, domain, program, tensors)

    def _check(self, domain: Domain, head: HeadName) -> None:
        if domain not in get_args(Domain):
            raise InputError(f"domain must be 'source' or 'target', not {domain!r}")
        if head not in get_args(HeadName):
            raise InputError(f"head must be 'class' or 'joint', not {head!r}")
        if head == "joint" and self.network.adversary_kind != "joint":
            raise InputError(f"{self.method} does not train the joint head; use the class head")


def load(folder: str | os.PathLike[str], *, encoder: nnx.Module | None = None) -> Predictor:
    """The classifier that a run or a search chose.

    Args:
        folder: its folder, which is left as it is.
        encoder: if the run was given one, a module with the same code. The run has its weights.
    """
    opened = open_folder(Path(folder))
    manifest = opened.manifest()
    layout = manifest.backbone and manifest.backbone.layout
    if encoder is not None:
        manifest = dataclasses.replace(
            manifest, own_encoder=OwnEncoder(encoder, manifest.row_shape)
        )
        if manifest.own_encoder and manifest.own_encoder.layout != layout:
            raise InputError(
                f"{folder}: was not trained with an encoder of these shapes and constants"
            )
    elif layout:
        raise InputError(
            f"{folder}: was trained with your own encoder, whose code is not stored; "
            "open it in Python with jaxts.load(DIR, encoder=...)"
        )
    return stored_model(opened, manifest, opened.summary())


def stored_model(folder: Folder, manifest: Manifest, summary: dict[str, Any] | None) -> Predictor:
    if summary is not None:
        with reading(folder.summary_file):
            key = summary.get("selected_trial", BASELINE), summary["selected_step"]
    elif manifest.is_search:
        raise InputError(f"{folder.path}: the search has not finished; repeat its command")
    elif all_evaluations(records := folder.records()):
        key = Selector(manifest, records).decide().chosen.key
    else:
        raise InputError(f"{folder.path}: holds no checkpoint")
    preprocessing = Preprocessing.stored_in(folder, manifest)
    variables = folder.weights(manifest, key)
    return Predictor(manifest, preprocessing, key, variables, finished=summary is not None)
