"""Whole runs on timm's ResNet-18, which is fetched from the hub."""

import shutil

import jax
import numpy as np
import pytest

import jaxts
from jaxts.models.backbones import pretrained
from tests.models.test_pretrained import locate
from tests.samples import TINY_TABLE, save_images, saved_weights, shifted_bars

pytestmark = pytest.mark.extended
SOURCE, TARGET = shifted_bars()


def test_photos_get_a_frozen_network_that_travels_with_the_run(tmp_path):
    source = save_images(tmp_path / "source", *SOURCE, size=(64, 64))
    target = save_images(tmp_path / "target", *TARGET, size=(80, 64))
    weights = tmp_path / "weights"
    weights.mkdir()
    shutil.copy(locate("resnet18", None), weights / "model.safetensors")
    result = jaxts.fit(
        source, target, backbone_weights=weights, image_size=48, out=tmp_path / "run", **TINY_TABLE
    )
    assert result.oracle_accuracy > 0.9
    shutil.rmtree(weights)

    predictor = jaxts.load(result.folder)
    images = TARGET[0][:3].repeat(8, axis=1).repeat(10, axis=2)[..., None]
    expected = predictor.predict(images)
    assert list(expected.labels) == list(TARGET[1][:3])
    predictor.export(tmp_path / "export")
    program = jax.export.deserialize(bytearray((tmp_path / "export/model.jaxexport").read_bytes()))
    np.testing.assert_allclose(program.call(images.astype("f")), expected.logits, atol=1e-3)


def test_fine_tuning_moves_the_backbone_a_tenth_as_far(tmp_path):
    settings = {"backbone": "resnet18", "frozen": False, "image_size": 32, "flip": 0.5}
    jaxts.fit(SOURCE, TARGET, steps=1, batch_size=8, out=tmp_path, **settings)
    start = pretrained("resnet18").variables.params
    params = saved_weights(tmp_path, 1).params
    # Adam's first step moves a weight by its learning rate.
    moved = jax.tree.map(lambda a, b: np.abs(a - b).max(), params["backbone"], start)
    np.testing.assert_allclose(jax.tree.leaves(moved), 1e-4, rtol=0.05)
    np.testing.assert_allclose(
        np.abs(params["class_head"]["linear"]["bias"]).max(), 1e-3, rtol=0.05
    )
