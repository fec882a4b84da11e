"""Categories in a run folder and an export, and the tables of format 2."""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import jaxts
from jaxts.data.options import NO_OPTIONS
from jaxts.data.schema import Schema
from jaxts.store.opening import open_folder, require_usable
from tests.samples import blobs

ROWS, LABELS = blobs(60, 0)
EMAILS = [f"person{row % 7}@example.org" for row in range(60)]
TABLE = pd.DataFrame({"a": ROWS[:, 0], "email": EMAILS, "label": LABELS})


def fit(out):
    return jaxts.fit(TABLE, TABLE, method="logistic", out=out, progress=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("people") / "run")


@pytest.fixture(params=[2, 3])
def folder(request, run, tmp_path):
    """A copy of the run, in each format."""
    path = shutil.copytree(run.folder, tmp_path / "run")
    if request.param == 2:
        config = open_folder(path).description() | {"format_version": 2}
        for column in config["encoding"]["columns"]:
            del column["unit"], column["blank_share"]
        (path / "config.json").write_text(json.dumps(config))
        (path / "categories.json").unlink()
    return path


def test_the_config_shows_no_cell(run):
    config = (run.folder / "config.json").read_text()
    assert "example.org" not in config
    digest = hashlib.sha256(b"email=person0@example.org").hexdigest()[:16]
    assert json.loads(config)["columns"][:2] == ["a", f"email={digest}"]


def test_either_format_predicts_resumes_and_exports_no_cell(run, folder, tmp_path):
    expected = run.model.predict(TABLE).logits
    for model in (jaxts.load(folder), fit(folder).model):
        np.testing.assert_array_equal(model.predict(TABLE).logits, expected)
    open_folder(folder).manifest().schema.read_again(TABLE, TABLE, NO_OPTIONS)
    for name in model.export(tmp_path / "export"):
        assert b"example.org" not in (tmp_path / "export" / name).read_bytes()


def test_a_folder_without_its_categories_is_refused(run, tmp_path):
    path = shutil.copytree(run.folder, tmp_path / "run")
    (path / "categories.json").unlink()
    with pytest.raises(jaxts.InputError, match=r"categories.json: .* missing, .* 'email'"):
        jaxts.load(path)


def test_a_kill_before_the_config_leaves_a_usable_folder(run, tmp_path):
    shutil.copy(run.folder / "categories.json", tmp_path)
    with pytest.raises(jaxts.InputError, match="is not empty"):
        require_usable(tmp_path)
    (tmp_path / ".lock").touch()
    require_usable(tmp_path)


def test_an_encoding_of_format_2_reads_cells_as_it_did(tmp_path):
    columns = [
        {"name": "cover", "kind": "category", "marks_blanks": True, "categories": ["full"]},
        {"name": "residue", "kind": "yes/no", "fill": [1.0]},
        {"name": "rate", "kind": "number", "fill": [0.5]},
        {"name": "at", "kind": "category", "categories": ["9:30"]},
    ]
    domain = {"name": "s.csv", "rows": 3, "width": 5, "sha256": "", "pixels": None}
    schema = Schema.from_json(
        {"classes": [0, 1], "source": domain, "target": domain, "open_width": False}
        | dict.fromkeys(("columns", "label_column", "id_column"))
        | {"encoding": {"columns": columns, "layout": ["cover", "residue", "rate", "at"]}}
    )
    lines = ["cover,residue,rate,at", "None,T,25%,9:30", "Unknown,Y,25,9:30", "full,N,,10:30"]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    expected = [[0, 1, 1, 0.25, 1], [0, 1, 1, 25, 1], [1, 0, 0, 0.5, 0]]
    assert schema.read(tmp_path / "t.csv", NO_OPTIONS).x.tolist() == expected
