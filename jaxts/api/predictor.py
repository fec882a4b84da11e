"""A trained model: predicting with it, exporting it, and loading it from a folder."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from flax import nnx

from jaxts.api.export import export
from jaxts.config.manifest import Manifest
from jaxts.data.arrays import Rows
from jaxts.data.dataset import Dataset, RowId
from jaxts.data.forms import Data
from jaxts.data.options import ReadOptions
from jaxts.errors import InputError, warn_of
from jaxts.models.network import Domain, HeadName
from jaxts.models.parts import OwnEncoder, Variables
from jaxts.refining.correction import softmax
from jaxts.runner.inference import averaged_logits, confidence_of, infer
from jaxts.runner.keeping import Keeper
from jaxts.runner.preprocessing import Preprocessing
from jaxts.runner.refined import Refined
from jaxts.selection.records import Key, all_evaluations
from jaxts.selection.selector import Selector
from jaxts.store.exporting import DESCRIPTION, Format
from jaxts.store.folder import Folder
from jaxts.store.opening import open_folder

Inputs = Callable[[bool], Rows]


class Predictions(NamedTuple):
    labels: np.ndarray  # [N], in the source's own labels
    confidence: np.ndarray  # [N], the probability of that label
    logits: np.ndarray  # [N, K], in the order of `Predictor.classes`
    ids: Sequence[RowId]  # each row's path, its entry in the id column or the index, or its number

    @property
    def probabilities(self) -> np.ndarray:
        """[N, K], in the order of `Predictor.classes`. They are not calibrated."""
        return softmax(self.logits.astype(np.float64))


class Predictor:
    """A trained classifier with its preprocessing: a result's `model`, or what `load` gives.

    Attributes:
        classes: the source's labels, sorted.
        members: each network whose probabilities it averages, with its weights; often just one.
        method, step: of the first of them, which also gives the `features`.
        refined: None unless `refine` has given it labels. Then it weighs `members` and others.
        finished: False if the run was cut short, so that a better checkpoint may yet come.
        progress: set it to see a frozen backbone's progress on standard error.
    """

    def __init__(
        self,
        manifest: Manifest,
        preprocessing: Preprocessing,
        weights: Mapping[Key, Variables],
        finished: bool = True,
        refined: Refined | None = None,
    ) -> None:
        self.members = [(manifest.network(key[0]), variables) for key, variables in weights.items()]
        (number, self.step), self._schema = next(iter(weights)), manifest.schema
        trial, (self.network, self.variables) = manifest.trials[number], self.members[0]
        self.preprocessing = preprocessing.seeing_target(trial.sees_target)
        self.classes, self.method, self.finished = manifest.schema.classes, trial.method, finished
        self._manifest, self.refined, self.progress = manifest, refined, False

    def read(self, data: Data, **options: Any) -> Dataset:
        """`data` as `predict` takes it. Its `notes` say what was left out.

        Args:
            data: anything that `jaxts.fit` takes as a target.
            **options: `decimal`, `day_first`, `charset`, `header` or `id_column`, as for
                `jaxts.fit`; and `pixel_range`, the values of black and white, such as `(0, 16)`.
        """
        pixels = options.pop("pixel_range", None)
        dataset = self._schema.read(data, ReadOptions.of(options))
        return dataset if pixels is None else dataset.with_pixel_range(*pixels)

    def predict(
        self, data: Data, *, domain: Domain = "target", head: HeadName = "class"
    ) -> Predictions:
        """Classify raw images of any size, raw rows of a table, or a Series of texts.

        What the reader had to leave out or assume comes as a `DataWarning`.

        Args:
            data: anything that `jaxts.fit` takes as a target.
            domain: whose BatchNorm statistics and scaling to use. Labels refine only the target's.
            head: "class", or "joint" to add up the joint head's two halves.
        """
        self._check(domain, head)
        dataset = self._read_aloud(data)
        return self._predictions(dataset, self.inputs(dataset, domain), domain, head)

    def predict_with_features(
        self, data: Data, *, domain: Domain = "target", head: HeadName = "class"
    ) -> tuple[Predictions, np.ndarray]:
        """`predict` and `features`, with one pass through a frozen backbone."""
        self._check(domain, head)
        inputs = self.inputs(dataset := self._read_aloud(data), domain)
        return self._predictions(dataset, inputs, domain, head), self._features(inputs, domain)

    def features(self, data: Data, *, domain: Domain = "target") -> np.ndarray:
        """The [N, D] inputs of the last linear layer. The arguments are those of `predict`."""
        self._check(domain, "class")
        return self._features(self.inputs(self._read_aloud(data), domain), domain)

    def export(
        self, folder: str | os.PathLike[str], *, domain: Domain = "target", format: Format = "jax"
    ) -> list[str]:
        """Write a program from raw inputs of `domain` to logits, and return its files' names.

        `format` is "jax", for a `jax.export` program and the weights, or "onnx".
        """
        self._check(domain, "class")
        refined = self.refined if domain == "target" else None
        written = export(self.preprocessing, self.members, refined, Path(folder), domain, format)
        return [*written, DESCRIPTION]

    def inputs(self, dataset: Dataset, domain: Domain) -> Inputs:
        """What a network takes of `dataset`, by whether it saw the target in training."""
        # Training may have left these very rows' features in the cache.
        use: Any = "none" if self.network.own_encoder else "read"  # whose code may have changed
        keeper = Keeper(self._manifest, use, self.progress)

        def rows(sees_target: bool) -> Rows:
            own = self.preprocessing.seeing_target(sees_target)
            return keeper.rows(own, dataset, domain) if own.backbone else own.apply(dataset, domain)

        return functools.cache(rows)

    def logits(self, inputs: Inputs, domain: Domain = "target", head: HeadName = "class") -> Any:
        if self.refined and domain == "target":
            return self.refined.logits({form: inputs(form) for form in self.refined.forms})
        members = [m for m in self.members if head == "class" or m[0].adversary_kind == "joint"]
        return averaged_logits(members, inputs(self.preprocessing.sees_target), domain, head)

    def _read_aloud(self, data: Data) -> Dataset:
        dataset = self.read(data)
        warn_of(dataset.notes)
        return dataset

    def _features(self, inputs: Inputs, domain: Domain) -> np.ndarray:
        rows = inputs(self.preprocessing.sees_target)
        return np.asarray(infer(self.network, self.variables, rows, domain).features)

    def _predictions(
        self, dataset: Dataset, inputs: Inputs, domain: Domain, head: HeadName
    ) -> Predictions:
        logits = self.logits(inputs, domain, head)
        labels = np.array(self.classes)[logits.argmax(axis=1)]
        ids = range(len(dataset)) if dataset.ids is None else dataset.ids
        return Predictions(labels, confidence_of(logits), logits, ids)

    def _check(self, domain: Domain, head: HeadName) -> None:
        check_domain(domain)
        if head not in get_args(HeadName):
            raise InputError(f"head must be 'class' or 'joint', not {head!r}")
        if head == "joint" and all(
            network.adversary_kind != "joint" for network, _ in self.members
        ):
            raise InputError(f"{self.method} does not train the joint head; use the class head")
        if head == "joint" and self.refined and domain == "target":
            raise InputError("labels refine only the class head; for the joint, give --no-refined")


def check_domain(domain: Domain) -> None:
    if domain not in get_args(Domain):
        raise InputError(f"domain must be 'source' or 'target', not {domain!r}")


def load(
    folder: str | os.PathLike[str], *, encoder: nnx.Module | None = None, refined: bool = True
) -> Predictor:
    """The classifier that a run or a search chose.

    Args:
        folder: its folder, which is left as it is.
        encoder: if the run was given one, a module with the same code. The run has its weights.
        refined: False for the model as it was before `refine` gave it any labels.
    """
    opened = open_folder(Path(folder))
    return stored_model(opened, runnable(opened, encoder), opened.summary(), refined=refined)


def runnable(opened: Folder, encoder: nnx.Module | None) -> Manifest:
    """Its manifest, with the code of any own encoder."""
    manifest, folder = opened.manifest(), opened.path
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
    return manifest


def stored_model(
    folder: Folder, manifest: Manifest, summary: dict[str, Any] | None, *, refined: bool = True
) -> Predictor:
    if summary is not None:
        keys = folder.delivered(summary)
    elif manifest.is_search:
        raise InputError(f"{folder.path}: the search has not finished; repeat its command")
    elif all_evaluations(records := folder.records()):
        keys = [Selector(manifest, records).decide().chosen.key]
    else:
        raise InputError(f"{folder.path}: holds no checkpoint")
    preprocessing = Preprocessing.stored_in(folder, manifest)
    weights = {key: folder.weights(manifest, key) for key in keys}
    with_labels = Refined.stored_in(folder, manifest) if refined else None
    return Predictor(manifest, preprocessing, weights, summary is not None, with_labels)
