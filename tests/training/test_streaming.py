import threading

import numpy as np
import pytest

import jaxts
from jaxts.data.arrays import LazyRows
from jaxts.runs.checkpoints import Checkpoints
from jaxts.training import streaming
from jaxts.training.loop import Plan, TrainingData
from tests.samples import (
    TINY_TABLE,
    assert_trees_close,
    assert_trees_equal,
    blobs,
    metrics,
    saved_state,
)

SOURCE, TARGET = blobs(120, 0), blobs(90, 1, 50)


def test_streaming_trains_as_resident_data_does_and_resumes_exactly(
    table_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(streaming, "_BYTES_IN_A_PIECE", 6 * 2 * 16 * 6 * 4)  # pieces of 5 steps
    np.save(tmp_path / "target.npy", TARGET[0])

    def fit(name):
        target, out = tmp_path / "target.npy", tmp_path / name
        jaxts.fit(SOURCE, target, out=out, stream="always", progress=False, **TINY_TABLE)

    fit("whole")
    assert_trees_close(
        saved_state(tmp_path / "whole", 60).params, saved_state(table_run.folder, 60).params, 1e-3
    )
    for streamed, resident in zip(
        metrics(tmp_path / "whole"), metrics(table_run.folder), strict=True
    ):
        for key in ("loss_total", "transfer_score"):
            assert streamed[key] == pytest.approx(resident[key], abs=1e-3)

    save = Checkpoints.save
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", lambda self, n, s: save(self, n, s) if n < 40 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            fit("cut")
    fit("cut")
    assert_trees_equal(saved_state(tmp_path / "cut", 60), saved_state(tmp_path / "whole", 60))


def huge(read):
    return LazyRows((10**6, 224, 224, 3), np.dtype("f2"), read)


def test_only_large_data_streams_by_default():
    small = np.zeros((60_000, 16, 16, 1), "f2")
    assert not streaming.should_stream(Plan(), TrainingData(small, small[:, 0, 0], small, small))
    data = TrainingData(huge(None), small[:, 0, 0], small, small)
    assert streaming.should_stream(Plan(), data)
    assert not streaming.should_stream(Plan(stream="never"), data)


def test_the_next_piece_and_no_more_is_read_while_one_trains():
    reads = threading.Semaphore(0)

    def read(rows):
        reads.release()
        return rows[:, None]

    data = TrainingData(huge(read), np.arange(10**6), huge(lambda rows: rows), None)
    pieces = streaming.Stream(Plan(), data, seed=0).pieces(first_step=0, count=5)
    first = next(pieces)
    np.testing.assert_array_equal(first.source[..., 0], first.source_labels)
    assert [reads.acquire(timeout=seconds) for seconds in (30, 30, 0.1)] == [True, True, False]
    assert len(list(pieces)) == 4
