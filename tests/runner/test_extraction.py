"""Extracting a frozen backbone's features, with a small made-up DINOv2."""

import dataclasses
import functools
import os
import subprocess
import sys
import threading
import types
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import jaxts
from jaxts.data.arrays import LazyRows
from jaxts.data.image_files import ImageFiles
from jaxts.data.transforms.cropping import Crop
from jaxts.data.transforms.framing import Framing
from jaxts.data.transforms.pixels import BYTES
from jaxts.models.architecture import Architecture
from jaxts.models.backbones import pretrained
from jaxts.models.network import Network
from jaxts.runner import extraction
from jaxts.runtime import platform
from tests.samples import Killed, save_images, shifted_bars
from tests.tiny_backbones import reviews, tiny

SOURCE, TARGET = shifted_bars()
SETTINGS = {"method": "logistic", "image_size": 28}
WITH_CUDNN = dataclasses.replace(platform.CPU, cudnn_attention=True, fuses_gelu=True)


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
            names.append(str(files.files[index]))
        return read(files, index, least_side)

    monkeypatch.setattr(ImageFiles, "read", counting)
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "cache"))
    return names


def test_it_resumes_after_a_kill_and_shows_its_progress(
    fit, decoded, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("jaxts.runner.console._SECONDS_BETWEEN_LINES", 0)
    ImageFiles.read.dies_at = 82  # in the third batch of 41, once the first is saved
    with pytest.raises(Killed):
        fit(tmp_path / "resumed")
    assert "\n41/120: " in capsys.readouterr().err
    ImageFiles.read.dies_at = None
    resumed = fit(tmp_path / "resumed").model.predict(fit.target).logits
    assert "source, from row 41 on" in capsys.readouterr().err
    # Only the batch that was on the device is decoded again. Predicting found all in the cache.
    assert (len(set(decoded)), len(decoded)) == (120 + 90, 120 + 90 + 41)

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


def test_the_cache_keeps_the_forms_of_bfloat16_apart(fit, decoded, tmp_path):
    model = fit(tmp_path / "run", precision="bfloat16").model
    decoded.clear()
    model.predict(fit.target)
    assert not decoded
    with platform.using(WITH_CUDNN):
        model.predict(fit.target)
    assert len(decoded) == 90


@pytest.fixture
def backbone(tmp_path, request):
    """Gives the network of a precision, and its weights."""
    name = getattr(request, "param", "dinov2-small")
    with tiny(name, tmp_path):
        start = pretrained(name, tmp_path)
        yield lambda precision="float32": (
            Network(Architecture(backbone=name, precision=precision), 3, 2),
            start,
        )


@pytest.fixture
def batches(monkeypatch):
    """Those that reach the device from now on."""
    seen, placed = [], extraction.Extractor.placed
    monkeypatch.setattr(
        extraction.Extractor, "placed", lambda self, x: seen.append(x) or placed(self, x)
    )
    return seen


def test_crops_travel_as_bytes_and_lose_nothing(backbone, batches):
    images = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8)
    rows = Framing(28, 3, crop=Crop(28, 32)).apply(images, BYTES)
    extractor = extraction.Extractor(*backbone())
    expected = extractor.of_rows(images[:, 2:30, 2:30].astype("f") / 255)[:]
    np.testing.assert_array_equal(extractor.of_rows(rows)[:], expected)
    assert [batch.dtype for batch in batches] == [np.float32, np.uint8]


def test_an_accelerator_gets_few_sizes_of_batch(backbone, batches):
    images = np.random.default_rng(0).random((70, 28, 28, 3), "f")
    network, start = backbone()
    expected = jax.jit(network.backbone.infer)(*start.variables, images)
    with platform.using(platform.Platform("any", pixels_to_extract=32 * 28**2)):
        rows = extraction.Extractor(network, start).of_rows(images)
        for count in (2, 9, 17, 70):
            wanted = np.arange(count)[::-1]
            np.testing.assert_allclose(rows[wanted], expected[wanted], atol=1e-4)
    assert [*map(len, batches)] == [16, 16, 32, 32, 32, 32]


@pytest.mark.parametrize(("gib", "photos"), [(60, 256), (3, 62), (0.1, 8)])
def test_a_batch_suits_the_memory(backbone, gib, photos):
    class Device:
        platform, compute_capability = "gpu", "9.0"
        client = types.SimpleNamespace(platform_version="cuda 13000")
        memory_stats = staticmethod(lambda: {"bytes_limit": gib * 2**30})

    network, _ = backbone()
    with platform.using(platform.of_device(Device())):
        assert extraction.full_batch(network, (224, 224, 3)) == photos


def test_it_reads_ahead_of_the_caller_but_not_far(backbone):
    starts, ahead = [], threading.Event()

    def read(rows):
        starts.append(rows[0])
        if len(starts) == 4:
            ahead.set()
        return np.zeros((len(rows), 28, 28, 3), "f")

    rows = LazyRows((1000, 28, 28, 3), np.dtype("f"), read)
    parts = extraction.Extractor(*backbone()).of_rows(rows).stream(np.arange(1000))
    assert len(next(parts)) == 41
    assert ahead.wait(60)
    parts.close()
    assert starts == [0, 41, 82, 123]


def test_decoding_takes_a_thread_for_each_core_that_it_may_use(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(40), raising=False)
    together, crop = threading.Barrier(40, timeout=60), Crop.apply
    monkeypatch.setattr(Crop, "apply", lambda *given: (together.wait(), crop(*given))[1])
    images = np.arange(40, dtype=np.uint8)[:, None, None, None] * np.ones((8, 8, 1), np.uint8)
    framed = Framing(4, 3, crop=Crop(4, 4)).apply(images, BYTES)[:]
    np.testing.assert_allclose(framed.mean(axis=(1, 2, 3)), np.arange(40) / 255, atol=1e-6)


@pytest.mark.parametrize("backbone", ["dinov2-small", "minilm"], indirect=True)
def test_bfloat16_stays_close_with_either_attention(backbone, monkeypatch):
    """JAX's own attention stands in for cuDNN's, which takes the same arguments."""
    calls = []

    def attention(*arrays):
        calls.append([(x.shape, x.dtype) for x in arrays])
        return jax.nn.dot_product_attention(*arrays)

    def features(precision):
        extractor = extraction.Extractor(*backbone(precision))
        if has_texts:
            return extractor.of_texts(reviews(4, 0)[["text"]].to_numpy(object))[:]
        return extractor.of_rows(np.random.default_rng(0).random((4, 112, 112, 3), "f"))[:]

    monkeypatch.setattr("jaxts.models.backbones.transformer._cudnn_attention", attention)
    has_texts = bool(backbone()[1].tokenizer)
    plain = features("bfloat16")
    with platform.using(WITH_CUDNN):
        exact, fused = features("float32"), features("bfloat16")
    for found in (plain, fused):
        assert found.dtype == np.float32
        assert np.diag(cosine_similarity(found, exact)).min() > 0.999
        assert abs(found - exact).max() > 1e-4
    # Texts have offsets, and the last block has a single query.
    assert calls == ([] if has_texts else [[((4, 65, 1, 64), "bfloat16")] * 3])


def test_fine_tuning_and_exports_never_call_cudnn(backbone):
    (network, start), images = backbone("bfloat16"), np.zeros((2, 112, 112, 3), "f")
    train = functools.partial(network.backbone.train, inputs=images, key=jax.random.key(0))
    with platform.using(platform.CUDA):
        jax.jit(network.backbone.infer).lower(*start.variables, images)  # which a CPU would refuse
        jax.jit(jax.grad(lambda params: train(params)[0].sum())).lower(start.variables.params)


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
