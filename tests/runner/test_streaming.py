import threading

import numpy as np
import pytest

import jaxts
from jaxts.config.resolving import resolve
from jaxts.data.arrays import LazyRows
from jaxts.runner import streaming
from jaxts.training.loop import TrainingData
from tests.samples import (
    TINY_TABLE,
    assert_trees_close,
    assert_trees_equal,
    blobs,
    killed_at,
    metrics,
    saved_weights,
)

SOURCE, TARGET = blobs(120, 0), blobs(90, 1, 50)


def test_streaming_trains_as_resident_data_does_and_resumes_exactly(
    table_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(streaming, "_BYTES_IN_A_PIECE", 6 * 2 * 16 * 64 * 4)  # pieces of 5 steps
    np.save(tmp_path / "target.npy", TARGET[0])

    def fit(name):
        target, out = tmp_path / "target.npy", tmp_path / name
        jaxts.fit(SOURCE, target, out=out, stream="always", progress=False, **TINY_TABLE)

    fit("whole")
    assert_trees_close(
        saved_weights(tmp_path / "whole", 60).params,
        saved_weights(table_run.folder, 60).params,
        1e-3,
    )
    for streamed, resident in zip(
        metrics(tmp_path / "whole"), metrics(table_run.folder), strict=True
    ):
        for key in ("loss_total", "transfer_score"):
            assert streamed[key] == pytest.approx(resident[key], abs=1e-3)

    with killed_at(40, moment="before"):
        fit("cut")
    fit("cut")
    assert_trees_equal(saved_weights(tmp_path / "cut", 60), saved_weights(tmp_path / "whole", 60))


def huge(read):
    return LazyRows((10**6, 224, 224, 3), np.dtype("f2"), read)


def test_the_next_piece_and_no_more_is_read_while_one_trains():
    reads = threading.Semaphore(0)

    def read(rows):
        reads.release()
        return rows[:, None]

    data = TrainingData(huge(read), np.arange(10**6), huge(lambda rows: rows), None)
    pieces = streaming.Stream(resolve("rca", None, {}), data).pieces(first_step=0, count=5)
    first = next(pieces)
    np.testing.assert_array_equal(first.source[..., 0], first.source_labels)
    assert [reads.acquire(timeout=seconds) for seconds in (30, 30, 0.1)] == [True, True, False]
    assert len(list(pieces)) == 4
