"""Training goes on while the host saves, and evaluation leaves its rows on the device."""

import dataclasses
import threading
import time

import hypothesis
import hypothesis.strategies as st
import pytest

import jaxts
from jaxts.runner import evaluation
from jaxts.runner.streaming import Stream
from jaxts.runner.threads import made_ahead
from jaxts.runner.trainer import Trainer
from jaxts.runtime import platform
from jaxts.selection.guards import Guards
from jaxts.store.folder import Folder
from tests.samples import SPACE, TINY_TABLE, blobs, contents, metrics

DATA = blobs(120, 0), blobs(90, 1, 50)
AHEAD = dataclasses.replace(platform.CPU, trains_ahead=True)


def figures(folder):
    return [line | {"seconds": None} for line in metrics(folder)]


@hypothesis.given(st.integers(1, 8), st.integers(1, 9), st.booleans())
def test_items_made_ahead_come_in_order_and_few_are_wasted(count, taken, fails):
    makers, before = [], threading.active_count()

    def numbers():
        for number in range(count):
            makers.append(threading.current_thread())
            yield number
        if fails:
            raise ZeroDivisionError

    ahead = made_ahead(numbers())
    assert [next(ahead) for _ in range(min(count, taken))] == [*range(min(count, taken))]
    if taken > count:
        with pytest.raises(ZeroDivisionError if fails else StopIteration):
            next(ahead)
    ahead.close()
    assert len(makers) <= taken + 2
    assert [own is threading.current_thread() for own in makers] == [True] + [False] * len(
        makers[1:]
    )
    assert threading.active_count() <= before


def test_the_next_steps_are_trained_while_a_checkpoint_is_written(tmp_path, monkeypatch):
    advance, write, trained = Trainer.advance, Folder.write_progress, threading.Event()

    def advancing(trainer, *arguments, **options):
        outcomes = advance(trainer, *arguments, **options)
        if outcomes[0].state.step == 60:
            trained.set()
        return outcomes

    def writing(*arguments):
        assert trained.wait(30)
        write(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "advance", advancing)
        patch.setattr(Folder, "write_progress", writing)
        jaxts.fit(*DATA, method="source-only", out=tmp_path, progress=False, **TINY_TABLE)
    assert [line["step"] for line in metrics(tmp_path)] == [20, 40, 60]


def test_an_interruption_does_not_wait_for_the_rest_of_a_streamed_interval(tmp_path, monkeypatch):
    pieces, read, ahead = Stream.pieces, [], threading.Event()

    def slowly(stream, first_step, count):
        for piece in pieces(stream, first_step, count):
            read.append(first_step)
            if first_step:
                ahead.set()
                time.sleep(0.2)
            yield piece

    def interrupt(*_):
        assert ahead.wait(30)
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxts.runner.streaming._BYTES_IN_A_PIECE", 1)  # so each step is a piece
    monkeypatch.setattr(Stream, "pieces", slowly)
    monkeypatch.setattr(Folder, "write_progress", interrupt)
    with pytest.raises(KeyboardInterrupt):
        jaxts.fit(*DATA, method="source-only", stream="always", out=tmp_path, **TINY_TABLE)
    assert read.count(20) < read.count(0) == 20


def test_steps_beyond_the_end_of_a_trial_leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(Guards, "is_hopeless", lambda _, so_far: len(so_far) == 2)
    for name, own in (("in turn", platform.CPU), ("ahead", AHEAD)):
        with platform.using(own):
            jaxts.adapt(*DATA, space=SPACE, out=tmp_path / name, progress=False, **TINY_TABLE)
    statuses = [record.status for record in Folder(tmp_path / "ahead").records().values()]
    assert statuses == ["finished", "stopped", "stopped", "diverged"]
    assert figures(tmp_path / "ahead") == figures(tmp_path / "in turn")
    first, second = (contents(tmp_path / name / "checkpoints") for name in ("ahead", "in turn"))
    assert [*first.values()] == [*second.values()]


def test_a_search_places_its_rows_once_and_scores_as_from_the_host(tmp_path, monkeypatch):
    placed, batches_of = [], evaluation.batches_of
    monkeypatch.setattr(
        evaluation, "batches_of", lambda rows: placed.append(len(rows)) or batches_of(rows)
    )
    options = {"space": [{"method": "adabn"}], "stream": "never", "progress": False, **TINY_TABLE}
    for name, room in (("device", 2**20), ("host", 0)):
        # With batches of 32, each set's last one is part filled.
        own = dataclasses.replace(platform.CPU, pixels_at_once=32, resident_bytes=room)
        with platform.using(own):
            jaxts.adapt(*DATA, out=tmp_path / name, **options)
    # The held-out rows; and the scored and the oracle rows, in the source's units and their own.
    assert sorted(placed) == [12, 90, 90, 90, 90]
    for on_device, on_host in zip(
        *(figures(tmp_path / n) for n in ("device", "host")), strict=True
    ):
        assert on_device == pytest.approx(on_host, abs=1e-5)
