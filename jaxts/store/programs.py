"""A function from raw inputs to logits, as a `jax.export` program or an ONNX model."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxts.data.schema import Schema
from jaxts.errors import InputError, JaxtsError
from jaxts.models.network import Domain

_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
_OPSET = 21
_PROBE: dict[str, Any] = {"N": 3, "H": 37, "W": 50, "T": 7}


class Input(NamedTuple):
    name: str
    shape: tuple[str | int, ...]  # a letter stands for any length
    column: str | None = None  # of text, whose tokens these are


def inputs_of(schema: Schema, domain: Domain) -> list[Input]:
    """The images or any features, and then the ids and the mask of each column of text."""
    width = schema.domain(domain).width
    if not schema.is_table:
        return [Input("images", ("N", "H", "W", width))]
    inputs = [Input("features", ("N", width))] * bool(width)
    for number, column in enumerate(schema.texts, 1):
        own = f"_{number}" * (number > 1)
        inputs += [
            Input(n + own, ("N", f"T{own}"), column) for n in ("input_ids", "attention_mask")
        ]
    return inputs


def as_jax_export(logits_of: Callable[..., jax.Array], inputs: Sequence[Input]) -> bytes:
    scope = jax.export.SymbolicScope()
    shapes = (jax.export.symbolic_shape(",".join(map(str, i.shape)), scope=scope) for i in inputs)
    specs = map(jax.ShapeDtypeStruct, shapes, map(_dtype, inputs))
    return bytes(jax.export.export(jax.jit(logits_of), platforms=_PLATFORMS)(*specs).serialize())


def require_onnx() -> None:
    if importlib.util.find_spec("jax2onnx") is None:
        raise InputError('the onnx format needs jax2onnx; in your clone, pip install ".[onnx]"')


def as_onnx(logits_of: Callable[..., jax.Array], inputs: Sequence[Input]) -> bytes:
    import jax2onnx
    import onnx
    import onnx_ir
    from onnx_ir.passes.common import DeduplicateHashedInitializersPass

    converted = jax2onnx.to_onnx(
        logits_of,
        [jax.ShapeDtypeStruct(own.shape, _dtype(own)) for own in inputs],
        model_name="jaxts",
        opset=_OPSET,
        input_names=[own.name + "_int32" * bool(own.column) for own in inputs],
        output_names=["logits"],
        return_mode="ir",
    )
    # Each pass of a backbone has brought a copy of its weights, and a file holds only 2 GB.
    DeduplicateHashedInitializersPass()(converted)
    model = onnx_ir.to_proto(converted)
    for own, given in zip(inputs, model.graph.input, strict=True):
        if own.column:  # tokenizers' ids are int64 by custom, which JAX does not trace
            cast = onnx.helper.make_node(
                "Cast", [own.name], [given.name], to=onnx.TensorProto.INT32
            )
            model.graph.node.insert(0, cast)
            given.name, given.type.tensor_type.elem_type = own.name, onnx.TensorProto.INT64
    _check(content := model.SerializeToString(), logits_of, inputs)
    return content


def _check(model: bytes, logits_of: Callable[..., jax.Array], inputs: Sequence[Input]) -> None:
    """The converter has rules of its own for each operation, and they change with its version."""
    import onnxruntime

    draws, batch = np.random.default_rng(0), dict[str, np.ndarray]()
    for own in inputs:
        shape = [_PROBE.get(str(axis)[0], axis) for axis in own.shape]
        is_mask = own.name.startswith("attention_mask")
        batch[own.name] = draws.integers(1, 2 if is_mask else 20, shape).astype(_dtype(own))
    expected = jax.jit(logits_of)(*batch.values())
    given = {name: x.astype(np.int64) if x.dtype == np.int32 else x for name, x in batch.items()}
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    # An accelerator rounds the convolutions that give the expected values.
    if not np.allclose(session.run(None, given)[0], expected, atol=0.02 * abs(expected).max()):
        raise JaxtsError("the ONNX model gives other logits than JAX does; try another jax2onnx")


def _dtype(own: Input) -> type:
    return np.int32 if own.column else np.float32
