"""Everything that training starts from, worked out before the run folder is touched."""

import dataclasses
import os
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx

from jaxts.data.arrays import fingerprint, sample_rows, subset
from jaxts.errors import InputError
from jaxts.models import pretrained
from jaxts.models.parts import OwnEncoder, Variables
from jaxts.runs.inputs import Inputs
from jaxts.runs.manifest import BackboneRecord, Manifest, digest
from jaxts.runs.oracle import Oracle
from jaxts.runs.preprocessing import Preprocessing
from jaxts.training.loop import TrainingData


class Setup(NamedTuple):
    manifest: Manifest
    preprocessing: Preprocessing
    pretrained: Variables | None  # of a backbone that trains
    data: TrainingData
    oracle: Oracle | None


def with_backbone(
    manifest: Manifest, encoder: nnx.Module | None, weights: str | os.PathLike[str] | None
) -> tuple[Manifest, Variables | None]:
    """The manifest with its backbone recorded, and the variables that the backbone starts from."""
    name = manifest.config.architecture.backbone
    if name == "resnet18" or name == "resnet50":
        path = pretrained.locate(name, None if weights is None else Path(weights))
        variables = Variables(*pretrained.read_weights(name, path))
        return dataclasses.replace(manifest, backbone=BackboneRecord(_sha(variables))), variables
    if weights is not None:
        raise InputError("backbone-weights needs a backbone of resnet18 or resnet50")
    if encoder is None:
        return manifest, None
    own = OwnEncoder(encoder, manifest.input_shape)
    record = BackboneRecord(digest([_sha(own.init()), own.program]), own.layout)
    return dataclasses.replace(manifest, backbone=record, own_encoder=own), own.init()


def prepare(
    manifest: Manifest, backbone: Variables | None, inputs: Inputs, *, progress: bool = False
) -> Setup:
    frozen, trained = (backbone, None) if manifest.config.architecture.frozen else (None, backbone)
    preprocessing = Preprocessing.learn(
        manifest, frozen, inputs.source, inputs.target, progress=progress
    )
    source = preprocessing.stored(inputs.source, "source", progress=progress)
    target = preprocessing.stored(inputs.target, "target", progress=progress)
    scored = subset(target, sample_rows(len(target), manifest.config.plan.score_rows))
    data = TrainingData(source, inputs.source.class_indices(manifest.classes), target, scored)

    oracle = None
    if (labelled := inputs.oracle) is not None:
        same = labelled.x is inputs.target.x
        rows = target if same else preprocessing.stored(labelled, "target", progress=progress)
        oracle = Oracle(labelled, manifest.classes, rows, manifest.config.plan.score_rows)
    return Setup(manifest, preprocessing, trained, data, oracle)


def _sha(variables: Variables) -> str:
    return fingerprint(*(np.ravel(leaf) for leaf in jax.tree.leaves(variables)))
