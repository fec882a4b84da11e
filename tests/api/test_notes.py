"""What the readers remark reaches the terminal, Python and the folder."""

import json

import pandas as pd
import pytest

import jaxts
from jaxts.cli.main import main
from tests.api.test_answers_on_rows import SOURCE, TARGET

KNOWN, NEW = SOURCE.assign(town=["Ely", "Rye"] * 150), TARGET.assign(town=["Ely", "Wem"] * 150)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("notes")
    with pytest.warns(jaxts.DataWarning, match="'Wem'"):
        return jaxts.fit(KNOWN, NEW, method="logistic", out=out, progress=False)


def test_the_folder_keeps_the_notes_apart_from_its_config(run):
    (note,) = json.loads((run.folder / "notes.json").read_text())["notes"]
    assert "'Wem'" in note
    assert "Wem" not in (run.folder / "config.json").read_text()


@pytest.mark.parametrize("verb", ["predict", "features", "predict_with_features"])
def test_a_model_warns(run, verb, recwarn):
    getattr(run.model, verb)(KNOWN)
    assert not recwarn.list
    with pytest.warns(jaxts.DataWarning, match="'Wem'"):
        getattr(run.model, verb)(NEW)


def test_a_file_of_answers_gets_its_notes(tmp_path):
    folder = jaxts.fit(SOURCE, TARGET, method="logistic", out=tmp_path / "r", progress=False).folder
    lines = TARGET.label[:20].to_csv(index_label="id").splitlines()
    (tmp_path / "own.csv").write_text("\n".join([*lines, "Total,20"]))
    with pytest.warns(jaxts.DataWarning, match="left out the last row, 'Total'"):
        assert jaxts.refine(folder, tmp_path / "own.csv").labels == 20


def test_the_classifier_warns():
    x, target = (own.drop(columns="label") for own in (KNOWN, NEW))
    with pytest.warns(jaxts.DataWarning, match="'Wem'"):
        jaxts.Classifier("teacher").fit(x, KNOWN.label, target)


def test_the_command_prints_a_note_once(run, tmp_path, capsys):
    NEW.to_csv(tmp_path / "new.csv", index=False)
    for _ in range(2):
        assert main(["predict", str(run.folder), f"{tmp_path}/new.csv"]) == 0
        (line,) = capsys.readouterr().err.splitlines()
        assert line.startswith("Note: ")
        assert "'Wem'" in line


@pytest.mark.parametrize("role", ["target", "target_test"])
def test_the_oracle_leaves_out_labels_that_the_source_lacks(tmp_path, role):
    labelled = TARGET.assign(label=TARGET.label.mask(TARGET.index < 30, "c9"))
    data = {"target": TARGET} | {role: labelled}
    with pytest.warns(jaxts.DataWarning, match=r"leaves out 30 of 300 rows, .* 'c9'"):
        result = jaxts.fit(SOURCE, **data, method="logistic", out=tmp_path, progress=False)
    right = result.model.predict(TARGET).labels == TARGET.label
    assert result.oracle_accuracy == pytest.approx(right[30:].mean())
    assert "270 labels of 3 classes" in jaxts.describe(SOURCE, **data)


def test_labels_that_are_all_placeholders_give_no_oracle():
    description = jaxts.describe(SOURCE, TARGET.assign(label=-1))
    assert "its labels are not used" in description
    assert "oracle" not in description.lower()


def test_predictions_that_were_corrected_are_not_lost(run, tmp_path, capsys):
    def predict(rows):
        rows.to_csv(tmp_path / "in.csv", index=False)
        assert main(["predict", str(run.folder), f"{tmp_path}/in.csv", f"--out={out}"]) == 0
        return sorted(path.name for path in tmp_path.glob("p*"))

    out = tmp_path / "p.csv"
    assert predict(KNOWN) == predict(KNOWN[:9]) == ["p.csv"]
    for number in (1, 2):
        pd.read_csv(out).assign(label=f"mine {number}").to_csv(out, index=False)
        corrected = out.read_bytes()
        predict(KNOWN[:9])
        assert f"it is kept as p.edited-{number}.csv" in capsys.readouterr().err
        assert (tmp_path / f"p.edited-{number}.csv").read_bytes() == corrected != out.read_bytes()
