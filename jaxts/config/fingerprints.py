"""Recording the pretrained weights and the user's own code that a manifest rests on."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxts.config.manifest import BackboneRecord, Manifest
from jaxts.data.arrays import digest, fingerprint
from jaxts.errors import InputError
from jaxts.methods.base import Method, Terms
from jaxts.methods.forward import Batch
from jaxts.models.backbones import BACKBONES, Pretrained, pretrained
from jaxts.models.network import Network
from jaxts.models.parts import OwnEncoder, Variables
from jaxts.training.step import loss_terms


def with_backbone(
    manifest: Manifest, encoder: nnx.Module | None, weights: Path | None
) -> tuple[Manifest, Pretrained | None]:
    """The manifest with its backbone recorded, and what the backbone starts from."""
    name = manifest.settings["backbone"]
    if (name == "own") != (encoder is not None):
        raise InputError("backbone 'own' goes with the encoder argument of jaxts.fit, and no other")
    if name in BACKBONES:
        start = pretrained(name, weights)
        sha256 = _sha(start.variables)
        if start.tokenizer:
            sha256 = digest([sha256, start.tokenizer.identity])
        return dataclasses.replace(manifest, backbone=BackboneRecord(sha256)), start
    if weights is not None:
        raise InputError(f"backbone-weights needs a backbone: one of {', '.join(BACKBONES)}")
    if encoder is None:
        return manifest, None
    own = OwnEncoder(encoder, manifest.row_shape)
    record = BackboneRecord(digest([_sha(own.init()), own.program]), own.layout)
    return dataclasses.replace(manifest, backbone=record, own_encoder=own), Pretrained(own.init())


def with_method_code(manifest: Manifest) -> Manifest:
    """With a digest of each own method, so that an edited one is not taken for its old self.

    Tracing it now also shows its faults before a folder is made.
    """
    known, trials = {}, list(manifest.trials)
    for number, trial in enumerate(trials):
        if trial.method in manifest.own_methods:
            network, method = manifest.network(number), manifest.recipe(number).method
            row = (network.encoder_inputs,) if trial.architecture.frozen else manifest.row_shape
            shape = (trial.plan.batch_size, *row)
            if (program := (network, jax.tree.structure(method), shape)) not in known:
                known[program] = _program_digest(network, method, shape)
            trials[number] = dataclasses.replace(trial, code=known[program])
    return dataclasses.replace(manifest, trials=tuple(trials))


def _program_digest(network: Network, method: Method, shape: tuple[int, ...]) -> str:
    rows, key = jax.ShapeDtypeStruct(shape, np.float32), jax.random.key(0)
    batch: Any = rows, jax.ShapeDtypeStruct(shape[:1], np.int32), rows
    params = network.shapes.params
    try:
        program = jax.jit(functools.partial(_weighted_terms, network))
        return digest(program.lower(method, params, Batch(*batch), key, 0.0).as_text())
    except Exception as error:  # the user's own code, which can raise anything
        cause = str(error).partition("\n")[0]
        raise InputError(f"the loss of {method.name} cannot be traced: {cause}") from error


def _weighted_terms(
    network: Network, method: Method, params: Any, batch: Batch, key: jax.Array, progress: jax.Array
) -> Terms:
    terms, _ = loss_terms(network, method, params, batch, key)
    for name, term in terms.items():
        if name == "total" or jnp.ndim(term):
            raise ValueError(
                f"terms must be scalars not named 'total'; {name!r} has shape {jnp.shape(term)}"
            )
    return {name: method.term_weight(name, progress) * term for name, term in terms.items()}


def _sha(variables: Variables) -> str:
    return fingerprint(*(np.ravel(leaf) for leaf in jax.tree.leaves(variables)))
