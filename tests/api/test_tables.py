import io
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

import jaxts
from jaxts.cli.main import main
from jaxts.data.inputs import read_inputs
from tests.samples import TINY_TABLE, assert_trees_equal, blobs, flags, metrics, saved_weights

SOURCE, TARGET = blobs(120, 0), blobs(90, 1, 50)


@pytest.mark.parametrize(("domain", "data"), [("source", SOURCE), ("target", TARGET)])
def test_a_constant_shift_is_classified_well_in_the_users_labels(table_run, domain, data):
    labels = jaxts.load(table_run.folder).predict(data[0], domain=domain).labels
    assert np.mean(labels == data[1]) > 0.9


def test_predict_finds_columns_by_header(table_run, tmp_path, capsys):
    table = pd.read_csv(table_run.folder.parent / "target.csv")
    table[table.columns[::-1]].assign(remark="text").to_parquet(tmp_path / "new.parquet")
    assert main(["predict", str(table_run.folder), str(tmp_path / "new.parquet")]) == 0
    output, notes = capsys.readouterr()
    predicted = pd.read_csv(io.StringIO(output))
    assert list(predicted["id"]) == list(table["name"])
    assert np.mean(predicted["label"] == table["kind"]) == table_run.oracle_accuracy
    assert "remark" in notes


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((3, 5)), "has 5 columns, but the source has 6 of features"),
        (np.ones((3, 8, 8)), "holds images"),
        (pd.DataFrame(np.ones((3, 6)), columns=list("abcdeg")), "'f'"),
    ],
)
def test_other_data_is_refused_by_predict(table_run, data, message):
    with pytest.raises(jaxts.InputError, match=message):
        jaxts.load(table_run.folder).predict(data)


def test_predictions_never_replace_a_table_of_data(table_run, tmp_path):
    data = shutil.copy(table_run.folder.parent / "target.csv", tmp_path / "data.csv")
    before, command = data.read_bytes(), ["predict", str(table_run.folder), str(data)]
    assert main([*command, f"--out={data}"]) == 2
    assert data.read_bytes() == before
    assert [main([*command, f"--out={tmp_path}/out.csv"]) for _ in range(2)] == [0, 0]


def test_the_command_says_what_it_read_and_logs_to_tensorboard(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, array in {"x": SOURCE[0], "y": SOURCE[1], "new": TARGET[0]}.items():
        np.save(name, array)
    command = "train rca --source x.npy --source-labels y.npy --target new.npy --out run"
    for _ in range(2):
        assert main([*command.split(), "--tensorboard", *flags(TINY_TABLE)]) == 0
    said = capsys.readouterr().err
    for fact in ("120 rows of 6 features", "90 rows of 6 features", "3: '-1', '1', '10'"):
        assert fact in said
    logged = [
        (
            event.step,
            np.frombuffer(value.tensor.tensor_content, "f").tolist() or value.tensor.float_val,
        )
        for path in (tmp_path / "run/tensorboard").iterdir()
        for event in EventFileLoader(str(path)).Load()
        for value in event.summary.value
        if value.tag == "transfer_score"
    ]
    assert logged == [
        (line["step"], [line["transfer_score"]]) for line in metrics(tmp_path / "run")
    ]


def test_source_only_takes_no_scaling_from_the_target(tmp_path):
    for name, target in {"same": SOURCE[0][:90], "shifted": TARGET[0]}.items():
        jaxts.fit(SOURCE, target, method="source-only", out=tmp_path / name, **TINY_TABLE)
    assert_trees_equal(
        saved_weights(tmp_path / "same", 60), saved_weights(tmp_path / "shifted", 60)
    )
    predictor = jaxts.load(tmp_path / "shifted")
    as_target, as_source = (predictor.predict(TARGET[0], domain=d) for d in ("target", "source"))
    np.testing.assert_array_equal(as_target.logits, as_source.logits)


@pytest.mark.parametrize("widths", [(4, 6), (6, 4)])
def test_svmlight_files_are_padded_to_one_width(tmp_path, widths):
    for name, width in zip("st", widths, strict=True):
        dump_svmlight_file(SOURCE[0][:, :width], SOURCE[1], str(tmp_path / f"{name}.svmlight"))
    inputs = read_inputs(tmp_path / "s.svmlight", tmp_path / "t.svmlight")
    assert inputs.source.width == inputs.target.width == 6
    np.testing.assert_array_equal(inputs.source.x[:][:, :4], inputs.target.x[:][:, :4])


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (TARGET[0][:, :5], "target: has 5 features, but source has 6"),
        (np.ones((9, 8, 8)), "target: holds images"),
        (np.ones((9, 6)), "target: all rows are the same"),
    ],
)
def test_a_target_that_does_not_fit_leaves_no_folder(tmp_path, target, message):
    with pytest.raises(jaxts.InputError, match=message):
        jaxts.fit(SOURCE, target, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_words_that_training_never_met_are_left_out_only_between_sparse_files(tmp_path):
    for name, width in {"narrow": 4, "wide": 6}.items():
        dump_svmlight_file(SOURCE[0][:, :width], SOURCE[1], str(tmp_path / f"{name}.svm"))
    narrow, wide = tmp_path / "narrow.svm", tmp_path / "wide.svm"
    oracle = read_inputs(narrow, narrow, wide).oracle
    np.testing.assert_allclose(oracle.x[:], SOURCE[0][:, :4], rtol=1e-6)
    assert "from index 4 on" in oracle.notes[-1]
    with pytest.raises(jaxts.InputError, match="has 6 features"):
        read_inputs((SOURCE[0][:, :4], SOURCE[1]), wide)


def test_a_raw_table_trains_resumes_and_predicts_whatever_the_target_lacks(tmp_path):
    def table(rows, labels):
        return (
            pd.DataFrame(rows)
            .add_prefix("c")
            .assign(town=np.resize([*"xz?w"], len(rows)), label=labels)
        )

    sources, target = [table(*SOURCE)[:60], table(*SOURCE)[60:]], table(*blobs(90, 1))
    for _ in range(2):
        result = jaxts.fit(sources, target, out=tmp_path, progress=False, **TINY_TABLE)
    model, new = jaxts.load(tmp_path), target.assign(town="elsewhere", c5=None)
    assert min(result.oracle_accuracy, np.mean(model.predict(new).labels == new.label)) > 0.9
    row = model.predict([new.iloc[3, :-1].tolist()])
    np.testing.assert_allclose(row.logits, model.predict(new).logits[3:4], atol=1e-5)
    with pytest.raises(jaxts.InputError, match="source data differ"):
        jaxts.fit(sources, target, out=tmp_path, ignore_column="town", **TINY_TABLE)
