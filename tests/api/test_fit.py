import json
import shutil

import filelock
import jax
import numpy as np
import pytest

import jaxts
from jaxts.data.formats import bundled
from jaxts.runner.trainer import Outcome, Trainer
from tests.samples import (
    TINY,
    UNGUIDED,
    assert_trees_equal,
    contents,
    killed_at,
    metrics,
    saved_steps,
    saved_weights,
    shifted_bars,
)

SOURCE, TARGET = shifted_bars()


def fit(out, source=SOURCE, target=TARGET, **changes):
    return jaxts.fit(source, target, out=out, progress=False, **TINY | changes)


def without(lines, *keys):
    return [{key: value for key, value in line.items() if key not in keys} for line in lines]


def test_rca_beats_source_only_on_real_digits(tmp_path):
    source, target = bundled.mnist_sample(), bundled.uci_digits()
    rca, baseline = (
        jaxts.fit(
            source,
            target,
            method=method,
            steps=300,
            eval_every=100,
            batch_size=32,
            out=tmp_path / method,
            progress=False,
        ).oracle_accuracy
        for method in ("rca", "source-only")
    )
    assert rca > 0.85
    assert rca > baseline + 0.05


def test_the_records_of_a_finished_run(finished_run):
    folder = finished_run.folder
    lines = metrics(folder)
    assert [line["step"] for line in lines] == [10, 20, 30, 40, 50, 60]
    assert (np.diff([line["seconds"] for line in lines]) > 0).all()
    for line in lines:
        parts = line["hopkins"] + line["mutual_information"] / np.log(3) - line["uniformity"]
        assert line["transfer_score"] == pytest.approx(parts, abs=1e-5)
    weights = {"classification": 1, "entropy": 0.3, "target_vat": 1}
    weights |= {f"{d}_{term}": 1 for d in ("source", "target") for term in ("joint", "alignment")}
    total = sum(weight * lines[-1][f"loss_{term}"] for term, weight in weights.items())
    assert lines[-1]["loss_total"] == pytest.approx(total, rel=1e-5)

    best = max(lines[2:], key=lambda line: line["transfer_score"])
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["selected_step"] == finished_run.selected_step == best["step"]
    assert summary["transfer_score"] == best["transfer_score"]
    assert summary["oracle_accuracy"] == best["oracle_accuracy"]
    assert saved_steps(folder) == sorted({best["step"], 60})
    config = json.loads((folder / "config.json").read_text())
    assert config["format_version"] == 3
    assert "auto" not in config["settings"].values()
    assert config["settings"].items() >= TINY.items()


@pytest.mark.parametrize("labels", ["shuffled", "absent", "placeholders"])
def test_target_labels_change_nothing(finished_run, tmp_path, labels, recwarn):
    shuffled = np.random.default_rng(0).permutation(TARGET[1])
    given = {"shuffled": shuffled, "absent": None, "placeholders": np.full(90, -1)}[labels]
    result = fit(tmp_path, target=(TARGET[0], given))
    is_noted = any("its labels are not used" in str(note.message) for note in recwarn)
    assert is_noted == (labels == "placeholders")
    assert result.selected_step == finished_run.selected_step
    assert_trees_equal(saved_weights(tmp_path, 60), saved_weights(finished_run.folder, 60))
    assert without(metrics(tmp_path), "seconds", "oracle_accuracy") == without(
        metrics(finished_run.folder), "seconds", "oracle_accuracy"
    )
    if labels == "shuffled":
        assert result.oracle_accuracy < 0.6 < finished_run.oracle_accuracy
    else:
        assert "oracle" not in (tmp_path / "summary.json").read_text()


def test_a_finished_run_is_shown_again_untouched_and_unprepared(finished_run, monkeypatch):
    monkeypatch.setattr("jaxts.api.job.Prepared", None)
    before = contents(finished_run.folder)
    assert fit(finished_run.folder) == finished_run
    assert contents(finished_run.folder) == before


def test_a_finished_run_is_measured_on_new_test_labels(finished_run, tmp_path):
    copy = shutil.copytree(finished_run.folder, tmp_path / "copy")
    images, labels = TARGET[0][:30], np.full(30, "down")
    expected = np.mean(jaxts.load(copy).predict(images).labels == "down")
    assert fit(copy, target_test=(images, labels)).oracle_accuracy == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 70}, "its steps is 60, not 70"),
        ({"target": TARGET[0][::-1]}, "its target data differ"),
        ({"source": (SOURCE[0], SOURCE[1][::-1])}, "its source data differ"),
    ],
)
def test_a_different_run_is_never_overwritten(finished_run, changes, message):
    before = contents(finished_run.folder)
    with pytest.raises(jaxts.InputError, match=f"holds a different run \\({message}"):
        fit(finished_run.folder, **changes)
    assert contents(finished_run.folder) == before


def test_other_files_and_busy_folders_are_refused(tmp_path):
    with (
        filelock.FileLock(tmp_path / ".lock"),
        pytest.raises(jaxts.InputError, match="another process"),
    ):
        fit(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(jaxts.InputError, match="not empty and not a run"):
        fit(tmp_path)
    with pytest.raises(jaxts.InputError, match="is a file"):
        fit(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_default_folder_is_named_for_the_configuration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Trainer, "advance", lambda *_, **__: 1 / 0)
    for changes in ({}, {"target": TARGET[0]}, {"seed": 1}, {"target": TARGET[0][1:]}):
        with pytest.raises(ZeroDivisionError):
            fit(None, **changes)
    names = [path.name for path in (tmp_path / "runs").iterdir()]
    assert len(names) == 3
    assert all(name.startswith("rca-quick-") for name in names)


def test_source_only_takes_nothing_from_the_target(tmp_path):
    settings = {"method": "source-only", "steps": 20, "eval_every": 20, "image_size": 8}
    targets = {"same": SOURCE[0][:90], "shifted": TARGET[0], "dim": SOURCE[0][:90] // 3}
    for name, target in targets.items():
        jaxts.fit(SOURCE, target, out=tmp_path / name, progress=False, **settings)
        assert_trees_equal(saved_weights(tmp_path / name, 20), saved_weights(tmp_path / "same", 20))
        predictor = jaxts.load(tmp_path / name)
        expected = jaxts.load(tmp_path / "same").predict(target, domain="source")
        assert_trees_equal(predictor.predict(target).logits, expected.logits)
    with pytest.raises(jaxts.InputError, match="does not train the joint head"):
        predictor.predict(TARGET[0], head="joint")


@pytest.fixture
def script_scores(monkeypatch):
    """Replaces the jitted call, to test what the host does with a given series of scores."""

    def script(scores):
        def advance(trainer, count, scored):
            trainer._step += count
            score = jaxts.TransferScore(*np.full(4, scores[(trainer._step - 1) // 10]))
            state = jax.tree.map(lambda leaf: np.array(leaf) + trainer._step, trainer._state)
            return [Outcome(state._replace(step=trainer._step), {"total": 1.0}, score)]

        monkeypatch.setattr(Trainer, "advance", advance)
        for name, value in UNGUIDED.items():
            monkeypatch.setitem(TINY, name, value)  # a scout would take scripted steps

    return script


def test_early_stopping_keeps_the_best_of_its_window(script_scores, tmp_path):
    script_scores([9, 3, 1.01, 1, 1, 5])
    result = fit(tmp_path, target=TARGET[0], early_stop=True)
    assert (result.selected_step, result.last_step) == (30, 50)
    assert saved_steps(tmp_path) == [30, 50]
    for model in (result.model, jaxts.load(tmp_path)):
        assert (model.variables.params["class_head"]["linear"]["bias"] == 30).all()


def test_the_last_evaluation_falls_on_the_last_step(script_scores, tmp_path):
    script_scores([1, 2, 3])
    assert fit(tmp_path, target=TARGET[0], steps=25).selected_step == 25
    assert [line["step"] for line in metrics(tmp_path)] == [10, 20, 25]


def test_divergence_keeps_the_good_checkpoints(script_scores, tmp_path):
    script_scores([1, 3, 2, np.nan])
    for _ in range(2):
        with pytest.raises(jaxts.DivergedError, match=r"steps 30 and 40.*step 30 is kept"):
            fit(tmp_path, target=TARGET[0])
        assert saved_steps(tmp_path) == [20, 30]
        assert len(metrics(tmp_path)) == 3
    predictor = jaxts.load(tmp_path)
    assert (predictor.step, predictor.finished) == (20, False)


def test_real_divergence_is_noticed(tmp_path):
    with pytest.raises(jaxts.DivergedError, match="no checkpoint had been saved"):
        jaxts.fit(SOURCE, TARGET, method="source-only", learning_rate=1e30, out=tmp_path, steps=9)
    with pytest.raises(jaxts.InputError, match="holds no checkpoint"):
        jaxts.load(tmp_path)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("step", [10, 30, 60])
def test_a_kill_around_a_save_loses_nothing(script_scores, tmp_path, moment, step):
    script_scores([1, 2, 5, 3, 4, 1])
    with killed_at(step, moment=moment):
        fit(tmp_path, target=TARGET[0])
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 7')
    (tmp_path / "checkpoints/.0-70.safetensors.partial").touch()
    assert fit(tmp_path, target=TARGET[0]).selected_step == 30
    assert [line["step"] for line in metrics(tmp_path)] == [10, 20, 30, 40, 50, 60]
    for kind, steps in {"checkpoints": (30, 60), "views": (0, 30)}.items():
        names = {path.name for path in (tmp_path / kind).iterdir()}
        assert names == {f"0-{step}.safetensors" for step in steps}
