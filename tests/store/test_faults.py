"""Odd paths, full disks and damaged files."""

import errno
import os
import shutil

import numpy as np
import pytest

import jaxts
from jaxts.cli.main import main
from tests.samples import TINY_TABLE, assert_trees_equal, blobs, flags, killed_at, saved_weights


@pytest.fixture
def train(tmp_path, monkeypatch):
    (tmp_path / "Project [2026]").mkdir()
    monkeypatch.chdir(tmp_path / "Project [2026]")
    for name, (x, y) in {"source": blobs(120, 0), "target": blobs(90, 1, 50)}.items():
        np.savez(name, x=x, y=y)
    files = ["--source=source.npz", "--target=target.npz"]
    return lambda out: main(["train", "rca", *files, *flags(TINY_TABLE), f"--out={out}"])


def errors(capsys):
    said = capsys.readouterr().err
    assert "Traceback" not in said
    return [line for line in said.splitlines() if line.startswith("jaxts: error:")]


def test_a_disk_that_fills_at_any_write_gets_one_line_and_loses_nothing(
    train, tmp_path, monkeypatch, capsys
):
    whole, sync, synced = tmp_path / "Project [2026]/whole", os.fsync, []
    assert train(whole.with_name("first")) == 0  # it fills the cache, which may fail in silence
    monkeypatch.setattr(os, "fsync", synced.append)
    assert train(whole) == 0
    assert len(synced) > 15
    for room in range(len(synced)):
        left, out = iter(range(room)), whole.with_name(str(room))

        def fsync(file, left=left):
            if next(left, None) is None:
                os.ftruncate(file, max(0, os.fstat(file).st_size - 9))
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        assert train(out) == 1
        (line,) = errors(capsys)
        assert f"No space left on device: '{out}/" in line
        assert not list(out.rglob("*.partial"))
        monkeypatch.setattr(os, "fsync", sync)
        assert train(out) == 0
        assert_trees_equal(saved_weights(out, 60), saved_weights(whole, 60))
        assert (out / "report.html").exists()


@pytest.mark.parametrize("name", ["checkpoints/0-40", "progress/0", "preprocessing"])
@pytest.mark.parametrize("length", [0, 20, -1])
def test_a_truncated_file_gets_one_line_with_its_path(train, tmp_path, capsys, name, length):
    with killed_at(40):
        train(folder := tmp_path / "run")
    path = folder / f"{name}.safetensors"
    path.write_bytes(path.read_bytes()[:length])
    assert train(folder) == main(["predict", str(folder), "target.npz"]) == 2
    assert errors(capsys) == [f"jaxts: error: {path}: is missing or damaged"] * 2


def test_weights_of_another_network_are_not_taken(table_run, finished_run, tmp_path):
    copy = shutil.copytree(table_run.folder, tmp_path / "copy")
    other = finished_run.folder / "checkpoints/0-60.safetensors"
    shutil.copy(other, copy / f"checkpoints/0-{table_run.selected_step}.safetensors")
    with pytest.raises(jaxts.InputError, match=r"safetensors: is damaged: it has no params\."):
        jaxts.load(copy)
