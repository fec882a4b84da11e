"""Folders written in each format version must keep opening. Never write these again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import jaxts
from jaxts.cli.main import main

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", ["format-1/run", "format-1/search"])
def test_a_stored_folder_predicts_as_it_did_and_reports(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / "folder")
    with np.load(STORED / f"{name}.npz") as then:
        logits = jaxts.load(folder).predict(then["x"]).logits
        np.testing.assert_allclose(logits, then["logits"], atol=1e-4)
    assert main(["report", str(folder)]) == 0
    assert "most confident" in (folder / "report.html").read_text("utf-8")


def test_a_stored_search_chooses_and_exports_as_it_did(tmp_path):
    folder = shutil.copytree(STORED / "format-1/search", tmp_path / "folder")
    then = json.loads((folder / "summary.json").read_text())
    assert jaxts.select(folder).ranking == then["ranking"]
    jaxts.load(folder).export(tmp_path / "export")
    exports = tmp_path / "export", folder / "export"
    assert len({(export / "model.json").read_text() for export in exports}) == 1
    np.testing.assert_equal(
        *(safetensors.numpy.load_file(e / "weights.safetensors") for e in exports)
    )
