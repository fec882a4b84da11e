import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxts
from jaxts.cli.main import main
from jaxts.data.arrays import hold_out
from jaxts.runner import journal
from jaxts.runner.trainer import Trainer
from jaxts.runtime import platform
from jaxts.selection.guards import Guards
from jaxts.selection.rules import RULES
from jaxts.selection.selector import Selector
from jaxts.store.folder import Folder
from tests.samples import SPACE, TINY_TABLE, blobs, compilations, contents, killed_at, metrics

SOURCE, TARGET = blobs(120, 0), blobs(90, 1, 50)


def adapt(out, target=TARGET, space=SPACE, **changes):
    return jaxts.adapt(SOURCE, target, space=space, out=out, progress=False, **TINY_TABLE | changes)


def scores(folder, trial):
    return [c.values["transfer_score"] for c in Folder(folder).records()[trial].evaluations]


def test_the_winner_is_left_for_predict_and_export(finished_search, tmp_path):
    result = finished_search
    winner = result.ranking[0]
    records = Folder(result.folder).records().values()
    sums = [
        c.values["transfer_score"] + c.values["class_ami"] for r in records for c in r.evaluations
    ]
    assert winner["combined"] == pytest.approx(max(sums), abs=1e-6)
    accuracy = np.mean(jaxts.load(result.folder).predict(TARGET[0]).labels == TARGET[1])
    assert accuracy == winner["oracle_accuracy"] > 0.9
    assert result.model.step == result.selected_step
    assert np.mean(result.model.predict(TARGET[0]).labels == TARGET[1]) == accuracy
    summary = json.loads((result.folder / "summary.json").read_text())
    assert (summary["verdict"], summary["reasons"]) == (result.verdict, result.reasons)
    assert main(["export", str(result.folder), f"--out={tmp_path}"]) == 0


def test_a_trial_that_diverges_is_recorded_and_passed_over(finished_search):
    assert [(row["trial"], row["reason"]) for row in finished_search.rejected] == [
        (3, "it diverged")
    ]


@pytest.mark.parametrize("rule", RULES)
def test_select_leaves_each_rules_choice_without_training(finished_search, tmp_path, rule, capsys):
    copy = shutil.copytree(finished_search.folder, tmp_path / "copy")
    with compilations() as compiled:
        assert main(["select", str(copy), "--by", rule]) == 0
    assert compiled == []
    summary = json.loads((copy / "summary.json").read_text())
    values = [row[rule] for row in summary["ranking"]]
    assert values == sorted(values, reverse=rule not in ("mmd", "proxy_a_distance", "entropy"))
    assert f"Verdict: {summary['verdict']}." in capsys.readouterr().out
    record = Folder(copy).records()[summary["selected_trial"]]
    (chosen,) = (c for c in record.evaluations if c.step == summary["selected_step"])
    logits = jaxts.load(copy).predict(TARGET[0]).logits
    np.testing.assert_array_equal(logits.argmax(axis=1), chosen.predicted)
    assert len(list((copy / "checkpoints").iterdir())) < len(RULES)


def test_a_killed_search_resumes_within_its_trial_and_needs_no_labels_or_flags(
    finished_search, tmp_path, monkeypatch
):
    with killed_at(40, trial=2, moment="before"):
        adapt(tmp_path, TARGET[0])
    for call in (jaxts.load, jaxts.select):
        with pytest.raises(jaxts.InputError, match="has not finished"):
            call(tmp_path)
    advance, started = Trainer.advance, []
    monkeypatch.setattr(
        Trainer, "advance", lambda t, *a, **k: started.append(t._step) or advance(t, *a, **k)
    )
    with compilations() as compiled:
        result = jaxts.adapt(SOURCE, TARGET[0], out=tmp_path)
    assert (started, compiled) == ([20, 40, 0], [])
    assert result.reasons == finished_search.reasons
    assert "oracle" not in (tmp_path / "summary.json").read_text()
    lines = [(line["trial"], line["step"]) for line in metrics(tmp_path)]
    assert lines == [(trial, step) for trial in range(3) for step in (20, 40, 60)]
    for kind in ("checkpoints", "views"):
        assert [*contents(tmp_path / kind).values()] == [
            *contents(finished_search.folder / kind).values()
        ]


def test_labels_may_join_a_search_half_way(tmp_path, capsys):
    with killed_at(60, trial=1):
        adapt(tmp_path, TARGET[0])
    rows = {row["trial"]: row for row in adapt(tmp_path).ranking}
    assert ["oracle_accuracy" in rows[trial] for trial in range(3)] == [False, False, True]
    assert main(["select", str(tmp_path)]) == 0
    assert "Verdict" in capsys.readouterr().out


def test_other_numbers_share_the_compilation_and_hopeless_trials_stop(
    finished_search, tmp_path, monkeypatch
):
    monkeypatch.setattr(Guards, "is_hopeless", lambda _, so_far: len(so_far) == 2)
    adapt(tmp_path / "first", space=SPACE[:1])
    with compilations() as compiled:
        adapt(tmp_path / "out", space=[{"method": "mcc", "temperature": [1.5, 4]}], seed=3)
    assert compiled == []
    records = Folder(tmp_path / "out").records().values()
    assert [(r.status, len(r.evaluations)) for r in records] == [
        ("finished", 3),
        *[("stopped", 2)] * 2,
    ]


def test_vmap_trains_each_trial_as_it_would_alone(finished_search, tmp_path):
    stacking = dataclasses.replace(platform.CPU, stacks_work=True, trains_ahead=True)
    with platform.using(stacking), compilations() as compiled:
        with killed_at(20, trial=1):  # which leaves the stacked trials at different steps
            adapt(tmp_path / "cut")
        assert adapt(tmp_path / "cut").rejected == finished_search.rejected
        result = adapt(tmp_path := tmp_path / "whole")
    assert sum("train_stacked" in name for name in compiled) == 2  # of three trials, and of two
    assert result.rejected == finished_search.rejected
    for trial in (1, 2):
        assert scores(tmp_path, trial) == pytest.approx(
            scores(finished_search.folder, trial), abs=1e-3
        )


@pytest.mark.extended
def test_trials_are_spread_over_devices(finished_search, tmp_path):
    script = f"""
import jaxts
from jaxts.runner import intervals
from tests.api.test_adapt import adapt
make = intervals.Trainer
intervals.Trainer = lambda *arguments: print(arguments[4][0].id) or make(*arguments)
adapt({str(tmp_path)!r})
"""
    used = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
        text=True,
        timeout=600,
    )
    assert set(used) == set("01\n")
    for trial in range(3):
        assert scores(tmp_path, trial) == pytest.approx(
            scores(finished_search.folder, trial), abs=1e-3
        )


def test_a_failed_write_halts_every_thread_and_loses_nothing(
    finished_search, tmp_path, monkeypatch
):
    def full_once(path, *arguments):
        if path.name == "2-40.safetensors" and not failures:
            failures.append(path)
            raise OSError(28, "No space left on device")
        return save(path, *arguments)

    save, failures = journal.save_tensors, []
    monkeypatch.setattr(journal, "save_tensors", full_once)
    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:1] * 3)
    with pytest.raises(OSError, match="No space left"):
        adapt(tmp_path)
    assert adapt(tmp_path).ranking == finished_search.ranking


def test_a_search_cut_short_at_its_summary_resumes_whatever_it_chooses(tmp_path, monkeypatch):
    monkeypatch.setattr(Selector, "choices", lambda _: set())
    with monkeypatch.context() as patch:
        patch.setattr("jaxts.api.job.conclude", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            adapt(tmp_path)
    assert adapt(tmp_path).ranking


def test_select_changes_nothing_if_its_choice_is_damaged(finished_search, tmp_path):
    copy = shutil.copytree(finished_search.folder, tmp_path / "copy")
    shutil.rmtree(copy / "checkpoints")
    before = contents(copy)
    with pytest.raises(jaxts.InputError, match="is missing or damaged"):
        jaxts.select(copy, by="mmd")
    assert contents(copy) == before


def test_other_work_is_never_overwritten(finished_search, table_run):
    before = contents(finished_search.folder), contents(table_run.folder)
    assert adapt(finished_search.folder) == finished_search
    with pytest.raises(jaxts.InputError, match=r"a different search \(its trials differ"):
        adapt(finished_search.folder, space=SPACE[:1])
    with pytest.raises(jaxts.InputError, match="holds a run, not a search"):
        adapt(table_run.folder)
    with pytest.raises(jaxts.InputError, match="holds a search, not a run"):
        jaxts.fit(SOURCE, TARGET, out=finished_search.folder)
    with pytest.raises(jaxts.InputError, match="choose from combined, transfer_score, mmd"):
        jaxts.select(finished_search.folder, by="oracle_accuracy")
    assert (contents(finished_search.folder), contents(table_run.folder)) == before


def test_a_bad_trial_is_refused_before_any_runs(tmp_path):
    with pytest.raises(jaxts.InputError, match="augmentation is for images"):
        adapt(tmp_path / "out", space=[{"method": "mcc"}, {"method": "rca", "flip": 0.5}])
    assert not (tmp_path / "out").exists()


@given(st.lists(st.integers(0, 30), min_size=2, max_size=200))
def test_holding_out_leaves_every_class_to_train_on(labels):
    labels = np.array(labels)
    held = hold_out(labels)
    assert set(labels[~held]) == set(labels)
    assert held.sum() == min(len(labels) - len(set(labels)), max(2, round(len(labels) / 10)))
