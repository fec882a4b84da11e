"""The settings of the six tasks in the RCA paper, as its authors' code has them."""

from typing import Any

_RELEASED: dict[str, Any] = {
    "image_size": 32,
    "pad_images": True,
    "schedule": "halving",
    "momentum": 0.9,
    "weight_decay": 1e-4,
    "statistics_rate": 0.01,
    "eval_every": 250,
    "entropy": 0.1,
    "source_joint": 1.0,
    "source_consistency": 1.0,
    "source_alignment": 1e-4,
    "target_alignment": 1e-4,
    "joint_trains_encoder": True,
    "vat_style": "released",
    "ramp": 0.0,
    "target_balance": "source",
    "teacher": 0.0,
    "choose_after": 0.0,
}
_SMALL = _RELEASED | {
    "network": "small",
    "dropout": 0.05,
    "optimizer": "adam",
    "learning_rate": 1e-3,
    "batch_size": 100,
    "steps": 60_000,
    "target_joint": 1.0,
    "target_consistency": 1.0,
    "source_vat": 0.0,
    "target_vat": 1.0,
}
_LARGE = _RELEASED | {
    "network": "large",
    "dropout": 0.5,
    "optimizer": "sgd",
    "learning_rate": 0.1,
    "target_consistency": 0.0,
}

PRESETS: dict[str, dict[str, Any]] = {
    "mnist-svhn": _SMALL
    | {
        "instance_norm": True,
        "noise": 1.0,
        "vat_radius": 3.5,
        "entropy_start": 1 / 15,
        "vat_start": 1 / 15,
        "target_joint_start": 2 / 15,
        "consistency_start": 2 / 15,
        "alignment_start": 6 / 15,
    },
    "svhn-mnist": _SMALL | {"instance_norm": True, "vat_radius": 16.0},
    "mnist-mnistm": _SMALL | {"image_size": 28, "noise": 1.0, "vat_radius": 0.5},
    "syndigits-svhn": _LARGE
    | {
        "batch_size": 64,
        "steps": 93_750,
        "target_joint": 1.0,
        "source_vat": 1.0,
        "target_vat": 1.0,
        "vat_radius": 1.0,
    },
    "cifar-stl": _LARGE
    | {
        "batch_size": 100,
        "steps": 60_000,
        "target_joint": 0.0,
        "source_vat": 1.0,
        "target_vat": 0.1,
        "vat_radius": 3.5,
    },
    "stl-cifar": _LARGE
    | {
        "batch_size": 64,
        "steps": 187_500,
        "target_joint": 0.0,
        "source_vat": 0.1,
        "target_vat": 1.0,
        "vat_radius": 0.75,
    },
}
