"""Folders that a release wrote must keep opening. Never write those under `stored/` again."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import jaxts
from jaxts.cli.main import main
from jaxts.models.backbones import BACKBONES
from jaxts.store.format1 import by_layer_name
from jaxts.store.opening import open_folder
from jaxts.store.tensors import as_tree
from tests.samples import Killed, bars, blobs, contents

STORED = Path(__file__).parents[1] / "stored/format-1"
FLAGS = {"unfinished-run": {"method": "adabn"}, "unfinished-search": {}}


def copy_of(name, tmp_path):
    """Below a name that a glob would misread."""
    return shutil.copytree(STORED / name, tmp_path / "Project [2026]" / name)


def assert_predicts_as_then(model, name, logits="logits", tolerance=1e-4):
    with np.load(STORED / f"{name}.npz") as then:
        np.testing.assert_allclose(model.predict(then["x"]).logits, then[logits], atol=tolerance)


def resume(name, **options):
    verb = jaxts.fit if name == "unfinished-run" else jaxts.adapt
    with np.load(STORED / f"{name}.npz") as then:
        return verb((then["source"], then["labels"]), then["x"], **FLAGS[name] | options)


def version(folder):
    path = folder / "config.json"
    return json.loads(path.read_text())["format_version"] if path.exists() else 1


@pytest.mark.parametrize("name", ["run", "search", "unfinished-run"])
def test_it_predicts_exports_and_reports_without_being_changed(name, tmp_path):
    folder = copy_of(name, tmp_path)
    before = contents(folder)
    assert_predicts_as_then(jaxts.load(folder), name)
    assert main(["export", str(folder), f"--out={tmp_path}/export"]) == 0
    assert main(["report", str(folder)]) == 0
    after = contents(folder)
    page = after.pop(folder / "report.html").decode()
    assert after == before
    assert ("most confident" in page) == (name != "unfinished-run")


def test_a_search_exports_the_weights_that_it_did(tmp_path):
    jaxts.load(STORED / "search").export(tmp_path)
    exports = tmp_path, STORED / "search/export"
    now, then = (json.loads((export / "model.json").read_text()) for export in exports)
    assert now.items() >= (then | {"format_version": 3}).items()
    now, then = (safetensors.numpy.load_file(e / "weights.safetensors") for e in exports)
    np.testing.assert_equal(now, {k.replace("layers.0", "dense1"): v for k, v in then.items()})


@pytest.mark.parametrize("name", ["run", "search"])
def test_select_migrates_and_a_kill_at_any_change_to_the_folder_loses_nothing(
    name, tmp_path, monkeypatch
):
    def dying(change, countdown):
        def call(*arguments, **options):
            if next(countdown) <= 0:
                raise Killed
            return change(*arguments, **options)

        return call

    summary = json.loads((STORED / name / "summary.json").read_text())
    old = ("search.json", "trials", "weights", "checkpoints/5", "views/chosen.safetensors")
    records, seen = open_folder(STORED / name).records(), set()
    for changes in itertools.count():
        folder, countdown = copy_of(name, tmp_path / str(changes)), itertools.count(changes, -1)
        with monkeypatch.context() as patch:
            for owner, change in ((Path, "replace"), (Path, "rmdir"), (shutil, "rmtree")):
                patch.setattr(owner, change, dying(getattr(owner, change), countdown))
            try:
                jaxts.select(folder)
                break
            except Killed:
                seen.add(version(folder))
        assert_predicts_as_then(jaxts.load(folder), name)
        assert_predicts_as_then(jaxts.select(folder).model, name)
        np.testing.assert_equal(open_folder(folder).records(), records)
        assert not any((folder / part).exists() for part in old)
    assert seen == {1, 3}
    assert json.loads((folder / "summary.json").read_text()).items() >= summary.items()
    assert "most confident" in (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", FLAGS)
def test_an_unfinished_one_resumes_to_the_end_that_it_would_have_had(name, tmp_path):
    folder = copy_of(name, tmp_path)
    (first, *_) = open_folder(folder).records()[0].evaluations
    before = contents(folder)
    with pytest.raises(jaxts.InputError, match="its steps is"):
        resume(name, out=folder, steps=999)
    assert contents(folder) == before

    result = resume(name, out=folder)
    assert version(folder) == 3
    assert open_folder(folder).records()[0].evaluations[0].values == first.values
    for model in (result.model, jaxts.load(folder)):
        assert_predicts_as_then(model, name, "final_logits", 0.01)


def test_a_damaged_checkpoint_is_named(tmp_path):
    folder = copy_of("run", tmp_path)
    for path in folder.glob("checkpoints/5/**/d/*"):
        path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(jaxts.InputError, match=r"checkpoints/5: is missing or damaged"):
        jaxts.load(folder)


@pytest.mark.parametrize(
    ("old", "new", "settings"),
    [
        ("params.encoder.layers.0.scale", "params.encoder.instance_norm.scale", {}),
        ("statistics.target.encoder.layers.11.x", "statistics.target.encoder.conv2.x", {}),
        ("optimizer.nu.encoder.layers.2.kernel", "optimizer.nu.encoder.conv1.kernel", {}),
        ("statistics.adversary.body.layers.1.x", "statistics.adversary.body.conv1.x", {}),
        ("params.backbone.encoder.layers.3.x", "params.backbone.encoder.layers.3.x", {}),
        ("params.backbone.stages.layers.0.layers.1.x", None, {"backbone": "own"}),
    ],
)
def test_layers_get_their_names_but_an_own_encoders_keep_theirs(old, new, settings):
    settings = {"instance_norm": True, "network": "quick", "backbone": "none"} | settings
    others = {f"params.encoder.layers.{place}.bias": 0 for place in (0, 2, 11)}
    assert by_layer_name(others | {old: 1}, settings)[new or old] == 1


def test_a_resnets_layers_get_the_names_that_it_has_now():
    like = BACKBONES["resnet18"].part(bfloat16=False).shapes.params["stages"]["stage4"]["block1"]
    block, settings = "stages.layers.3.layers.0", {"backbone": "resnet18"}
    old = {
        f"{block}.body.layers.0.kernel": np.zeros((3, 3, 256, 512)),
        f"{block}.shortcut.kernel": np.ones((1, 1, 256, 512)),
    }
    wanted = {
        "body": {"conv1": {"kernel": like["body"]["conv1"]["kernel"]}},
        "shortcut": {"kernel": like["shortcut"]["kernel"]},
    }
    tree = as_tree(by_layer_name(old, settings), {"stages": {"stage4": {"block1": wanted}}}, STORED)
    assert tree["stages"]["stage4"]["block1"]["shortcut"]["kernel"].all()


@pytest.mark.parametrize(("name", "source"), [("run", bars(12, 0)), ("search", blobs(21, 0))])
def test_it_takes_labels_once_it_is_given_its_data_again(name, source, tmp_path):
    folder, target = copy_of(name, tmp_path), np.load(STORED / f"{name}.npz")["x"]
    data = {"source": source, "target": target}
    assert (jaxts.evaluate(folder, source).unadapted is None) == (name == "run")
    assert jaxts.evaluate(folder, source, **data).unadapted
    with pytest.raises(jaxts.InputError, match="give the --source and the --target"):
        jaxts.query(folder, 2)
    with pytest.raises(jaxts.InputError, match="is not the source that training had"):
        jaxts.query(folder, 2, source=(source[0], np.roll(source[1], 1)), target=target)
    with pytest.raises(jaxts.InputError, match="is not a class"):
        jaxts.refine(folder, {0: "other"}, **data)
    assert version(folder) == 1

    rows = jaxts.query(folder, 2, **data)
    assert jaxts.refine(folder, dict.fromkeys(rows, source[1][0])).labels == 2
    assert (version(folder), jaxts.load(folder).refined.step.labels) == (3, 2)
    assert_predicts_as_then(jaxts.load(folder, refined=False), name)
