"""Evaluation-mode passes over a whole set of images."""

import math

import jax
import jax.numpy as jnp

from jaxts.models.cnn import HeadOutput
from jaxts.models.model import Domain, HeadName, Model, Params, Statistics

_PIXELS_AT_ONCE = 2**15


def infer_all(
    model: Model,
    params: Params,
    statistics: Statistics,
    images: jax.Array,
    domain: Domain = "target",
    head: HeadName = "class",
) -> HeadOutput:
    """Features and logits of [N, H, W, C] images, a batch at a time to bound memory."""
    count, height, width, _ = images.shape
    batches = math.ceil(count / max(1, _PIXELS_AT_ONCE // (height * width)))
    size = math.ceil(count / batches)
    # Rows are independent in evaluation mode, so repeats can fill the last batch and be cut off.
    rows = jnp.minimum(jnp.arange(batches * size), count - 1).reshape(batches, size)

    def infer(batch: jax.Array) -> HeadOutput:
        return model.infer(params, statistics, images[batch].astype(jnp.float32), domain, head)

    stacked = jax.lax.map(infer, rows)
    return HeadOutput(*(values.reshape(batches * size, -1)[:count] for values in stacked))
