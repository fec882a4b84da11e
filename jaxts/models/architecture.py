"""The settings that say which network to build."""

import dataclasses
from typing import Literal

from jaxts.models.backbones import BACKBONES
from jaxts.runtime import platform
from jaxts.settings import setting


@dataclasses.dataclass(frozen=True)
class Architecture:
    """Which network to build, and what it is fed."""

    network: Literal["quick", "small", "large", "mlp", "linear"] = setting(
        "quick", "the network trained from scratch; mlp takes feature rows or a backbone's output"
    )
    image_size: int = setting(16, "side of the network's input, in pixels", at_least=1, at_most=512)
    pad_images: bool = setting(
        False, "zero-pad images that are up to an eighth too small, in place of resizing them"
    )
    framing: Literal["stretch", "crop"] = setting(
        "stretch", "the whole image made square, or its centre as the backbone was trained on"
    )
    reduce_jpeg: bool = setting(True, "decode JPEG files of over 4 megapixels at a reduced size")
    instance_norm: bool = setting(False, "standardise each input image")
    dropout: float = setting(0.0, "dropout rate", at_least=0, below=1)
    noise: float = setting(0.0, "σ of the Gaussian noise that follows dropout", at_least=0)
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "of convolutions and a backbone's products; auto is bfloat16 on GPU and TPU"
    )
    backbone: str = setting(
        "none",
        "a pretrained network before the mlp; own is the encoder given to jaxts.fit",
        names=("none", *BACKBONES, "own"),
    )
    frozen: bool = setting(False, "extract the backbone's features once, in place of training it")
    width: int = setting(256, "units in the mlp's hidden layer", at_least=1, at_most=2**14)

    def uses_bfloat16(self) -> bool:
        if self.precision == "auto":
            return platform.current().bfloat16
        return self.precision == "bfloat16"

    def describe(self) -> str:
        if self.backbone == "none":
            return f"the {self.network} network"
        backbone = "own encoder" if self.backbone == "own" else self.backbone
        return (
            f"the {self.network} network on frozen {backbone}"
            if self.frozen
            else f"all of {backbone}"
        )

    def is_dense(self) -> bool:
        return self.network in ("mlp", "linear")

    def trains_backbone(self) -> bool:
        return self.backbone != "none" and not self.frozen
