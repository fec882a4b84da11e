"""A folder that 0.2.0 wrote, from a table with columns that are now read differently."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxts

STORED = Path(__file__).parents[1] / "stored/format-2"
DATA = STORED / "source.csv", STORED / "target.csv"
pytestmark = pytest.mark.filterwarnings("ignore::jaxts.DataWarning")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "run", tmp_path / "run")


def assert_predicts_as_then(model):
    then = np.load(STORED / "logits.npy")
    np.testing.assert_allclose(model.predict(DATA[1]).logits, then, atol=1e-4)


def test_it_predicts_as_it_did(folder):
    assert_predicts_as_then(jaxts.load(folder))


def resumed(folder, source=DATA[0], **options):
    return jaxts.fit(source, DATA[1], method="logistic", out=folder, progress=False, **options)


@pytest.mark.parametrize("finished", [True, False])
def test_it_resumes_with_the_columns_that_it_had(folder, tmp_path, finished):
    with pytest.raises(jaxts.InputError, match="the class can be told from 'outcome'"):
        resumed(tmp_path / "new")
    if not finished:
        for name in ("summary.json", "excerpt.safetensors", "labels.json", "metrics.jsonl"):
            (folder / name).unlink()
        for name in ("checkpoints", "progress", "views"):
            shutil.rmtree(folder / name)
    assert_predicts_as_then(resumed(folder).model)
    assert_predicts_as_then(resumed(folder, keep_column="outcome").model)
    assert_predicts_as_then(jaxts.load(folder))


@pytest.mark.parametrize(
    "options",
    [
        {"ignore_column": "outcome"},
        {"keep_column": ["outcome", "waited"]},
        {"keep_column": "outcome", "categorical": "size"},
        {"keep_column": "outcome", "source": pd.read_csv(DATA[0]).assign(more=0.5)},
        {"source": pd.read_csv(DATA[0])[1:]},
    ],
)
def test_other_columns_or_rows_are_refused(folder, options):
    with pytest.raises(jaxts.InputError, match=r"its source data differ|lacks .* 'more'"):
        resumed(folder, **options)


def test_a_query_says_that_its_ids_may_not_be_a_frames_index(tmp_path):
    source, target = (pd.read_csv(path)[["size", "label"]] for path in DATA)
    folder = jaxts.fit(source, target, method="logistic", out=tmp_path, progress=False).folder
    config = json.loads((folder / "config.json").read_text())
    for column in config["encoding"]["columns"]:
        column["categories"] = column.pop("digests")
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 2}))
    with pytest.warns(jaxts.DataWarning, match="these are row numbers"):
        jaxts.query(folder, 2)


def test_its_sheet_works_there_and_nowhere_else(folder, tmp_path):
    target, sheet = pd.read_csv(DATA[1]), pd.read_csv(folder / "query-1.csv")
    sheet["label"] = sheet.id.map(target.set_index("id").label)
    assert not set(jaxts.query(folder, 5)) & set(sheet.id)
    jaxts.refine(folder, sheet.assign(id="lost"))
    answers = jaxts.load(folder).refined.step.answers
    assert [target.id[given.row] for given in answers] == sheet.id.tolist()

    options = {"method": "logistic", "ignore_column": "outcome", "progress": False}
    other = jaxts.fit(DATA[0], target[::-1], out=tmp_path / "other", **options).folder
    jaxts.query(other, 40)
    with pytest.raises(jaxts.InputError, match="was made for other data"):
        jaxts.refine(other, sheet)
