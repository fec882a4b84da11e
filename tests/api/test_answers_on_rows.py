"""Ways in which a user's answers can miss their rows, on whole folders."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import jaxts
from jaxts.cli.main import main
from tests.report.test_report import text_of
from tests.samples import contents, sheet_in


def table(seed, counts=(100, 100, 100), gap=3.0):
    random = np.random.default_rng(seed)
    classes = random.permutation(np.repeat(range(len(counts)), counts))
    rows = gap * np.eye(4)[classes] + random.normal(size=(len(classes), 4))
    return pd.DataFrame(rows, columns=list("abcd")).assign(label=[f"c{k}" for k in classes])


SOURCE, TARGET = table(0), table(1)


def fit(target, out, source=SOURCE, **options):
    unlabelled = target.drop(columns="label")
    return jaxts.fit(
        source, unlabelled, method="teacher", out=out, progress=False, **options
    ).folder


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return fit(TARGET, tmp_path_factory.mktemp("answers") / "run")


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "run")


def accuracy(folder, target=TARGET):
    return np.mean(jaxts.load(folder).predict(target).labels == target.label)


def filled(folder, truth=TARGET.label):
    jaxts.query(folder)
    sheet = pd.read_csv(sheet_in(folder))
    return sheet.assign(label=sheet.id.map(truth))


def assert_refused(folder, labels, message):
    before = contents(folder)
    with pytest.raises(jaxts.InputError, match=message):
        jaxts.refine(folder, labels)
    assert contents(folder) == before


@pytest.mark.parametrize("index", [range(300), pd.MultiIndex.from_product([range(100), [*"abc"]])])
def test_a_frames_index_gives_the_ids_everywhere(tmp_path, index):
    target = TARGET.set_axis(index).sample(280, random_state=0)
    folder = fit(target, tmp_path)
    ids = jaxts.query(folder)
    np.testing.assert_allclose(pd.read_csv(sheet_in(folder)).a, target.a.loc[ids], rtol=1e-6)
    assert jaxts.load(folder).predict(target).ids == target.index.tolist()
    jaxts.refine(folder, target.label.loc[ids])
    answers = jaxts.load(folder).refined.step.answers
    assert [target.index[given.row] for given in answers] == [given.id for given in answers] == ids
    assert accuracy(folder, target) > 0.95


def test_a_sheet_is_for_its_own_data(folder, tmp_path):
    sheet, other = filled(folder), fit(table(2), tmp_path / "next month")
    jaxts.query(other)
    assert sheet_in(other).name != sheet_in(folder).name
    assert_refused(other, sheet, "this sheet was made for other data")
    assert_refused(folder, sheet.assign(id=sorted(sheet.id)), "as when one column is sorted")
    assert jaxts.refine(folder, sheet.sort_values("id")).labels == 20


def test_the_same_rows_under_other_ids(tmp_path):
    wrong = TARGET.assign(id=[f"p{n}" for n in range(300)[::-1]])
    right = TARGET.assign(id=[f"p{n}" for n in range(300)])
    fit(wrong, tmp_path)
    ids = jaxts.query(fit(right, tmp_path))
    shown = pd.read_csv(sheet_in(tmp_path)).a
    np.testing.assert_allclose(shown, right.set_index("id").a[ids], rtol=1e-6)
    with pytest.raises(
        jaxts.InputError, match="has asked for labels of these rows under other ids"
    ):
        fit(wrong, tmp_path)
    with pytest.raises(jaxts.InputError, match="has the rows that training had, but under other"):
        jaxts.query(tmp_path, source=SOURCE, target=wrong)


def test_ids_may_change_after_a_query_only_if_none_moves_to_another_row(folder):
    sheet, moved = filled(folder), TARGET.set_axis(range(300)[::-1])
    for again in (
        lambda: fit(moved, folder),
        lambda: jaxts.query(folder, source=SOURCE, target=moved),
    ):
        with pytest.raises(jaxts.InputError, match=r"under other ids .* reset_index"):
            again()
    named = TARGET.set_axis([f"p{n}" for n in range(300)])
    assert jaxts.refine(folder, TARGET.label[sheet.id], source=SOURCE, target=named).changed == 0
    fit(named, folder)
    result = jaxts.refine(folder, [sheet, named.label[jaxts.query(folder)]])
    assert (result.labels, result.changed) == (40, 0)
    assert accuracy(folder) > 0.95


def test_a_new_frames_own_index_is_not_taken_for_ids(folder):
    rows = TARGET.loc[jaxts.query(folder, 10)].reset_index(drop=True)
    for answers in (rows, rows[["label"]]):
        assert_refused(folder, answers, "has no column 'id'")


def test_predictions_are_refused_in_any_order_of_columns(folder, tmp_path):
    found = jaxts.load(folder).predict(TARGET)
    table = pd.DataFrame({"confidence": found.confidence, "id": found.ids, "label": found.labels})
    table.to_csv(tmp_path / "saved.csv")
    assert_refused(folder, tmp_path / "saved.csv", "holds the output of predict")
    with pytest.raises(jaxts.InputError, match="holds the output of predict"):
        jaxts.refine(folder, table, label_column="label")
    assert jaxts.refine(folder, table.assign(true=TARGET.label), label_column="true").labels == 300


@pytest.mark.parametrize(
    ("of_x", "of_y"),
    [
        (index := [np.nan, *range(299)], index),
        (range(300), pd.MultiIndex.from_product([[1], range(300)])),
    ],
)
def test_x_and_y_pair_up_unless_their_indexes_contradict_it(of_x, of_y):
    source = SOURCE.drop(columns="label").set_axis(of_x), SOURCE.label.set_axis(of_y)
    assert "300 rows" in jaxts.describe(source, TARGET)


def test_labels_on_the_wrong_rows_change_nothing_unless_forced(folder, tmp_path):
    sheet, from_one = filled(folder), TARGET.label[:60].set_axis(range(1, 61))
    assert_refused(folder, sheet.assign(label=sheet.label.shift()), "no better than chance")
    assert_refused(folder, from_one, "these 60 agree with the model no better than chance")
    jaxts.refine(folder, TARGET.label[100:])
    assert_refused(folder, from_one[:20], "no better than chance")  # though most others are right
    from_one.to_csv(tmp_path / "own.csv", index_label="id")
    assert main(["refine", str(folder), f"--labels={tmp_path}/own.csv", "--force"]) == 0
    assert jaxts.load(folder).refined.step.labels == 260


def test_a_models_own_predictions_are_no_labels(tmp_path, capsys):
    target = table(1, (150, 150), 0.7)
    folder = fit(target, tmp_path / "run", table(0, (150, 150), 0.7))
    target.to_csv(tmp_path / "target.csv", index=False)
    assert main(["predict", str(folder), f"{tmp_path}/target.csv", f"--out={tmp_path}/p.csv"]) == 0
    predicted = pd.read_csv(tmp_path / "p.csv", index_col="id").label
    assert_refused(folder, tmp_path / "p.csv", "holds the output of predict")
    assert_refused(folder, predicted, "all 300 are the model's own predictions")
    assert_refused(folder, target.label[target.label != predicted], "only the rows that the model")
    assert jaxts.refine(folder, target.label).accuracy.high < 0.8


def test_a_query_is_about_the_target_of_training(folder):
    with pytest.raises(jaxts.InputError, match="is not the target that training had"):
        jaxts.query(folder, source=SOURCE, target=table(2))
    with pytest.raises(jaxts.InputError, match="for another batch, run jaxts adapt"):
        jaxts.query(folder, target=table(2))


def test_distinct_rows_are_asked_first(tmp_path):
    folder = fit(pd.concat([TARGET[:12]] * 20, ignore_index=True), tmp_path)
    first, second = (np.array(jaxts.query(folder, count)) % 12 for count in (8, 10))
    assert sorted([*first, *second[:4]]) == [*range(12)]


def test_a_blank_leaves_an_earlier_answer_and_says_so(folder):
    jaxts.refine(folder, sheet := filled(folder))
    result = jaxts.refine(folder, sheet.assign(label=[None, *sheet.label[1:]]))
    assert (result.labels, result.blank, result.changed) == (20, 0, 0)
    assert result.notes[0].startswith(f"A blank leaves the earlier answer for '{sheet.id[0]}'")


def test_labels_keep_a_rare_class_under_the_balanced_metric(tmp_path):
    target = table(1, (950, 50), 1.5)
    folder = fit(target, tmp_path, table(0, (950, 50), 1.5), metric="balanced")

    def recalls():
        return recall_score(target.label, jaxts.load(folder).predict(target).labels, average=None)

    before = recalls()
    for count in (20, 80):
        result = jaxts.refine(folder, target.label[jaxts.query(folder, count)])
        assert recalls()[1] >= before[1] - 0.15
        assert recalls().mean() >= before.mean() - 0.02
        assert result.accuracy.low <= recalls().mean() <= result.accuracy.high
    assert result.metric == "balanced"
    assert f"Estimated balanced accuracy: {result.accuracy}" in text_of(folder)
