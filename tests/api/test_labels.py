"""`query`, `refine` and `evaluate` on whole folders."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

import jaxts
from jaxts.api.labelling import DataAgain, Labelling
from jaxts.api.refine import weights_of
from jaxts.cli.main import main
from jaxts.store.ledger import Ledger, Question
from tests.api.test_export import program
from tests.report.test_report import text_of
from tests.samples import TINY_TABLE, Killed, blobs, contents, sheet_in, shifted_bars

SOURCE, (TARGET, SEEMING) = blobs(120, 0), blobs(150, 1, 50)
TRUTH = np.where(SEEMING == 10, 10, -SEEMING)  # two classes have swapped
POOL = [{"method": name} for name in ("logistic", "teacher", "adabn")]


def search(out, target=TARGET):
    return jaxts.adapt(SOURCE, target, space=POOL, out=out, progress=False, **TINY_TABLE)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    return search(tmp_path_factory.mktemp("labels") / "search").folder


@pytest.fixture
def folder(searched, tmp_path):
    return shutil.copytree(searched, tmp_path / "a search")


def answered(folder, count=20, truth=TRUTH):
    return {row: truth[row] for row in jaxts.query(folder, count)}


def accuracy(model):
    return np.mean(model.predict(TARGET).labels == TRUTH)


def test_twenty_labels_mend_a_swap_everywhere_and_can_be_undone(folder, tmp_path):
    before = jaxts.load(folder).predict(TARGET).logits
    result = jaxts.refine(folder, labels := answered(folder))
    model = jaxts.load(folder)
    assert accuracy(jaxts.load(folder, refined=False)) < 0.4 < 0.95 < accuracy(model)
    assert result.before.high < 0.7 < result.accuracy.low <= accuracy(model) <= result.accuracy.high
    assert (result.labels, result.labels_to_halve) == (20, 60)
    assert "what was 1 is now -1; -1 is now 1" in result.notes[0]
    assert f"Estimated accuracy: {result.accuracy}" in text_of(folder)
    assert accuracy(search(folder).model) == accuracy(model)
    (stored,) = json.loads((folder / "labels.json").read_text())["refinements"]
    assert {own["id"]: own["label"] for own in stored["answers"]} == labels

    logits = model.predict(TARGET).logits
    np.testing.assert_allclose(model.predict(TARGET[:1]).logits, logits[:1], atol=1e-3)
    assert main(["export", str(folder), f"--out={tmp_path}/export"]) == 0
    exported = program(tmp_path / "export").call(TARGET.astype("f"))
    np.testing.assert_allclose(np.exp(exported), np.exp(logits), atol=1e-3)
    assert "correction.kernel" in safetensors.numpy.load_file(
        tmp_path / "export/weights.safetensors"
    )
    on_source = model.predict(SOURCE[0], domain="source").logits
    with pytest.raises(jaxts.InputError, match="first give refine --undo"):
        jaxts.select(folder, by="mmd")

    assert jaxts.undo_refine(folder) == 0
    np.testing.assert_array_equal(jaxts.load(folder).predict(TARGET).logits, before)
    unrefined = jaxts.load(folder).predict(SOURCE[0], domain="source").logits
    np.testing.assert_array_equal(unrefined, on_source)
    assert "Estimated accuracy" not in text_of(folder)
    with pytest.raises(jaxts.InputError, match="has no refinement to undo"):
        jaxts.undo_refine(folder)


def test_the_delivered_model_is_the_one_that_was_tested(folder):
    jaxts.refine(folder, {0: TRUTH[0], 5: TRUTH[5]})  # too few to drop those that did not adapt
    model, labelling = jaxts.load(folder), Labelling(folder, DataAgain())
    assert model.refined.forms == [False, True]
    excerpt, step = labelling.excerpt(), labelling.ledger.current
    tested = excerpt.refined(step.candidates, labelling.ledger.correction(step), slice(None))
    np.testing.assert_allclose(model.predict(TARGET[excerpt.rows]).probabilities, tested, atol=5e-3)
    model.export(folder / "export")
    exported = program(folder / "export").call(TARGET.astype("f"))
    np.testing.assert_allclose(np.exp(exported), np.exp(model.predict(TARGET).logits), atol=1e-3)


def test_refining_follows_select(folder):
    chosen = jaxts.select(folder, by="source_accuracy")
    jaxts.refine(folder, answered(folder))
    step = jaxts.load(folder).refined.step
    assert step.before.low <= accuracy(chosen.model) <= step.before.high
    assert accuracy(jaxts.load(folder)) > 0.9


def test_later_queries_and_answers_build_on_earlier_ones(folder):
    first = answered(folder, 10)
    jaxts.refine(folder, first)
    logits, second = jaxts.load(folder).predict(TARGET).logits, answered(folder, 130)
    assert len(first | second) == 140
    with pytest.raises(jaxts.InputError, match="has 10 rows left to ask about, not 11"):
        jaxts.query(folder, 11)
    a, b, c = list(second)[:3]
    others = {a: "Not sure", b: "none of these", c: None, min(first): "not sure"}
    result = jaxts.refine(folder, second | others)
    counts = result.labels, result.blank, result.not_sure, result.none_of_these, result.changed
    assert counts == (136, 1, 2, 1, 1)
    assert any("a class that the source lacks" in note for note in result.notes)
    assert not any("at random" in note for note in result.notes)
    assert "408 more labels, but only 11 rows are left" in text_of(folder)
    assert "--count 10 " in text_of(folder)
    jaxts.refine(folder, others)  # the same answers again add nothing to undo
    assert jaxts.undo_refine(folder) == 10
    np.testing.assert_array_equal(jaxts.load(folder).predict(TARGET).logits, logits)


def test_a_row_weighs_as_its_cluster_and_a_query_as_its_answers():
    asked = [
        Question(query, row, row, cluster, "key")
        for row, (query, cluster) in enumerate([(1, 10), (1, 30), (1, 99), (2, 7)])
    ]
    assert weights_of([0, 1, 3, 8, 9], asked).tolist() == [0.5, 1.5, 1, 1, 1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({0: 1, 150: 1}, "the id '150' is no row of target"),
        ({0: 1, 1: 2}, "'2' is not a class"),
        ([{0: 1}, {"0": 10}], "gives '0' the label '10', but"),
        ({0: "", 1: "none of these"}, "no row is given a class, only 1 'none of these', 1 blank"),
        ({}, "no row is given a class"),
        (np.ones(150), "must be a mapping from ids to labels, or a file, not ndarray"),
        ("absent.csv", "absent.csv: no such file"),
    ],
)
def test_bad_labels_change_nothing(folder, labels, message):
    before = contents(folder)
    with pytest.raises(jaxts.InputError, match=message):
        jaxts.refine(folder, labels)
    assert contents(folder) == before


def test_other_refusals(folder, tmp_path, monkeypatch):
    with pytest.raises(jaxts.InputError, match="count must be a whole number from 1 up, not 0"):
        jaxts.query(folder, 0)
    with pytest.raises(jaxts.InputError, match="is not a run folder"):
        jaxts.query(tmp_path)
    assert not (tmp_path / ".lock").exists()
    jaxts.query(folder)
    (folder / "labels.json").unlink()
    sheet_in(folder).write_text("mine")
    with pytest.raises(jaxts.InputError, match="exists and may hold labels"):
        jaxts.query(folder)
    monkeypatch.setattr("jaxts.api.refine.MAX_LABELS", 1)
    with pytest.raises(jaxts.InputError, match="there are 2, and the limit is 1"):
        jaxts.refine(folder, {0: 1, 1: 1})
    (folder / "summary.json").unlink()
    with pytest.raises(jaxts.InputError, match="the search has not finished"):
        jaxts.refine(folder, {0: 1})


def test_a_kill_before_the_ledger_changes_nothing_and_the_command_can_be_repeated(folder):
    def killed(_):
        raise Killed

    for verb in (lambda: jaxts.query(folder, 5), lambda: jaxts.refine(folder, {0: 1})):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Ledger, "save", killed)
            with pytest.raises(Killed):
                verb()
        assert jaxts.load(folder).refined is None
        assert verb()


def test_no_other_target_label_has_a_part(folder, tmp_path):
    other = search(tmp_path / "other", (TARGET, TRUTH)).folder
    labels = answered(folder)
    assert answered(other) == labels
    for own in (folder, other):
        jaxts.refine(own, labels)
    for name in ("labels.json", "refinements/1.safetensors"):
        assert (folder / name).read_bytes() == (other / name).read_bytes()


def test_a_large_target_is_kept_in_part_and_can_be_given_again(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxts.runner.excerpting.SHOWN_ROWS", 30)
    monkeypatch.setattr("jaxts.runner.excerpting._USUAL_VALUES", 50 * (6 + 2 * 3 + 2 * 3))
    folder = jaxts.fit(SOURCE, TARGET, method="teacher", out=tmp_path, progress=False).folder
    kept = Labelling(folder, DataAgain()).excerpt().rows
    own = {row: TRUTH[row] for row in np.setdiff1d(range(150), kept)[:20]}
    with pytest.raises(jaxts.InputError, match="is not among the 50 rows that the folder keeps"):
        jaxts.refine(folder, own)
    with pytest.raises(jaxts.InputError, match="target: is not the target that training had"):
        jaxts.refine(folder, own, source=SOURCE, target=TARGET[::-1])
    result = jaxts.refine(folder, own, source=SOURCE, target=TARGET)
    assert any("assumes that you drew those rows at random" in note for note in result.notes)
    assert jaxts.refine(folder, {kept[0]: TRUTH[kept[0]]}).labels == 21
    assert accuracy(jaxts.load(folder)) > 0.9


def test_very_wide_rows_are_kept_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxts.runner.excerpting._USUAL_VALUES", 1)
    monkeypatch.setattr("jaxts.runner.excerpting._MOST_VALUES", 10 * (6 + 2 * 3 + 2 * 3))
    jaxts.fit(SOURCE, TARGET, method="teacher", out=tmp_path, progress=False)
    jaxts.refine(tmp_path, dict(enumerate(TRUTH)), source=SOURCE, target=TARGET)
    jaxts.undo_refine(tmp_path)
    with pytest.raises(jaxts.InputError, match="has 10 rows left to ask about"):
        jaxts.query(tmp_path)


def test_a_refined_folder_whose_excerpt_was_deleted(folder):
    jaxts.select(folder, by="source_accuracy")
    result = jaxts.refine(folder, answered(folder))
    balance = text_of(folder).split("Predictions on")[1].split("Examples from")[0]
    (folder / "excerpt.safetensors").unlink()
    assert main(["report", str(folder)]) == 0
    assert f"Estimated accuracy: {result.accuracy}" in text_of(folder)
    assert "cannot leave out" in jaxts.evaluate(folder, (TARGET, TRUTH)).notes[0]
    jaxts.query(folder, 5, source=SOURCE, target=TARGET)
    assert main(["report", str(folder)]) == 0
    assert balance in text_of(folder)


def test_a_run_on_pixels(finished_run, tmp_path):
    folder, (images, names) = (
        shutil.copytree(finished_run.folder, tmp_path / "c"),
        shifted_bars()[1],
    )
    truth = np.select([names == "across", names == "down"], ["down", "across"], names)
    jaxts.refine(folder, answered(folder, truth=truth))
    model = jaxts.load(folder)
    assert np.mean(model.predict(images).labels == truth) >= finished_run.oracle_accuracy - 0.05
    with pytest.raises(jaxts.InputError, match="give --no-refined"):
        model.predict(images, head="joint")
    result = jaxts.evaluate(folder, (images, truth))
    assert (result.rows, result.unadapted_name) == (70, "a logistic regression")


def test_the_commands_on_a_table(table_run, tmp_path, capsys):
    folder, data = shutil.copytree(table_run.folder, tmp_path / "run"), table_run.folder.parent
    target = pd.read_csv(data / "target.csv", index_col="name")
    assert main(["query", str(folder), "--count=12"]) == 0
    sheet = pd.read_csv(sheet_in(folder))
    assert list(sheet) == ["id", "label", "key", *"abcdef"]
    np.testing.assert_allclose(sheet.a, target.a[sheet.id], rtol=1e-6)
    assert main(["refine", str(folder), f"--labels={sheet_in(folder)}"]) == 2
    assert "no row is given a class, only 12 blank" in capsys.readouterr().err
    sheet.assign(label=[None, *target.kind[sheet.id[1:]]]).to_csv(tmp_path / "a.csv", sep=";")
    target.drop(sheet.id)[:3].to_csv(tmp_path / "own.csv")  # with the columns that training had
    assert (
        main(["refine", str(folder), "--labels", f"{tmp_path}/a.csv", f"{tmp_path}/own.csv"]) == 0
    )
    out = " ".join(capsys.readouterr().out.split())
    assert "Labels: 14 used, 1 blank" in out
    assert "No query asked for 3 of the 14 labels" in out
    assert out.endswith("About 42 more labels would halve the interval.")

    def confidences(*flags):
        assert main(["predict", str(folder), str(data / "target.csv"), *flags]) == 0
        return capsys.readouterr().out

    refined, before = confidences(), confidences("--no-refined")
    assert main(["refine", str(folder), "--undo"]) == 0
    assert "the model without labels" in capsys.readouterr().out
    assert confidences() == before != refined


def test_evaluate_measures_both_models_and_changes_nothing(folder, tmp_path, capsys):
    rows, labels = blobs(90, 2, 50)
    labels[:20], labels[20:26] = 1, 77
    np.savez(tmp_path / "test.npz", x=rows, y=labels)
    before, known = contents(folder), labels != 77
    assert main(["evaluate", str(folder), f"{tmp_path}/test.npz", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert contents(folder) == before
    assert "leaves out 6 of 90 rows" in result["notes"][0]
    predicted, truth = jaxts.load(folder).predict(rows[known]).labels, labels[known]
    assert result["model"]["confusion"] == confusion_matrix(truth, predicted).tolist()
    balanced = balanced_accuracy_score(truth, predicted)
    assert result["model"]["balanced_accuracy"]["value"] == pytest.approx(balanced)
    assert result["unadapted"]["accuracy"]["high"] < result["model"]["accuracy"]["low"]

    assert main(["evaluate", str(folder), f"{tmp_path}/test.npz"]) == 0
    out = capsys.readouterr().out
    assert f"{np.mean(predicted == truth):.1%} (" in out
    assert all(part in out for part in ("Recall, not adapted", "Confusion matrix", "Calibration"))
    with pytest.raises(jaxts.InputError, match="has the labels 'cat', but the classes are '-1'"):
        jaxts.evaluate(folder, (rows, ["cat"] * 90))
    with pytest.raises(jaxts.InputError, match="needs labels"):
        jaxts.evaluate(folder, rows)


def test_evaluate_leaves_out_the_rows_that_refined_the_model(folder):
    jaxts.refine(folder, labels := answered(folder))
    rest = np.setdiff1d(range(1, 150), list(labels))
    right = jaxts.load(folder).predict(TARGET[rest]).labels == TRUTH[rest]
    result = jaxts.evaluate(folder, (TARGET[:0:-1], TRUTH[:0:-1]))
    assert (result.rows, result.model.accuracy.value) == (len(rest), pytest.approx(right.mean()))
    with pytest.raises(jaxts.InputError, match="every one of its labels was given to refine"):
        jaxts.evaluate(folder, (TARGET[list(labels)], TRUTH[list(labels)]))
