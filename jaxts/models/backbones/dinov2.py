"""DINOv2 (Oquab et al., 2023), a vision transformer, as the transformers library builds it."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxts.models.backbones.colours import Colours
from jaxts.models.backbones.transformer import Attention, FeedForward, LayerNorm, blank, product
from jaxts.models.backbones.weights import Layout
from jaxts.models.layers import Layer

PATCH = 14
_TRAINED_GRID = 37  # patches along a side
_HEAD_SIZE = 64
_EPSILON = 1e-6

LAYOUT = Layout(
    renamed={
        r"^patch_kernel": "embeddings.patch_embeddings.projection.weight",
        r"^patch_bias": "embeddings.patch_embeddings.projection.bias",
        r"^class_token": "embeddings.cls_token",
        r"^positions": "embeddings.position_embeddings",
        r"^norm": "layernorm",
        r"^blocks\.": "encoder.layer.",
        r"attention\.output": "attention.output.dense",
        r"(query|key|value)": r"attention.\1",
        r"gain(\d)": r"layer_scale\1.lambda1",
        r"feed_forward\.up": "mlp.fc1",
        r"feed_forward\.down": "mlp.fc2",
    },
    unused=r"embeddings\.mask_token",
)


class Dinov2(Layer):
    """Maps [N, S, S, 3 or 1] images in [0, 1] to the class token after the last norm.

    Pixels beyond the last whole patch are not seen.
    """

    def __init__(
        self, rngs: nnx.Rngs, *, width: int, depth: int, colours: Colours, bfloat16: bool
    ) -> None:
        self.patch_kernel, self.patch_bias = blank(PATCH, PATCH, 3, width), blank(width)
        self.class_token, self.positions = blank(1, 1, width), blank(1, 1 + _TRAINED_GRID**2, width)
        self.blocks = nnx.Dict({str(n): _Block(width, bfloat16) for n in range(depth)})
        self.norm, self.colours, self.bfloat16 = LayerNorm(width, _EPSILON), colours, bfloat16

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        x, depth = self._tokens(self.colours.normalized(x)), len(self.blocks)
        for n in range(depth):
            block = functools.partial(self.blocks[str(n)], is_last=n == depth - 1)
            # Kept for the gradient, a batch's activations would take over 10 GB.
            x = block(x) if key is None else jax.checkpoint(block)(x)
        return self.norm(x)[:, 0]

    def _tokens(self, images: jax.Array) -> jax.Array:
        count, grid, width = images.shape[0], images.shape[1] // PATCH, len(self.patch_bias)
        patches = images[:, : grid * PATCH, : grid * PATCH]
        patches = patches.reshape(count, grid, PATCH, grid, PATCH * 3).transpose(0, 1, 3, 2, 4)
        patches = patches.reshape(count, grid * grid, PATCH * PATCH * 3)
        kernel = self.patch_kernel[...].reshape(-1, width)
        tokens = product("ntp,pd->ntd", patches, kernel, self.bfloat16) + self.patch_bias[...]

        places, resampling = self.positions[...], jnp.asarray(_bicubic(_TRAINED_GRID, grid))
        square = places[0, 1:].reshape(_TRAINED_GRID, _TRAINED_GRID, width)
        square = product("yr,rcd->ycd", resampling, square, bfloat16=False)
        square = product("xc,ycd->yxd", resampling, square, bfloat16=False)
        first = jnp.broadcast_to(self.class_token[...] + places[:, :1], (count, 1, width))
        return jnp.concatenate([first, tokens + square.reshape(1, -1, width)], axis=1)


class _Block(nnx.Module):
    def __init__(self, width: int, bfloat16: bool) -> None:
        self.norm1, self.norm2 = LayerNorm(width, _EPSILON), LayerNorm(width, _EPSILON)
        self.attention = Attention(width, width // _HEAD_SIZE, bfloat16)
        self.feed_forward = FeedForward(width, bfloat16)
        self.gain1, self.gain2 = blank(width), blank(width)

    def __call__(self, x: jax.Array, is_last: bool) -> jax.Array:
        asking = tokens = self.norm1(x)
        if is_last:  # only the class token goes on, which saves 7% of the work
            x, asking = x[:, :1], tokens[:, :1]
        x += self.gain1[...] * self.attention(asking, tokens)
        return x + self.gain2[...] * self.feed_forward(self.norm2(x))


def _bicubic(length: int, size: int) -> np.ndarray:
    """A [size, length] matrix: PyTorch's bicubic interpolation, which differs from JAX's."""
    centres = (np.arange(size)[:, None] + 0.5) * length / size - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d, a = abs(taps - centres), -0.75
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d**2 + 1, (((d - 5) * d + 8) * d - 4) * a)
    matrix = np.zeros((size, length), np.float32)
    np.add.at(matrix, (np.arange(size)[:, None], taps.clip(0, length - 1)), weights)
    return matrix
