"""Extracting a frozen backbone's features, with a small made-up DINOv2."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxts
from jaxts.data.image_files import ImageFiles
from tests.samples import Killed, save_images, shifted_bars
from tests.tiny_backbones import tiny

SOURCE, TARGET = shifted_bars()
SETTINGS = {"method": "logistic", "image_size": 28}


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    source = save_images(folder / "source", *SOURCE, size=(64, 64))
    target = save_images(folder / "target", *TARGET, size=(80, 64))
    with tiny("dinov2-small", folder):

        def fit(out, **changes):
            return jaxts.fit(source, target, backbone_weights=folder, out=out, **SETTINGS | changes)

        fit.target = target
        yield fit


@pytest.fixture
def decoded(monkeypatch, tmp_path):
    """The names of the files that are framed from now on, with an empty cache."""
    names, read = [], ImageFiles.read

    def counting(files, index, least_side=None):
        if least_side == 32:  # and so no thumbnail
            if len(names) == getattr(counting, "dies_at", None):
                raise Killed
            names.append(files.name(index))
        return read(files, index, least_side)

    monkeypatch.setattr(ImageFiles, "read", counting)
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "cache"))
    return names


def test_it_resumes_after_a_kill_and_shows_its_progress(
    fit, decoded, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("jaxts.runner.console._SECONDS_BETWEEN_LINES", 0)
    ImageFiles.read.dies_at = 64
    with pytest.raises(Killed):
        fit(tmp_path / "resumed")
    assert "\n64/120: " in capsys.readouterr().err
    ImageFiles.read.dies_at = None
    resumed = fit(tmp_path / "resumed").model.predict(fit.target).logits
    assert "source, from row 64 on" in capsys.readouterr().err
    assert len(decoded) == len(set(decoded)) == 120 + 90  # predicting found them in the cache too

    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "other"))
    np.testing.assert_array_equal(fit(tmp_path / "whole").model.predict(fit.target).logits, resumed)


def test_the_cache_serves_each_file_its_own_features(fit, decoded, tmp_path, monkeypatch):
    model = fit(tmp_path / "run").model
    cached = model.predict(fit.target)
    assert (
        fit(tmp_path / "stretched", framing="stretch").model.predict(fit.target).logits[0, 0]
        != cached.logits[0, 0]
    )
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "none"))
    for row in (0, 41, 89):
        alone = model.predict(fit.target / cached.ids[row]).logits
        np.testing.assert_allclose(alone[0], cached.logits[row], atol=1e-4)
    assert not (tmp_path / "none").exists()


ON_DEVICES = """
import sys, pathlib, jax, numpy as np
from jaxts.models.architecture import Architecture
from jaxts.models.backbones import pretrained
from jaxts.models.network import Network
from jaxts.runner import extraction
from tests.tiny_backbones import reviews, tiny

used, compiled = set(), extraction.compiled
def watched(*static):
    def call(variables, batch):
        used.update((features := compiled(*static)(variables, batch)).sharding.device_set)
        assert not features.is_fully_replicated
        return features
    return call
extraction.compiled = watched

images = np.random.default_rng(0).random((31, 28, 28, 3), "f")
texts = reviews(7, 0)[["text"]].to_numpy(object)
for name in ("dinov2-small", "minilm"):
    with tiny(name, pathlib.Path(sys.argv[1])) as folder:
        network, start = Network(Architecture(backbone=name), 3, 2), pretrained(name, folder)
        extractor = extraction.Extractor(network, start)
        if start.tokenizer:
            found, ids = extractor.of_texts(texts)[:], start.tokenizer.ids(texts[:, 0])
            batch = np.array([np.pad(own, (0, 12 - len(own))) for own in ids])
            batch = extraction.Tokens(batch, batch > 0)
        else:
            found, batch = extractor.of_rows(images)[:], images
        expected = jax.jit(network.backbone.infer)(*start.variables, batch)
        np.testing.assert_allclose(found, expected, atol=1e-4)
assert len(used) == 3
"""


@pytest.mark.extended
def test_it_uses_every_device(tmp_path):
    subprocess.run(
        [sys.executable, "-c", ON_DEVICES, tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"},
        check=True,
    )


@pytest.mark.extended
def test_fine_tuning_follows_the_frozen_backbones_guesses(fit, tmp_path, capsys):
    result = fit(tmp_path / "run", method="rca", frozen=False, steps=30, batch_size=16)
    assert "with the backbone as it is" in capsys.readouterr().err
    assert "backbone" in result.model.variables.params
    assert result.model.predict(fit.target).logits.shape == (90, 3)
    assert np.isfinite(result.transfer_score)
