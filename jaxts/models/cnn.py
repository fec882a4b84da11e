"""The convolutional networks: a quick one, and the RCA paper's small and large ones."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
from flax import nnx

from jaxts.errors import InputError
from jaxts.models.layers import (
    BatchNorm,
    Chain,
    ConvBlock,
    GlobalMean,
    InstanceNorm,
    Layer,
    MaxPool,
    Noise,
    he_normal,
)
from jaxts.settings import setting


@dataclasses.dataclass(frozen=True)
class Architecture:
    """Which network to build, and what it is fed."""

    network: Literal["quick", "small", "large"] = setting("quick", "the network")
    image_size: int = setting(16, "side of the network's input, in pixels", at_most=512)
    pad_images: bool = setting(
        False, "zero-pad images that are up to an eighth too small, in place of resizing them"
    )
    instance_norm: bool = setting(False, "standardise each input image")
    dropout: float = setting(0.0, "dropout rate", at_least=0, below=1)
    noise: float = setting(0.0, "σ of the Gaussian noise that follows dropout", at_least=0)
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "of convolutions and their activations; auto is bfloat16 on GPU and TPU"
    )

    def uses_bfloat16(self) -> bool:
        if self.precision == "auto":
            return jax.default_backend() != "cpu"
        return self.precision == "bfloat16"

    def check(self) -> None:
        smallest = _NETWORKS[self.network].smallest_image
        if self.image_size < smallest:
            raise InputError(
                f"the {self.network} network needs an image-size of at least {smallest}, "
                f"not {self.image_size}"
            )

    def encoder(self, channels: int, rngs: nnx.Rngs) -> Layer:
        first = [InstanceNorm(channels)] if self.instance_norm else []
        return Chain(*first, *_NETWORKS[self.network].encoder(self, channels, rngs))

    def head(self, outputs: int, rngs: nnx.Rngs) -> "Head":
        return _NETWORKS[self.network].head(self, outputs, rngs)


class HeadOutput(NamedTuple):
    features: jax.Array  # inputs of the linear layer
    logits: jax.Array


class Head(nnx.Module):
    """A body, a linear layer and, optionally, BatchNorm on the logits."""

    def __init__(
        self, body: Layer, width: int, outputs: int, rngs: nnx.Rngs, *, normalize: bool = False
    ) -> None:
        self.body = body
        self.linear = nnx.Linear(
            width,
            outputs,
            use_bias=not normalize,
            kernel_init=he_normal,
            precision="highest",  # accelerators would round float32
            rngs=rngs,
        )
        self.norm = BatchNorm(outputs) if normalize else Chain()

    def __call__(self, x: jax.Array, key: jax.Array | None) -> HeadOutput:
        features = self.body(x, key)
        return HeadOutput(features, self.norm(self.linear(features), key))


def _blocks(
    architecture: Architecture, rngs: nnx.Rngs, *widths: int, size: int = 3, padding: int = 1
) -> list[Layer]:
    bfloat16 = architecture.uses_bfloat16()
    return [
        ConvBlock(inputs, outputs, rngs, size=size, padding=padding, bfloat16=bfloat16)
        for inputs, outputs in itertools.pairwise(widths)
    ]


def _noise(architecture: Architecture) -> Layer:
    return Noise(architecture.dropout, architecture.noise)


def _quick_encoder(architecture: Architecture, channels: int, rngs: nnx.Rngs) -> list[Layer]:
    return [
        *_blocks(architecture, rngs, channels, 32, 32),
        MaxPool(),
        _noise(architecture),
        *_blocks(architecture, rngs, 32, 32, 32),
        MaxPool(),
    ]


def _quick_head(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    body = Chain(_noise(architecture), *_blocks(architecture, rngs, 32, 64), GlobalMean())
    return Head(body, 64, outputs, rngs)


def _small_encoder(architecture: Architecture, channels: int, rngs: nnx.Rngs) -> list[Layer]:
    return [
        *_blocks(architecture, rngs, channels, 64, 64, 64),
        MaxPool(),
        _noise(architecture),
        *_blocks(architecture, rngs, 64, 64, 64, 64),
        MaxPool(),
    ]


def _small_head(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    body = Chain(
        _noise(architecture), *_blocks(architecture, rngs, 64, 64, 64, 64, padding=0), GlobalMean()
    )
    return Head(body, 64, outputs, rngs, normalize=True)


def _large_encoder(architecture: Architecture, channels: int, rngs: nnx.Rngs) -> list[Layer]:
    return [
        *_blocks(architecture, rngs, channels, 128, 128, 128),
        MaxPool(),
        _noise(architecture),
        *_blocks(architecture, rngs, 128, 256, 256, 256),
        MaxPool(),
        _noise(architecture),
        *_blocks(architecture, rngs, 256, 512, padding=0),
        *_blocks(architecture, rngs, 512, 256, 128, size=1, padding=0),
        GlobalMean(),
    ]


def _large_head(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    return Head(Noise(architecture.dropout), 128, outputs, rngs)


class _Network(NamedTuple):
    encoder: Callable[[Architecture, int, nnx.Rngs], list[Layer]]
    head: Callable[[Architecture, int, nnx.Rngs], Head]
    smallest_image: int  # below it, pooling and unpadded convolutions leave no pixel


_NETWORKS = {
    "quick": _Network(_quick_encoder, _quick_head, 4),
    "small": _Network(_small_encoder, _small_head, 28),
    "large": _Network(_large_encoder, _large_head, 12),
}
