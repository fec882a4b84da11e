"""Pretrained networks. Another of a known family is one row of `BACKBONES`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
from flax import nnx

from jaxts.models.backbones import hub, timm
from jaxts.models.backbones.resnet import ResNet
from jaxts.models.parts import Part, Variables


class Backbone(NamedTuple):
    repository: str  # on the Hugging Face hub
    build: Callable[..., nnx.Module]
    width: int  # of its features
    image_size: int = 224
    smallest_image: int = 32

    def part(self, *, bfloat16: bool) -> Part[jax.Array]:
        return Part(functools.partial(self.build, bfloat16=bfloat16))


BACKBONES = {
    "resnet18": Backbone(
        "timm/resnet18.a1_in1k",
        functools.partial(ResNet, depths=(2, 2, 2, 2), bottleneck=False),
        width=512,
    ),
    "resnet50": Backbone(
        "timm/resnet50.a1_in1k",
        functools.partial(ResNet, depths=(3, 4, 6, 3), bottleneck=True),
        width=2048,
    ),
}


def pretrained(name: str, folder: Path | None = None) -> Variables:
    """The weights in `folder`, which may be their file itself, or else those on the hub."""
    backbone = BACKBONES[name]
    path = hub.locate(backbone.repository, folder)
    return timm.read_weights(name, path, backbone.part(bfloat16=False).shapes)
