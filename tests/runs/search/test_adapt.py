import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxts
from jaxts.cli.main import main
from jaxts.runs.search import trials
from jaxts.runs.search.examiner import hold_out
from jaxts.runs.search.folder import SearchFolder
from jaxts.runs.search.ranking import RULES, Guards
from tests.samples import SPACE, TINY_TABLE, blobs, compilations, contents

SOURCE, TARGET = blobs(120, 0), blobs(90, 1, 50)


def adapt(out, target=TARGET, space=SPACE, **changes):
    return jaxts.adapt(SOURCE, target, space=space, out=out, progress=False, **TINY_TABLE | changes)


def scores(folder, trial):
    return [c.values["transfer_score"] for c in SearchFolder(folder).records()[trial].checkpoints]


def test_the_winner_is_left_for_predict_and_export(finished_search, tmp_path):
    result = finished_search
    winner = result.ranking[0]
    records = SearchFolder(result.folder).records().values()
    sums = [
        c.values["transfer_score"] + c.values["class_ami"] for r in records for c in r.checkpoints
    ]
    assert winner["combined"] == max(sums)
    accuracy = np.mean(jaxts.load(result.folder).predict(TARGET[0]).labels == TARGET[1])
    assert accuracy == winner["oracle_accuracy"] > 0.9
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
    record = SearchFolder(copy).records()[summary["selected_trial"]]
    (chosen,) = (c for c in record.checkpoints if c.step == summary["selected_step"])
    logits = jaxts.load(copy).predict(TARGET[0]).logits
    np.testing.assert_array_equal(logits.argmax(axis=1), chosen.predicted)
    assert len(list((copy / "weights").iterdir())) < len(RULES)


def test_a_killed_search_resumes_and_needs_no_labels_or_new_compilation(
    finished_search, tmp_path, monkeypatch
):
    write, trained = SearchFolder.write_trial, []

    def dying(folder, trial, record):
        trained.append(trial)
        if len(trained) == 3:
            raise KeyboardInterrupt
        write(folder, trial, record)

    monkeypatch.setattr(SearchFolder, "write_trial", dying)
    with compilations() as compiled:
        with pytest.raises(KeyboardInterrupt):
            adapt(tmp_path, TARGET[0])
        for call in (jaxts.load, jaxts.select):
            with pytest.raises(jaxts.InputError, match="has not finished"):
                call(tmp_path)
        result = adapt(tmp_path, TARGET[0])
    assert (trained, compiled) == ([0, 1, 2, 2, 3], [])
    assert result.reasons == finished_search.reasons
    assert "oracle" not in (tmp_path / "summary.json").read_text()
    for path in (finished_search.folder / "weights").iterdir():
        assert (tmp_path / "weights" / path.name).read_bytes() == path.read_bytes()


def test_labels_may_join_a_search_half_way(finished_search, tmp_path, capsys):
    ignored = shutil.ignore_patterns("summary.json")
    copy = shutil.copytree(finished_search.folder, tmp_path / "copy", ignore=ignored)
    path = copy / f"trials/{finished_search.ranking[-1]['trial']}.json"
    path.write_text(path.read_text().replace("oracle_accuracy", "unknown"))
    assert main(["select", str(copy)]) == 0
    assert "oracle" in capsys.readouterr().out


def test_other_numbers_share_the_compilation_and_hopeless_trials_stop(
    finished_search, tmp_path, monkeypatch
):
    monkeypatch.setattr(Guards, "is_hopeless", lambda _, so_far, steps: len(so_far) == 2)
    with compilations() as compiled:
        adapt(tmp_path, space=[{"method": "mcc", "temperature": [1.5, 4]}], seed=3)
    assert compiled == []
    records = SearchFolder(tmp_path).records().values()
    assert [(r.status, len(r.checkpoints)) for r in records] == [
        ("finished", 3),
        *[("stopped", 2)] * 2,
    ]


def test_vmap_trains_each_trial_as_it_would_alone(finished_search, tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "trains_together", lambda _: True)
    with compilations() as compiled:
        result = adapt(tmp_path)
    assert sum("train_together" in name for name in compiled) == 1
    assert result.rejected == finished_search.rejected
    for trial in (1, 2):
        assert scores(tmp_path, trial) == pytest.approx(
            scores(finished_search.folder, trial), abs=1e-3
        )


@pytest.mark.extended
def test_trials_are_spread_over_devices(finished_search, tmp_path):
    script = f"""
import jaxts
from jaxts.runs.search import trials
from tests.runs.search.test_adapt import adapt
place = trials.one_device
trials.one_device = lambda device: print(device.id) or place(device)
adapt({str(tmp_path)!r})
"""
    used = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
        text=True,
        timeout=600,
    )
    assert set(used) == set("01\n")
    for trial in range(3):
        assert scores(tmp_path, trial) == pytest.approx(
            scores(finished_search.folder, trial), abs=1e-3
        )


def test_other_work_is_never_overwritten(finished_search, table_run):
    before = contents(finished_search.folder), contents(table_run.folder)
    assert adapt(finished_search.folder) == finished_search
    with pytest.raises(jaxts.InputError, match=r"a different search \(its trials differ"):
        adapt(finished_search.folder, space=None)
    with pytest.raises(jaxts.InputError, match="not empty and not a search"):
        adapt(table_run.folder)
    with pytest.raises(jaxts.InputError, match="not empty and not a run"):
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
