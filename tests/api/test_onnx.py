"""ONNX exports, as onnxruntime runs them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import tokenizers
from flax import nnx
from sklearn.datasets import load_sample_images

import jaxts
from jaxts.cli.main import main
from jaxts.errors import JaxtsError
from tests.samples import TINY_TABLE, blobs, contents, shifted_bars
from tests.tiny_backbones import reviews, tiny

pytestmark = pytest.mark.extended
SOURCE, TARGET = shifted_bars()
IMAGES = TARGET[0][..., None]
PAGE = (Path(__file__).parents[2] / "docs/export.md").read_text("utf-8")
FOR_IMAGES, FOR_TEXTS = (
    code for code in re.findall(r"```python\n(.*?)```", PAGE, re.S) if "onnxruntime" in code
)


def assert_same_logits(model, folder, batches, domain="target", tolerance=2e-4):
    import onnx
    import onnxruntime

    model.export(folder, format="onnx", domain=domain)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    (own,) = json.loads((folder / "model.json").read_text())["inputs"]
    for batch in batches:
        (logits,) = session.run(["logits"], {own["name"]: batch.astype("f")})
        expected = model.predict(batch, domain=domain).logits
        np.testing.assert_allclose(logits, expected, rtol=0, atol=tolerance)


def run_without_jax(code, folder):
    barred = "import sys; sys.modules.update(jaxts=None, jax=None, jaxlib=None, flax=None)\n"
    script = f"{barred}{code}\nnp.savez('out.npz', logits=logits, labels=labels)"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return np.load(folder / "out.npz")


def test_the_documented_lines_for_images(finished_run, tmp_path):
    command = ["export", str(finished_run.folder), "--format=onnx", f"--out={tmp_path}/export"]
    assert main(command) == 0
    np.save(tmp_path / "images.npy", IMAGES)
    out, expected = run_without_jax(FOR_IMAGES, tmp_path), finished_run.model.predict(IMAGES)
    np.testing.assert_allclose(out["logits"], expected.logits, atol=1e-4)
    assert list(out["labels"]) == list(expected.labels)


def test_the_documented_lines_for_texts(tmp_path):
    model = jaxts.fit(reviews(60, 0), reviews(30, 1), out=tmp_path / "run", **TINY_TABLE).model
    model.export(tmp_path / "export", format="onnx")
    texts = ["Bad.", " ".join(reviews(90, 2).text), "Très bon, and lovely"]
    (tmp_path / "texts.txt").write_text("\n".join(texts), "utf-8")
    expected = model.predict(pd.Series(texts)).logits
    np.testing.assert_allclose(run_without_jax(FOR_TEXTS, tmp_path)["logits"], expected, atol=2e-4)


def test_columns_of_text_share_one_encoder(tmp_path):
    import onnx
    import onnxruntime

    table = reviews(40, 0).assign(title=reviews(40, 1).text, summary=reviews(40, 2).text + " so")
    with tiny("minilm", tmp_path) as weights:
        options = {"method": "logistic", "backbone_weights": weights, "out": tmp_path / "run"}
        model = jaxts.fit(table, table, **options).model
        model.export(folder := tmp_path / "export", format="onnx")
        expected = model.predict(table).logits
    shapes = [tuple(own.dims) for own in onnx.load(folder / "model.onnx").graph.initializer]
    assert shapes.count((512, 64)) == 1  # the positions
    assert shapes.count((64, 256)) == 2  # one kernel in each block

    tokenizer, inputs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")), {}
    for own in json.loads((folder / "model.json").read_text())["inputs"]:
        field = "ids" if own["name"].startswith("input_ids") else "attention_mask"
        encoded = tokenizer.encode_batch(table[own["column"]].tolist())
        inputs[own["name"]] = np.array([getattr(text, field) for text in encoded])
    assert len(inputs) == 6
    (logits,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(logits, expected, atol=2e-4)


@pytest.mark.parametrize("domain", ["source", "target"])
def test_an_average_of_candidates(tmp_path, domain):
    result = jaxts.adapt(blobs(120, 0), blobs(90, 1, 3), out=tmp_path / "run", **TINY_TABLE)
    assert len(result.model.members) > 1
    assert_same_logits(result.model, tmp_path, [blobs(n, 2)[0] for n in (1, 7)], domain)


@pytest.mark.parametrize("network", ["small", "large"])
def test_the_convolutional_networks(tmp_path, network):
    settings = {"image_size": 29, "pad_images": True, "instance_norm": True, "network": network}
    settings |= {"method": "source-only", "steps": 2, "batch_size": 4, "score_rows": 8}
    model = jaxts.fit(SOURCE, TARGET[0][:8], out=tmp_path / "run", **settings).model
    padded = IMAGES[:2].repeat(4, axis=1).repeat(4, axis=2)[:, :27, :28]
    assert_same_logits(model, tmp_path, [IMAGES[:1], IMAGES[:3, 1:], padded])


@pytest.mark.parametrize(
    "settings",
    [
        {"backbone": "dinov2-small", "method": "logistic"},
        {"backbone": "resnet50", "method": "logistic", "image_size": 64},
        {"frozen": False, "method": "source-only", "image_size": 28, "steps": 1, "batch_size": 2},
    ],
)
def test_the_backbones(tmp_path, settings):
    photos = np.stack(load_sample_images().images)
    tiles = np.concatenate([photos[:, 200:300, left : left + 90] for left in (150, 250, 350)])
    model = jaxts.fit((tiles, [0, 1] * 3), tiles, out=tmp_path / "run", **settings).model
    assert_same_logits(model, tmp_path, [photos, tiles[:1], photos[:1, :301, :251]])


def test_a_bfloat16_run_is_exported_in_float32(tmp_path, capsys):
    import onnxruntime

    settings = {"method": "source-only", "precision": "bfloat16", "steps": 20, "image_size": 8}
    result = jaxts.fit(SOURCE, TARGET, out=tmp_path, **settings)
    assert main(["export", str(tmp_path), "--format=onnx"]) == 0
    assert "float32" in capsys.readouterr().out
    session = onnxruntime.InferenceSession(tmp_path / "export/model.onnx")
    (logits,) = session.run(None, {"images": IMAGES.astype("f")})
    np.testing.assert_allclose(logits, result.model.predict(IMAGES).logits, atol=0.1)


def test_an_own_encoder_is_exported_or_refused(tmp_path):
    def model(name, *layers):
        encoder = nnx.Sequential(nnx.Linear(6, 5, rngs=nnx.Rngs(0)), *layers)
        options = {"method": "source-only", "steps": 2, "out": tmp_path / name}
        return jaxts.fit(blobs(30, 0), blobs(30, 1), encoder=encoder, **options).model

    assert_same_logits(model("plain", nnx.relu), tmp_path / "export", [blobs(3, 2)[0]])
    with pytest.raises(jaxts.InputError, match="encoder cannot be exported"):
        model("odd", lambda x: x.reshape(len(x), 5)).export(tmp_path / "refused", format="onnx")
    assert not (tmp_path / "refused").exists()


def test_a_faulty_conversion_is_not_written(table_run, tmp_path, monkeypatch):
    import jax2onnx

    def faulty(function, *arguments, **options):
        return convert(lambda x: jax.nn.relu(function(x)), *arguments, **options)

    convert = jax2onnx.to_onnx
    monkeypatch.setattr(jax2onnx, "to_onnx", faulty)
    with pytest.raises(JaxtsError, match="gives other logits"):
        table_run.model.export(tmp_path, format="onnx")
    assert not contents(tmp_path)


def test_the_formats_share_a_folder_only_for_the_same_model(table_run, tmp_path):
    for format in ("jax", "onnx", "jax"):
        table_run.model.export(tmp_path, format=format)
    before = contents(tmp_path)
    listed = json.loads((tmp_path / "model.json").read_text())["files"]
    assert {path.name for path in before} == {*listed, "model.json"}
    assert len(listed) == 3
    with pytest.raises(jaxts.InputError, match="an export of another model or domain"):
        table_run.model.export(tmp_path, format="onnx", domain="source")
    assert contents(tmp_path) == before

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/model.onnx").write_text("mine")
    with pytest.raises(jaxts.InputError, match="is not part of an export"):
        table_run.model.export(tmp_path / "mine", format="onnx")


def test_a_refined_model(finished_run, finished_search, tmp_path):
    rows, labels = blobs(90, 1, 50)
    for run, x, y in ((finished_run, IMAGES, TARGET[1]), (finished_search, rows, labels)):
        folder = shutil.copytree(run.folder, tmp_path / run.folder.name)
        jaxts.refine(folder, dict(enumerate(np.roll(y, 1)[:12])))
        assert_same_logits(jaxts.load(folder), folder / "onnx", [x, x[:1]], tolerance=5e-3)
