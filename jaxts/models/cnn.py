"""The convolutional networks: a quick one, and the RCA paper's small and large ones."""

import collections
from typing import NamedTuple

from flax import nnx

from jaxts.errors import InputError
from jaxts.models.architecture import Architecture
from jaxts.models.heads import Head
from jaxts.models.layers import Chain, ConvBlock, GlobalMean, InstanceNorm, Layer, MaxPool, Noise


class _Conv(NamedTuple):
    outputs: int
    size: int = 3
    padding: int = 1


class _Design(NamedTuple):
    encoder: list[_Conv | str]
    head: list[_Conv | str]  # before its linear layer
    smallest_image: int  # below it, pooling and unpadded convolutions leave no pixel
    normalize_logits: bool = False


_NETWORKS = {
    "quick": _Design(
        [*[_Conv(32)] * 2, "pool", "noise", *[_Conv(32)] * 2, "pool"],
        ["noise", _Conv(64), "mean"],
        smallest_image=4,
    ),
    "small": _Design(
        [*[_Conv(64)] * 3, "pool", "noise", *[_Conv(64)] * 3, "pool"],
        ["noise", *[_Conv(64, padding=0)] * 3, "mean"],
        smallest_image=28,
        normalize_logits=True,
    ),
    "large": _Design(
        [
            *[_Conv(128)] * 3,
            *("pool", "noise"),
            *[_Conv(256)] * 3,
            *("pool", "noise"),
            *(_Conv(512, padding=0), _Conv(256, 1, padding=0), _Conv(128, 1, padding=0)),
            "mean",
        ],
        ["dropout"],
        smallest_image=12,
    ),
}


def check(architecture: Architecture) -> None:
    network = _NETWORKS.get(architecture.network)
    if network and architecture.image_size < network.smallest_image:
        raise InputError(
            f"the {architecture.network} network needs an image-size of at least "
            f"{network.smallest_image}, not {architecture.image_size}"
        )


def encoder(architecture: Architecture, channels: int, rngs: nnx.Rngs) -> Layer:
    first = {"instance_norm": InstanceNorm(channels)} if architecture.instance_norm else {}
    parts = _NETWORKS[architecture.network].encoder
    return Chain(**first, **_layers(parts, channels, architecture, rngs))


def head(architecture: Architecture, outputs: int, rngs: nnx.Rngs) -> Head:
    design = _NETWORKS[architecture.network]
    body = Chain(**_layers(design.head, _width(design.encoder), architecture, rngs))
    width = _width(design.encoder + design.head)
    return Head(body, width, outputs, rngs, normalize=design.normalize_logits)


def _layers(
    parts: list[_Conv | str], width: int, architecture: Architecture, rngs: nnx.Rngs
) -> dict[str, Layer]:
    """Named conv1, conv2, pool1 and so on, so that a new layer renames none of another kind."""
    noise, dropout = Noise(architecture.dropout, architecture.noise), Noise(architecture.dropout)
    plain = {"pool": MaxPool(), "mean": GlobalMean(), "noise": noise, "dropout": dropout}
    layers, counts, bfloat16 = {}, collections.Counter[str](), architecture.uses_bfloat16()
    for part in parts:
        if isinstance(part, str):
            kind, layer = part, plain[part]
        else:
            layer = ConvBlock(width, rngs=rngs, bfloat16=bfloat16, **part._asdict())
            kind, width = "conv", part.outputs
        counts[kind] += 1
        layers[f"{kind}{counts[kind]}"] = layer
    return layers


def _width(parts: list[_Conv | str]) -> int:
    return [part.outputs for part in parts if isinstance(part, _Conv)][-1]
