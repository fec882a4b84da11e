"""Exporting a model, with its preprocessing."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxts.errors import InputError
from jaxts.models.backbones.bert import Tokens
from jaxts.models.network import Domain, Network
from jaxts.models.parts import Variables
from jaxts.runner.inference import averaged
from jaxts.runner.preprocessing import Preprocessing
from jaxts.store import programs
from jaxts.store.exporting import FILES, TOKENIZER, Format, description_of, write_export
from jaxts.store.tensors import serialized

Members = Sequence[tuple[Network, Variables]]


def export(
    preprocessing: Preprocessing, members: Members, folder: Path, domain: Domain, format: Format
) -> list[str]:
    """It returns the names of the files that it wrote beside the description."""
    if format not in FILES:
        raise InputError(f"format must be {' or '.join(map(repr, FILES))}, not {format!r}")
    schema = preprocessing.schema
    weights = serialized(_tensors(preprocessing, members, domain), classes=schema.classes)
    convert = programs.as_jax_export
    if format == "onnx":
        programs.require_onnx()
        convert, members = programs.as_onnx, [(_in_float32(n), own) for n, own in members]
        preprocessing = dataclasses.replace(
            preprocessing, network=_in_float32(preprocessing.network)
        )
    try:
        program = convert(
            _logits(preprocessing, members, domain), programs.inputs_of(schema, domain)
        )
    except Exception as error:  # the user's own code, which can raise anything
        if preprocessing.network.own_encoder is None:
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(f"encoder cannot be exported for any batch size: {cause}") from error
    files = dict(zip(FILES[format], (program, weights), strict=False))
    if preprocessing.backbone and (tokenizer := preprocessing.backbone.tokenizer):
        files[TOKENIZER] = tokenizer.content
    sha256 = hashlib.sha256(weights + domain.encode()).hexdigest()
    write_export(folder, description_of(schema, domain, sha256), files)
    return list(files)


def _logits(preprocessing: Preprocessing, members: Members, domain: Domain) -> Callable[..., Any]:
    """Of the arguments that `programs.inputs_of` lists."""

    def logits(*inputs: jax.Array) -> jax.Array:
        x, tokens = (inputs[0], inputs[1:]) if len(inputs) % 2 else (None, inputs)
        rows = preprocessing.traced(x, [*map(Tokens, tokens[::2], tokens[1::2])], domain)
        return averaged([network.infer(*own, rows, domain).logits for network, own in members])

    return logits


def _tensors(preprocessing: Preprocessing, members: Members, domain: Domain) -> dict[str, Any]:
    """The arrays that the program uses."""
    parts = [
        {
            "params": {name: part for name, part in params.items() if name != "adversary"},
            "statistics": statistics[domain],
        }
        for _, (params, statistics) in members
    ]
    return {
        **(parts[0] if len(parts) == 1 else {"members": dict(enumerate(parts))}),
        "frozen_backbone": preprocessing.backbone and preprocessing.backbone.variables,
        "scaling": preprocessing.scaling(domain),
    }


def _in_float32(network: Network) -> Network:
    """On a CPU, onnxruntime has no bfloat16 products."""
    architecture = dataclasses.replace(network.architecture, precision="float32")
    return dataclasses.replace(network, architecture=architecture)
