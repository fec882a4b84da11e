"""Evaluation-mode passes over a whole set."""

import dataclasses
import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxts.data.arrays import Rows, chunks
from jaxts.models.compilation import jit_network
from jaxts.models.heads import HeadOutput
from jaxts.models.model import Domain, HeadName, Model, Params, Statistics
from jaxts.models.parts import Variables
from jaxts.training.devices import gather_rows, split_rows

Tree = TypeVar("Tree")

# A CPU is fastest when activations fit its cache, an accelerator when it has much to do.
_PIXELS_AT_ONCE = {"cpu": 2**15, "accelerator": 2**20}
_FEWEST_ROWS = 8  # the last layers of a backbone see few pixels of each image
_FEATURES_IN_A_PIXEL = 64  # what a convolution makes of one


def infer_all(
    model: Model,
    params: Params,
    statistics: Statistics,
    inputs: jax.Array | np.ndarray,
    head: HeadName = "class",
) -> HeadOutput:
    """Features and logits of all target rows, in traced code."""
    return _in_batches(lambda batch: model.infer(params, statistics, batch, head=head), inputs)


def logits_on_host(
    model: Model,
    variables: Variables,
    inputs: Rows,
    domain: Domain = "target",
    head: HeadName = "class",
) -> np.ndarray:
    """For any number of rows, which need not fit in memory."""
    infer = _jitted(model, variables, domain, head)
    return _in_chunks(lambda chunk: np.asarray(infer(chunk).logits), inputs)


def features_on_host(
    model: Model, variables: Variables, inputs: Rows, domain: Domain
) -> HeadOutput:
    """As `logits_on_host`, with the features too."""
    return _in_chunks(_jitted(model, variables, domain, "class"), inputs)


def confidence_of(logits: np.ndarray) -> np.ndarray:
    """The softmax probability of each row's predicted class."""
    return 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)


def _jitted(
    model: Model, variables: Variables, domain: Domain, head: HeadName
) -> Callable[[np.ndarray], HeadOutput]:
    """Given only what it uses, one program serves all methods and both domains."""
    params, statistics = dict(variables.params), {"target": variables.statistics[domain]}
    if head == "joint":
        statistics["adversary"] = variables.statistics["adversary"]
    else:
        model = dataclasses.replace(model, adversary_kind=None)
        params.pop("adversary", None)
    infer = jit_network(infer_all, static_argnames=("model", "head"))
    return lambda chunk: infer(model, params, statistics, chunk, head)


def extract_on_host(model: Model, backbone: Variables, inputs: Rows) -> np.ndarray:
    """The features of a frozen backbone."""
    extract = jit_network(_extract_all, static_argnums=0)
    return _in_chunks(lambda chunk: extract(model, backbone, chunk), inputs)


def _extract_all(model: Model, backbone: Variables, inputs: jax.Array) -> jax.Array:
    return _in_batches(lambda batch: model.backbone.infer(*backbone, batch), inputs)


def _in_batches(function: Callable[[jax.Array], Tree], inputs: jax.Array | np.ndarray) -> Tree:
    """A batch at a time, to bound memory."""
    count, *sides, last = inputs.shape
    pixels = math.prod(sides) if sides else math.ceil(last / _FEATURES_IN_A_PIXEL)
    at_once = _PIXELS_AT_ONCE["cpu" if jax.default_backend() == "cpu" else "accelerator"]
    batches = math.ceil(count / max(_FEWEST_ROWS, at_once // pixels))
    size = math.ceil(count / batches)
    # Rows are independent in evaluation mode, so repeats can fill the last batch and be cut off.
    rows = jnp.minimum(jnp.arange(batches * size), count - 1).reshape(batches, size)
    stacked = jax.lax.map(lambda r: function(split_rows(jnp.asarray(inputs[r], jnp.float32))), rows)
    return jax.tree.map(lambda v: v.reshape(batches * size, -1)[:count], gather_rows(stacked))


def _in_chunks(function: Callable[[np.ndarray], Tree], inputs: Rows) -> Tree:
    outputs, size = [], 0
    for chunk in chunks(inputs):
        size = size or len(chunk)  # a shorter last chunk is filled up, to share the compilation
        filled = chunk if len(chunk) == size else np.resize(chunk, (size, *chunk.shape[1:]))
        outputs.append(jax.device_get(function(filled)))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(inputs)], *outputs)
