"""Windows, simulated: it refuses to replace or remove a file that a reader has open."""

import collections
import errno
import os
from pathlib import Path

import numpy as np
import pytest

import jaxts
from jaxts import files
from jaxts.data import cache
from tests.samples import TINY_TABLE, assert_trees_equal, blobs, saved_weights


@pytest.fixture
def hold(monkeypatch):
    """Gives a function that holds each file which matches a pattern, for that many tries."""
    monkeypatch.setattr(files, "_PAUSES", (0,) * 5)

    def held(pattern, tries):
        refused = collections.Counter()

        def guarded(call, changed):
            def guard(*arguments, **options):
                path = changed(*arguments)
                if path and Path(path).match(pattern) and Path(path).exists():
                    refused[path] += 1
                    if refused[path] % (tries + 1):
                        raise PermissionError(errno.EACCES, "Access is denied", str(path))
                return call(*arguments, **options)

            return guard

        monkeypatch.setattr(os, "replace", guarded(os.replace, lambda _, path: path))
        monkeypatch.setattr(os, "unlink", guarded(os.unlink, lambda path: path))
        appended = lambda path, mode="r", *_: mode == "ab" and path  # noqa: E731
        monkeypatch.setattr(Path, "open", guarded(Path.open, appended))
        return refused

    return held


def fit(out):
    return jaxts.fit(blobs(120, 0), blobs(90, 1, 50), out=out, progress=False, **TINY_TABLE)


@pytest.mark.parametrize(("pattern", "tries"), [("*.[sjh]*", 2), ("checkpoints/*", 10**9)])
def test_a_run_survives_readers_and_ends_as_it_would_have(hold, tmp_path, pattern, tries):
    alone = fit(tmp_path / "alone")
    refused = hold(pattern, tries)
    watched = fit(tmp_path / "watched")
    assert refused
    assert_trees_equal(saved_weights(watched.folder, 60), saved_weights(alone.folder, 60))
    rows = blobs(9, 2, 50)[0]
    for model in (jaxts.load(watched.folder), jaxts.select(watched.folder).model):
        np.testing.assert_array_equal(model.predict(rows).logits, alone.model.predict(rows).logits)


def test_a_file_that_stays_held_is_named_and_left_whole(hold, tmp_path):
    files.write_atomically(path := tmp_path / "predictions.csv", "old")
    hold("*.csv", 10**9)
    with pytest.raises(PermissionError, match=r"has this file open, close it: '.*predictions.csv'"):
        files.write_atomically(path, "new")
    assert {own.name: own.read_text() for own in tmp_path.iterdir()} == {path.name: "old"}


def test_a_lack_of_permission_is_not_waited_for(hold, tmp_path, monkeypatch):
    files.write_atomically(path := tmp_path / "file", "old")
    refused = hold("file", 2)
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(PermissionError):
        files.write_atomically(path, "new")
    assert refused.total() == 1


def test_a_damaged_entry_of_the_cache_is_replaced_once_it_is_let_go(hold, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path))
    cache.rows(["key"], 3, lambda _: [np.eye(3)])
    (path,) = tmp_path.glob("*.npy")
    path.write_bytes(b"damaged")
    hold("*.npy", 2)
    np.testing.assert_array_equal(cache.rows(["key"], 3, lambda _: [np.eye(3)])[:], np.eye(3))
