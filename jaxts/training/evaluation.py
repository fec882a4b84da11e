"""Evaluation-mode passes over a whole set of images."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxts.models.cnn import HeadOutput
from jaxts.models.compilation import jit_network
from jaxts.models.model import Domain, HeadName, Model, Params, Statistics
from jaxts.training.devices import gather_rows, split_rows

# A CPU is fastest when activations fit its cache, an accelerator when it has much to do.
_PIXELS_AT_ONCE = {"cpu": 2**15, "accelerator": 2**20}


def infer_all(
    model: Model,
    params: Params,
    statistics: Statistics,
    images: jax.Array | np.ndarray,
    domain: Domain = "target",
    head: HeadName = "class",
) -> HeadOutput:
    """Features and logits of [N, H, W, C] images, a batch at a time to bound memory."""
    count, height, width, _ = images.shape
    pixels = _PIXELS_AT_ONCE["cpu" if jax.default_backend() == "cpu" else "accelerator"]
    batches = math.ceil(count / max(1, pixels // (height * width)))
    size = math.ceil(count / batches)
    # Rows are independent in evaluation mode, so repeats can fill the last batch and be cut off.
    rows = jnp.minimum(jnp.arange(batches * size), count - 1).reshape(batches, size)

    def infer(batch: jax.Array) -> HeadOutput:
        inputs = split_rows(jnp.asarray(images[batch], jnp.float32))
        return model.infer(params, statistics, inputs, domain, head)

    stacked = gather_rows(jax.lax.map(infer, rows))
    return HeadOutput(*(values.reshape(batches * size, -1)[:count] for values in stacked))


def logits_on_host(
    model: Model,
    params: Params,
    statistics: Statistics,
    images: np.ndarray,
    domain: Domain = "target",
    head: HeadName = "class",
) -> np.ndarray:
    """The logits of `infer_all`, jitted, for callers outside traced code."""
    infer = jit_network(infer_all, static_argnames=("model", "domain", "head"))
    return np.asarray(infer(model, params, statistics, images, domain, head).logits)
