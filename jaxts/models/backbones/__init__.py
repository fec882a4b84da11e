"""Pretrained networks. Another of a known family is one row of `BACKBONES`."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
from flax import nnx

from jaxts.errors import InputError
from jaxts.models.backbones import bert, dinov2, hub, resnet
from jaxts.models.backbones.colours import IMAGENET
from jaxts.models.backbones.tokenizer import Texts, Tokenizer
from jaxts.models.backbones.weights import Layout, read_weights
from jaxts.models.parts import Part, Variables


class Family(NamedTuple):
    """Networks that differ only in their sizes. The module ends in the family's pooling."""

    module: Callable[..., nnx.Module]
    layout: Layout
    tuning_rate: float = 0.0  # its share of the learning rate, when it is fine-tuned


class Pictures(NamedTuple):
    """The short side is resized, bicubically, so that `share` of it fills the network's input."""

    share: float
    rounds_margin: bool = False  # a half pixel beside the crop goes to even, and not down
    size: int = 224
    smallest: int = 32


class Backbone(NamedTuple):
    repository: str  # on the Hugging Face hub
    revision: str
    family: Family
    takes: Pictures | Texts
    width: int  # of its features
    arguments: Mapping[str, Any]  # of the family's module

    def part(self, *, bfloat16: bool) -> Part[jax.Array]:
        build = functools.partial(self.family.module, width=self.width, **self.arguments)
        return Part(functools.partial(build, bfloat16=bfloat16))

    def files(self, folder: Path | None = None) -> list[Path]:
        """The weights and any tokenizer: in `folder`, or else from the hub."""
        names = [hub.WEIGHTS, hub.TOKENIZER][: 1 + isinstance(self.takes, Texts)]
        return hub.locate(self.repository, self.revision, names, folder)


_DINOV2 = Family(dinov2.Dinov2, dinov2.LAYOUT, tuning_rate=0.01)
_RESNET = Family(resnet.ResNet, resnet.LAYOUT, tuning_rate=0.1)
_BERT = Family(bert.SentenceBert, bert.LAYOUT)

BACKBONES = {
    "dinov2-small": Backbone(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        _DINOV2,
        Pictures(share=0.875, smallest=2 * dinov2.PATCH),
        width=384,
        arguments={"depth": 12, "colours": IMAGENET},
    ),
    "dinov2-base": Backbone(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        _DINOV2,
        Pictures(share=0.875, smallest=2 * dinov2.PATCH),
        width=768,
        arguments={"depth": 12, "colours": IMAGENET},
    ),
    "resnet18": Backbone(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        _RESNET,
        Pictures(share=0.95, rounds_margin=True),
        width=512,
        arguments={"depths": (2, 2, 2, 2), "colours": IMAGENET},
    ),
    "resnet50": Backbone(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        _RESNET,
        Pictures(share=0.95, rounds_margin=True),
        width=2048,
        arguments={"depths": (3, 4, 6, 3), "colours": IMAGENET},
    ),
    "minilm": Backbone(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        _BERT,
        Texts(piece_tokens=256, other_letters=1),
        width=384,
        arguments={"words": 30_522, "opening": 101, "depth": 6, "heads": 12},
    ),
    "minilm-multilingual": Backbone(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        _BERT,
        Texts(piece_tokens=128, other_letters=2),
        width=384,
        arguments={"words": 250_037, "opening": 0, "depth": 12, "heads": 12},
    ),
}
PICTURES = {n: row.takes for n, row in BACKBONES.items() if isinstance(row.takes, Pictures)}
TEXTS = {n: row.takes for n, row in BACKBONES.items() if isinstance(row.takes, Texts)}


class Pretrained(NamedTuple):
    """What a backbone starts from."""

    variables: Variables
    tokenizer: Tokenizer | None = None


def pretrained(name: str, folder: Path | None = None) -> Pretrained:
    """From `folder`, which may be the file of weights itself, or else from the hub."""
    backbone = BACKBONES[name]
    weights, *others = backbone.files(folder)
    variables = _variables(name, weights)
    if not others:
        return Pretrained(variables)
    words = backbone.arguments["words"]
    return Pretrained(variables, Tokenizer.read(others[0], TEXTS[name], words))


def held_in(folder: Path, names: Mapping[str, object]) -> str | None:
    """The first of these backbones whose weights `folder` holds."""
    for name in names if folder.exists() else ():
        with contextlib.suppress(InputError):
            _variables(name, folder / hub.WEIGHTS if folder.is_dir() else folder)
            return name
    return None


def _variables(name: str, path: Path) -> Variables:
    backbone = BACKBONES[name]
    return read_weights(name, path, backbone.family.layout, backbone.part(bfloat16=False).shapes)
