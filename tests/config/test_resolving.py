import json

import numpy as np
import pytest

from jaxts import InputError
from jaxts.config.presets import PRESETS
from jaxts.config.resolving import resolve
from jaxts.methods import METHODS

COLUMNS = (
    "network optimizer learning_rate batch_size steps target_joint target_consistency source_vat "
    "target_vat vat_radius dropout noise instance_norm"
)
PUBLISHED = {
    "mnist-svhn": ("small", "adam", 1e-3, 100, 60_000, 1, 1, 0, 1, 3.5, 0.05, 1, True),
    "svhn-mnist": ("small", "adam", 1e-3, 100, 60_000, 1, 1, 0, 1, 16, 0.05, 0, True),
    "mnist-mnistm": ("small", "adam", 1e-3, 100, 60_000, 1, 1, 0, 1, 0.5, 0.05, 1, False),
    "syndigits-svhn": ("large", "sgd", 0.1, 64, 93_750, 1, 0, 1, 1, 1, 0.5, 0, False),
    "cifar-stl": ("large", "sgd", 0.1, 100, 60_000, 0, 0, 1, 0.1, 3.5, 0.5, 0, False),
    "stl-cifar": ("large", "sgd", 0.1, 64, 187_500, 0, 0, 0.1, 1, 0.75, 0.5, 0, False),
}


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_hold_the_published_settings(preset):
    settings = resolve("rca", preset, {}).settings()
    assert tuple(settings[name] for name in COLUMNS.split()) == PUBLISHED[preset]
    assert (settings["vat_style"], settings["joint_trains_encoder"]) == ("released", True)
    assert (settings["momentum"], settings["entropy"], settings["ramp"]) == (0.9, 0.1, 0)
    assert settings.items() >= PRESETS[preset].items()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("preset", [None, *PRESETS])
def test_settings_override_a_preset_and_survive_json(method, preset):
    config = resolve(method, preset, {"steps": np.int64(7), "instance_norm": False})
    assert (config.plan.steps, config.architecture.instance_norm) == (7, False)
    assert resolve(method, None, json.loads(json.dumps(config.settings()))) == config


@pytest.mark.parametrize(
    ("method", "preset", "settings", "message"),
    [
        ("gan", None, {}, "choose from rca, source-only"),
        ("rca", "svhn_mnist", {}, "choose from mnist-svhn, svhn-mnist, "),
        ("rca", "", {}, "there is no preset"),
        ("rca", None, {"stpes": 1}, "did you mean steps"),
        ("source-only", None, {"entropy": 1}, "source-only has no setting 'entropy'"),
        ("rca", None, {"steps": 0}, "steps must be at least 1, not 0"),
        ("rca", None, {"steps": 1.5}, "steps must be a whole number"),
        ("rca", None, {"learning_rate": float("nan")}, "learning-rate must be a finite number"),
        ("rca", None, {"dropout": 1}, "dropout must be below 1"),
        ("rca", None, {"early_stop": "no"}, "early-stop must be true or false"),
        ("rca", None, {"network": "big"}, "one of quick, small, large"),
        ("rca", None, {"network": "small"}, "image-size of at least 28"),
        ("rca", None, {"vat_start": 0.8}, "add up to at most 1"),
    ],
)
def test_bad_settings_are_named(method, preset, settings, message):
    with pytest.raises(InputError, match=message):
        resolve(method, preset, settings)
