"""The network, and its training, that suit a kind of data."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxts.data.dataset import Dataset
from jaxts.data.schema import Schema
from jaxts.errors import InputError
from jaxts.methods import Logistic
from jaxts.models.architecture import Architecture
from jaxts.models.backbones import BACKBONES, PICTURES, TEXTS, held_in
from jaxts.runtime import platform
from jaxts.training.recipe import Recipe

PHOTO_SIDE = 64  # from this short side on, a pretrained network beats one trained from scratch
_PHOTO_BACKBONE, _TEXT_BACKBONE = "dinov2-small", "minilm"
_LARGEST_OWN_SIDE = 224

FEATURE_ROWS: dict[str, Any] = {
    "network": "mlp",
    "steps": 400,
    "eval_every": 50,
    "batch_size": 64,
    "learning_rate": 2e-3,
    "dropout": 0.5,
    "vat_radius": 0.3,
}
FINE_TUNING = FEATURE_ROWS | {
    "steps": 1200,
    "eval_every": 100,
    "batch_size": 32,
    "learning_rate": 1e-3,
    "vat_radius": 0.5,
}


def defaults_for(
    preset: str | None,
    settings: Mapping[str, Any],
    source: Dataset,
    target: Dataset,
    *,
    own_encoder: bool = False,
    weights: Path | None = None,
) -> dict[str, Any]:
    """`weights` is the user's folder of pretrained ones."""
    from_scratch = preset is not None or settings.get("network", "mlp") not in ("mlp", "linear")
    side = 0 if source.is_table else min(source.short_side, target.short_side)
    if "backbone" in settings or own_encoder:
        backbone = settings.get("backbone", "own")
    elif source.texts is not None:
        backbone = (weights and held_in(weights, TEXTS)) or _TEXT_BACKBONE
    elif side >= PHOTO_SIDE and not from_scratch:
        backbone = (weights and held_in(weights, PICTURES)) or _PHOTO_BACKBONE
    else:
        backbone = "none"
    if backbone == "none":
        return _for_rows(source) if source.is_table else {}

    frozen = settings.get("frozen", not own_encoder)
    defaults = _for_rows(source) if frozen or source.is_table else FINE_TUNING
    defaults = defaults | {"backbone": backbone, "frozen": frozen}
    if backbone in PICTURES:
        defaults["image_size"] = PICTURES[backbone].size
        defaults["framing"] = "stretch" if settings.get("pad_images") else "crop"
        if not frozen:
            defaults["backbone_rate"] = BACKBONES[backbone].family.tuning_rate
    elif not source.is_table:
        defaults["image_size"] = min(side, _LARGEST_OWN_SIDE)
    if own_encoder:
        defaults["backbone_rate"] = 1.0  # it may not be pretrained
    return defaults


def _for_rows(source: Dataset) -> dict[str, Any]:
    """With many classes, a batch must hold most of them and the last layer keep them apart."""
    classes = len(source.classes())
    room = 1 << (classes - 1).bit_length()
    longer = round(min(4, max(1, len(source) / 5_000) ** 0.5))
    return FEATURE_ROWS | {
        "batch_size": min(256, max(64, room)),
        "width": min(1024, max(256, room)),
        **{name: longer * FEATURE_ROWS[name] for name in ("steps", "eval_every")},
        "teacher_fades": classes > 2,  # left alone, two classes drift to whatever splits the rows
    }


def without_auto(recipe: Recipe, schema: Schema) -> Recipe:
    """With what "auto" comes to for this data on this machine."""
    plan, architecture = recipe.plan, recipe.architecture
    if plan.stream == "auto":
        large = _prepared_bytes(recipe, schema) > platform.current().resident_bytes
        plan = dataclasses.replace(plan, stream="always" if large else "never")
    precision: Any = "bfloat16" if architecture.uses_bfloat16() else "float32"
    architecture = dataclasses.replace(architecture, precision=precision)
    return dataclasses.replace(recipe, plan=plan, architecture=architecture)


def _prepared_bytes(recipe: Recipe, schema: Schema) -> int:
    architecture, target = recipe.architecture, schema.target.rows
    rows = schema.source.rows + target + min(target, recipe.plan.score_rows)
    if schema.is_table:
        return rows * 4 * (schema.width + embedded_width(schema, architecture))
    if architecture.frozen and architecture.backbone in BACKBONES:
        return rows * 4 * BACKBONES[architecture.backbone].width
    return rows * 2 * math.prod(schema.row_shape(architecture.image_size))


def embedded_width(schema: Schema, architecture: Architecture) -> int:
    """How many features a row's texts add to its others."""
    name = architecture.backbone
    return len(schema.texts) * BACKBONES[name].width if name in TEXTS else 0


def check_for_data(recipe: Recipe, source: Dataset) -> None:
    """Refuse settings that would have no effect on this data."""
    architecture = recipe.architecture
    known, mlp = PICTURES.get(architecture.backbone), architecture.is_dense()
    backbone, augmented = architecture.backbone != "none", not recipe.augmentation.is_off()
    smallest = known.smallest if known else 0
    solved = isinstance(recipe.method, Logistic)
    rows = f"{source.name}: holds feature rows, but"
    has_texts, takes_texts = source.texts is not None, architecture.backbone in TEXTS
    refusals = {
        f"{source.name}: holds free text, which needs a backbone of {' or '.join(TEXTS)}; "
        "or give its column as --ignore-column": has_texts and not takes_texts,
        f"{source.name}: holds no free text for {architecture.backbone}; give a --text-column": (
            takes_texts and not has_texts
        ),
        f"{architecture.backbone} is always frozen": takes_texts and not architecture.frozen,
        f"{recipe.method.name} needs feature rows or a frozen backbone": (
            solved and (architecture.trains_backbone() or not (source.is_table or backbone))
        ),
        "the linear network goes with the methods logistic and teacher, and they with it": (
            solved != (architecture.network == "linear")
        ),
        f"{rows} the {architecture.network} network takes images": source.is_table and not mlp,
        f"{rows} {architecture.backbone} takes images": source.is_table and known,
        f"{rows} augmentation is for images": source.is_table and augmented,
        f"{source.name}: holds images, so the mlp network needs a backbone": (
            mlp and not source.is_table and not backbone
        ),
        f"a backbone goes with the mlp network, not the {architecture.network} one": (
            backbone and not mlp
        ),
        f"{architecture.backbone} needs an image-size of at least {smallest}": (
            architecture.image_size < smallest
        ),
        "framing crop is for a pretrained network, and does not go with pad-images": (
            architecture.framing == "crop" and (not known or architecture.pad_images)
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
