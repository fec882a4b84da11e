"""The convolutional networks: a quick one, and the RCA paper's small and large ones."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from flax import nnx

from jaxts.errors import InputError
from jaxts.models.architecture import Architecture
from jaxts.models.heads import Head
from jaxts.models.layers import Chain, ConvBlock, GlobalMean, InstanceNorm, Layer, MaxPool, Noise


def check(architecture: Architecture) -> None:
    network = _NETWORKS.get(architecture.network)
    if network and architecture.image_size < network.smallest_image:
        raise InputError(
            f"the {architecture.network} network needs an image-size of at least "
            f"{network.smallest_image}, not {architecture.image_size}"
        )


def encoder(architecture: Architecture, channels: int, rngs: nnx.Rngs) -> Layer:
    first = [InstanceNorm(channels)] if architecture.instance_norm else []
    return Chain(*first, *_NETWORKS[architecture.network].encoder(architecture, channels, rngs))


def head(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    return _NETWORKS[architecture.network].head(architecture, outputs, rngs)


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
