"""An evaluation-mode pass over a whole set, a batch at a time to bound memory."""

import math

import jax
import jax.numpy as jnp

from jaxts.models.heads import HeadOutput
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runtime import platform
from jaxts.training.devices import gather_rows, split_rows

FEWEST_ROWS = 8  # the last layers of a backbone see few pixels of each image
_FEATURES_IN_A_PIXEL = 64  # what a convolution makes of one


def rows_at_once(shape: tuple[int, ...]) -> int:
    """The best size of a batch from a set of this shape."""
    _, *sides, last = shape
    pixels = math.prod(sides) if sides else math.ceil(last / _FEATURES_IN_A_PIXEL)
    return max(FEWEST_ROWS, platform.current().pixels_at_once // pixels)


def infer_all(network: Network, variables: Variables, inputs: jax.Array) -> HeadOutput:
    """Features and logits of all target rows."""

    def infer(rows: jax.Array) -> HeadOutput:
        return network.infer(*variables, split_rows(inputs[rows].astype(jnp.float32)))

    count = len(inputs)
    batches = math.ceil(count / rows_at_once(inputs.shape))
    size = math.ceil(count / batches)
    # Rows are independent in evaluation mode, so repeats can fill the last batch and be cut off.
    rows = jnp.minimum(jnp.arange(batches * size), count - 1).reshape(batches, size)
    stacked = gather_rows(jax.lax.map(infer, rows))
    return jax.tree.map(lambda v: v.reshape(batches * size, -1)[:count], stacked)
