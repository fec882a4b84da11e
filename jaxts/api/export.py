"""Exporting a model, with its preprocessing."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from jaxts.errors import InputError
from jaxts.models.backbones.bert import Tokens
from jaxts.models.heads import HeadOutput
from jaxts.models.network import Domain, Network
from jaxts.models.parts import Variables
from jaxts.runner.inference import averaged
from jaxts.runner.preprocessing import Preprocessing
from jaxts.runner.refined import Refined
from jaxts.runtime import platform
from jaxts.store import programs
from jaxts.store.exporting import FILES, TOKENIZER, Format, description_of, write_export
from jaxts.store.tensors import serialized

Members = Sequence[tuple[Network, Variables]]


@platform.using(platform.PORTABLE)
def export(
    preprocessing: Preprocessing,
    members: Members,
    refined: Refined | None,
    folder: Path,
    domain: Domain,
    format: Format,
) -> list[str]:
    """Of the `refined` model if there is one. It returns the files beside the description."""
    if format not in FILES:
        raise InputError(f"format must be {' or '.join(map(repr, FILES))}, not {format!r}")
    schema = preprocessing.schema
    weights = serialized(_tensors(preprocessing, members, refined, domain), classes=schema.classes)
    convert = programs.as_jax_export

    def run(network: Network, variables: Variables, rows: jax.Array) -> HeadOutput:
        return (_in_float32(network) if format == "onnx" else network).infer(
            *variables, rows, domain
        )

    def logits(*inputs: jax.Array) -> jax.Array:
        """Of the arguments that `programs.inputs_of` lists."""
        x, tokens = (inputs[0], inputs[1:]) if len(inputs) % 2 else (None, inputs)
        forms = refined.forms if refined else [preprocessing.sees_target]
        rows = preprocessing.traced(x, [*map(Tokens, tokens[::2], tokens[1::2])], domain, forms)
        if refined:
            return refined.of(rows, run)
        return averaged([run(*member, rows[forms[0]]).logits for member in members])

    if format == "onnx":
        programs.require_onnx()
        convert = programs.as_onnx
        preprocessing = dataclasses.replace(
            preprocessing, network=_in_float32(preprocessing.network)
        )
    try:
        program = convert(logits, programs.inputs_of(schema, domain))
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


def _tensors(
    preprocessing: Preprocessing, members: Members, refined: Refined | None, domain: Domain
) -> dict[str, Any]:
    """The arrays that the program uses."""
    parts = [
        {
            "params": {name: part for name, part in params.items() if name != "adversary"},
            "statistics": statistics[domain],
        }
        for params, statistics in (refined.weights.values() if refined else [v for _, v in members])
    ]
    other = not preprocessing.sees_target
    has_other = refined and other in refined.forms
    return {
        **(parts[0] if len(parts) == 1 else {"members": dict(enumerate(parts))}),
        "frozen_backbone": preprocessing.backbone and preprocessing.backbone.variables,
        "scaling": preprocessing.scaling(domain),
        "other_scaling": preprocessing.seeing_target(other).scaling(domain) if has_other else None,
        "correction": refined and refined.correction,
    }


def _in_float32(network: Network) -> Network:
    """On a CPU, onnxruntime has no bfloat16 products."""
    architecture = dataclasses.replace(network.architecture, precision="float32")
    return dataclasses.replace(network, architecture=architecture)
