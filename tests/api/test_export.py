import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import jaxts
from jaxts.cli.main import main
from jaxts.data.transforms.framing import Framing
from jaxts.data.transforms.pixels import PixelRange
from tests.samples import TINY_TABLE, blobs, contents, saved_weights, shifted_bars

IMAGES = shifted_bars()[1][0][..., None]
PAGE = Path(__file__).parents[2] / "docs/export.md"


def program(folder):
    return jax.export.deserialize(bytearray((folder / "model.jaxexport").read_bytes()))


def test_the_documented_lines_run_without_jaxts(finished_run, tmp_path):
    assert main(["export", str(finished_run.folder), f"--out={tmp_path}/export"]) == 0
    np.save(tmp_path / "images.npy", IMAGES)
    example = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)[0]
    barred = "import sys; sys.modules.update(jaxts=None, flax=None, safetensors=None)\n"
    script = f"{barred}{example}\nnp.savez('out.npz', logits=logits, labels=labels)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = jaxts.load(finished_run.folder).predict(IMAGES)
    with np.load(tmp_path / "out.npz") as out:
        np.testing.assert_allclose(out["logits"], expected.logits, atol=1e-4)
        assert list(out["labels"]) == list(expected.labels)

    other = IMAGES[:1].repeat(3, axis=1)[:, :, 1:]
    np.testing.assert_allclose(
        program(tmp_path / "export").call(other.astype("f")),
        jaxts.load(finished_run.folder).predict(other).logits,
        atol=1e-4,
    )


@pytest.mark.parametrize("domain", ["source", "target"])
def test_a_table_is_exported_with_its_scaling_and_header(table_run, tmp_path, domain):
    predictor, rows = jaxts.load(table_run.folder), blobs(7, 2, 50 * (domain == "target"))[0]
    predictor.export(tmp_path, domain=domain)
    expected = predictor.predict(rows, domain=domain).logits
    np.testing.assert_allclose(program(tmp_path).call(rows.astype("f")), expected, atol=1e-4)
    description = json.loads((tmp_path / "model.json").read_text())
    assert (description["classes"], description["columns"]) == ([-1, 1, 10], list("abcdef"))
    assert (description["input_shape"], description["requires"]) == (
        ["N", 6],
        f"jax>={jax.__version__}",
    )
    np.testing.assert_array_equal(
        safetensors.numpy.load_file(tmp_path / "weights.safetensors")[
            "params.class_head.linear.kernel"
        ],
        saved_weights(table_run.folder, predictor.step).params["class_head"]["linear"]["kernel"],
    )


@pytest.mark.parametrize(("channels", "wanted"), [(3, 1), (1, 3)])
def test_traced_framing_pads_and_resizes_as_on_the_host(channels, wanted):
    framing, pixels = Framing(16, wanted, pad=True), PixelRange(3, 200)
    shape = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("n, h, w"), channels), "f")
    exported = jax.export.export(jax.jit(lambda x: framing.apply(x, pixels)))(shape)
    for sides in ((14, 15), (14, 40), (5, 1)):
        images = np.random.default_rng(0).integers(3, 200, (2, *sides, channels), np.uint8)
        expected = framing.frame(images, pixels)
        np.testing.assert_allclose(exported.call(images.astype("f")), expected, atol=1e-5)


def test_only_an_earlier_export_is_replaced(table_run, tmp_path):
    predictor = jaxts.load(table_run.folder)
    (tmp_path / "model.json").write_text("mine")
    with pytest.raises(jaxts.InputError, match="is not part of an export"):
        predictor.export(tmp_path)
    assert list(contents(tmp_path).values()) == [b"mine"]
    for domain in ("target", "source"):
        predictor.export(tmp_path / "new", domain=domain)
    assert json.loads((tmp_path / "new/model.json").read_text())["domain"] == "source"


def test_the_documented_lines_encode_a_raw_row_as_predict_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, labels = blobs(120, 0)
    table = pd.DataFrame({"age": rows[:, 0], "label": labels, "place": [*rows[:, 1:3]]})
    table["job"] = np.resize(["nurse", "cook", "?", "Cook 2", "None", "", "cook"], 120)
    table["member"] = np.resize(["yes", "no", "", "no", "yes"], 120)
    table["joined"] = pd.to_datetime(19_000 + np.arange(120) * 7 % 99, unit="D")
    model = jaxts.fit(table, table, out="run", progress=False, **TINY_TABLE).model
    model.export("export")
    exec(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)[-1], names := {})
    row, blank = names["row"], dict.fromkeys(names["row"], "")
    np.testing.assert_allclose(
        names["logits"], jaxts.load("run").predict(pd.DataFrame([row])).logits, atol=1e-3
    )
    for other in (row, blank, row | {"job": "pilot", "member": "No"}, row | {"job": "None"}):
        columns = names["model"]["encoding"]
        features = [x for column in columns for x in names["encode"](column, other[column["name"]])]
        np.testing.assert_allclose(features, model.read(pd.DataFrame([other])).x[0])
