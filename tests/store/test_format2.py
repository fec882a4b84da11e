"""A folder that 0.2.0 wrote, from a table with columns that are now read differently."""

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
