"""The network, and its training, that suit a kind of data."""

from collections.abc import Mapping
from typing import Any

import jax

from jaxts.data.dataset import Dataset
from jaxts.data.image_files import ImageFiles
from jaxts.errors import InputError
from jaxts.runs.config import Config

PHOTO_SIDE = 64  # from this short side on, a pretrained network beats one trained from scratch
_PRETRAINED_SIDE = 224
_SMALLEST_RESNET_SIDE = 32

FEATURE_ROWS: dict[str, Any] = {
    "network": "mlp",
    "steps": 400,
    "eval_every": 50,
    "batch_size": 64,
    "learning_rate": 2e-3,
    "dropout": 0.5,
    "vat_radius": 0.3,
}
FINE_TUNING: dict[str, Any] = FEATURE_ROWS | {
    "steps": 1200,
    "eval_every": 100,
    "batch_size": 32,
    "learning_rate": 1e-3,
    "vat_radius": 0.5,
}


def configure(
    method: str,
    preset: str | None,
    settings: Mapping[str, Any],
    source: Dataset,
    target: Dataset,
    *,
    own_encoder: bool = False,
) -> Config:
    """The settings for this data. Those that would have no effect on it are refused."""
    from_scratch = preset is not None or settings.get("network", "mlp") != "mlp"
    side = 0 if source.is_table else min(_short_side(source), _short_side(target))
    photos = side >= PHOTO_SIDE and not from_scratch
    backbone = settings.get("backbone", "own" if own_encoder else "resnet18" if photos else "none")
    if (backbone == "own") != own_encoder:
        raise InputError("backbone 'own' goes with the encoder argument of jaxts.fit, and no other")

    if backbone == "none":
        defaults = FEATURE_ROWS if source.is_table else {}
    else:
        frozen = settings.get("frozen", not own_encoder and jax.default_backend() == "cpu")
        defaults = (FEATURE_ROWS if frozen or source.is_table else FINE_TUNING) | {
            "backbone": backbone,
            "frozen": frozen,
        }
        if not source.is_table:
            defaults["image_size"] = (
                min(side, _PRETRAINED_SIDE) if own_encoder else _PRETRAINED_SIDE
            )
        if own_encoder:
            defaults["backbone_rate"] = 1.0  # it may not be pretrained
    config = Config.resolve(method, preset, settings, defaults)
    check_for_data(config, source)
    return config


def _short_side(dataset: Dataset) -> int:
    return dataset.x.short_side if isinstance(dataset.x, ImageFiles) else min(dataset.x.shape[1:3])


def check_for_data(config: Config, source: Dataset) -> None:
    architecture = config.architecture
    resnet, mlp = architecture.backbone.startswith("resnet"), architecture.network == "mlp"
    backbone, augmented = architecture.backbone != "none", not config.augmentation.is_off()
    rows = f"{source.name}: holds feature rows, but"
    refusals = {
        f"{rows} the {architecture.network} network takes images": source.is_table and not mlp,
        f"{rows} {architecture.backbone} takes images": source.is_table and resnet,
        f"{rows} augmentation is for images": source.is_table and augmented,
        f"{source.name}: holds images, so the mlp network needs a backbone": (
            mlp and not source.is_table and not backbone
        ),
        f"a backbone goes with the mlp network, not the {architecture.network} one": (
            backbone and not mlp
        ),
        f"{architecture.backbone} needs an image-size of at least {_SMALLEST_RESNET_SIDE}": (
            resnet and architecture.image_size < _SMALLEST_RESNET_SIDE
        ),
        "frozen needs a backbone": architecture.frozen and not backbone,
        "a frozen backbone sees each image once, so augmentation needs --no-frozen": (
            architecture.frozen and augmented
        ),
        "instance-norm is for the convolutional networks": architecture.instance_norm and mlp,
    }
    for message, applies in refusals.items():
        if applies:
            raise InputError(message)
