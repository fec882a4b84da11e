"""A folder's stored settings take the place of the defaults."""

import json

import pytest

import jaxts
from jaxts.config import defaults, presets, space
from jaxts.data.transforms.scaling import Scaling
from jaxts.methods import MCC
from tests.samples import SPACE, TINY_TABLE, assert_trees_equal, blobs, killed_at, saved_weights

SOURCE, TARGET = blobs(120, 0), blobs(90, 1, 50)


def test_changed_defaults_and_preprocessing_do_not_reach_a_run_that_has_begun(
    table_run, tmp_path, monkeypatch, capsys
):
    with killed_at(20):
        jaxts.fit(SOURCE, TARGET, out=tmp_path, progress=False, **TINY_TABLE)
    assert capsys.readouterr().err == ""
    monkeypatch.setitem(defaults.FEATURE_ROWS, "learning_rate", 0.1)
    monkeypatch.setattr(Scaling, "of", None)
    result = jaxts.fit(SOURCE, TARGET, out=tmp_path, progress=False, steps=60, precision="auto")
    assert capsys.readouterr().err == (
        f"The settings stored in {tmp_path} take the place of the defaults: "
        "eval-every=20 batch-size=16 learning-rate=0.002\n"
    )
    assert result.settings == table_run.settings
    assert_trees_equal(saved_weights(tmp_path, 60), saved_weights(table_run.folder, 60))


def test_a_changed_preset_blocks_nothing_but_another_preset_is_another_run(tmp_path, monkeypatch):
    monkeypatch.setitem(presets.PRESETS, "short", TINY_TABLE)
    monkeypatch.setitem(presets.PRESETS, "long", {"steps": 99})
    with killed_at(20):
        jaxts.fit(SOURCE, TARGET, out=tmp_path, preset="short")
    monkeypatch.setitem(presets.PRESETS, "short", {"steps": 7})
    with pytest.raises(jaxts.InputError, match="its steps is 60, not 99"):
        jaxts.fit(SOURCE, TARGET, out=tmp_path, preset="long")
    with pytest.raises(jaxts.InputError, match="its method is rca, not dan"):
        jaxts.fit(SOURCE, TARGET, out=tmp_path, method="dan")
    assert jaxts.fit(SOURCE, TARGET, out=tmp_path, preset="short", stream="always").last_step == 60


def test_a_search_keeps_its_pool_and_its_methods_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(space, "_usual", lambda _: [{"method": "mcc"}])
    with killed_at(20, trial=1):
        jaxts.adapt(SOURCE, TARGET, out=tmp_path / "cut", prune=False, **TINY_TABLE)
    whole = jaxts.adapt(SOURCE, TARGET, out=tmp_path / "whole", prune=False, **TINY_TABLE)
    monkeypatch.setattr(space, "_usual", lambda _: SPACE[1:])
    monkeypatch.setattr(MCC.__dataclass_fields__["temperature"], "default", 9.0)
    for options, cause in (({"trials": 3}, "trials differ"), ({"prune": True}, "prune is False")):
        with pytest.raises(jaxts.InputError, match=cause):
            jaxts.adapt(SOURCE, TARGET, out=tmp_path / "cut", **options)
    assert jaxts.adapt(SOURCE, TARGET, out=tmp_path / "cut", trials=2).ranking == whole.ranking
    stored = json.loads((tmp_path / "cut/config.json").read_text())
    assert stored["trials"][1]["settings"]["temperature"] == 2.5


def test_a_run_is_selected_by_its_score_alone(table_run):
    assert jaxts.select(table_run.folder) == table_run
    with pytest.raises(jaxts.InputError, match="no rule 'bnm' for a run; choose from transfer_s"):
        jaxts.select(table_run.folder, by="bnm")
