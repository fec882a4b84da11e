import numpy as np
import pytest

from jaxts import InputError
from jaxts.config.defaults import check_for_data, defaults_for, without_auto
from jaxts.config.presets import PRESETS
from jaxts.config.resolving import resolve
from jaxts.data.schema import DomainSchema, Schema
from jaxts.data.transforms.pixels import PixelRange
from jaxts.runtime import platform
from tests.samples import from_arrays

TABLE, DIGITS, PHOTOS = (
    from_arrays("data", np.zeros(shape), [0, 1]) for shape in ((2, 5), (2, 63, 99), (2, 99, 64))
)


def configure(data, preset, settings):
    recipe = resolve("rca", preset, settings, defaults_for(preset, settings, data, data))
    check_for_data(recipe, data)
    return recipe


def chosen(data, preset=None, **settings):
    architecture = configure(data, preset, settings).architecture
    return architecture.network, architecture.backbone, architecture.frozen


def test_the_network_follows_the_data():
    assert chosen(TABLE) == ("mlp", "none", False)
    assert chosen(DIGITS) == ("quick", "none", False)
    assert chosen(PHOTOS) == ("mlp", "dinov2-small", True)
    with platform.using(platform.CUDA):
        assert chosen(PHOTOS) == ("mlp", "dinov2-small", True)


def test_many_classes_and_rows_get_more_room_and_steps():
    many = from_arrays("data", np.zeros((34_500, 1)), np.arange(34_500) % 345)
    sizes = [
        [configure(data, None, {}).settings()[name] for name in ("batch_size", "width", "steps")]
        for data in (TABLE, many)
    ]
    assert sizes == [[64, 256, 400], [256, 512, 1200]]


def test_the_users_choice_wins():
    assert chosen(PHOTOS, network="quick") == chosen(PHOTOS, backbone="none") == chosen(DIGITS)
    assert chosen(PHOTOS, frozen=False) == ("mlp", "dinov2-small", False)
    assert chosen(DIGITS, backbone="resnet50") == ("mlp", "resnet50", True)


@pytest.mark.parametrize("preset", PRESETS)
def test_published_presets_have_no_backbone_and_no_augmentation(preset):
    recipe = configure(PHOTOS, preset, {})
    assert (recipe.architecture.backbone, recipe.augmentation.is_off()) == ("none", True)


@pytest.mark.parametrize(
    ("data", "rows", "settings", "stream"),
    [
        (DIGITS, 30_000, {}, "never"),
        (DIGITS, 300_000, {}, "always"),
        (DIGITS, 300_000, {"stream": "never"}, "never"),
        (PHOTOS, 3_000, {}, "never"),
        (PHOTOS, 3_000, {"frozen": False}, "always"),
    ],
)
def test_auto_is_resolved_and_only_large_data_streams(data, rows, settings, stream):
    domain = DomainSchema("data", rows, 3, "", PixelRange(0, 255))
    schema = Schema((0, 1), None, None, None, domain, domain, False)
    recipe = without_auto(configure(data, None, settings), schema)
    assert (recipe.plan.stream, recipe.architecture.precision) == (stream, "float32")


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (TABLE, {"network": "quick"}, "the quick network takes images"),
        (TABLE, {"backbone": "resnet18"}, "resnet18 takes images"),
        (TABLE, {"flip": 0.5}, "augmentation is for images"),
        (TABLE, {"instance_norm": True}, "instance-norm is for"),
        (DIGITS, {"network": "mlp"}, "needs a backbone"),
        (DIGITS, {"frozen": True}, "frozen needs a backbone"),
        (PHOTOS, {"backbone": "resnet18", "network": "quick"}, "goes with the mlp"),
        (PHOTOS, {"crop": 0.1}, "needs --no-frozen"),
        (PHOTOS, {"image_size": 16}, "image-size of at least 28"),
        (DIGITS, {"framing": "crop"}, "framing crop is for a pretrained network"),
    ],
)
def test_settings_that_cannot_apply_are_refused(data, settings, message):
    with pytest.raises(InputError, match=message):
        chosen(data, **settings)
