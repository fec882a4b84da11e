"""Work that a run gives to other threads."""

import contextlib
import contextvars
import threading

import jax
import numpy as np
import pytest

import jaxts
from jaxts.runner import compilation
from jaxts.runner.compilation import Program, compiled
from jaxts.runner.threads import threads
from tests.api.test_own_encoder import Encoder
from tests.samples import TINY, TINY_TABLE, blobs, shifted_bars

SOURCE, (TARGET, _) = shifted_bars()


def draw(seed):
    return jax.random.uniform(jax.random.key(seed), (4,))


@pytest.fixture
def makers(monkeypatch):
    """The threads that make a run's program."""
    found, obtain = [], Program._obtain

    def spy(program, *arguments):
        if program.function.__name__ == "train_and_score":
            found.append(threading.current_thread())
        return obtain(program, *arguments)

    compilation._slots.cache_clear()
    monkeypatch.setattr(Program, "_obtain", spy)
    return found


def test_a_thread_has_its_callers_variables_and_jax_contexts():
    variable = contextvars.ContextVar("gain", default=1)

    def state():
        return variable.get(), jax.config.values, draw(0).tolist()

    plain = state()
    variable.set(3)
    with jax.threefry_partitionable(False), jax.default_matmul_precision("highest"):
        with threads(1) as pool:
            assert pool.submit(state).result() == state()
        assert all(own != other for own, other in zip(state(), plain, strict=True))


def test_a_program_is_not_taken_for_one_of_another_context():
    for context in (contextlib.nullcontext(), jax.threefry_partitionable(False)):
        with context:
            np.testing.assert_array_equal(compiled(draw)(0), draw(0))


def test_a_caller_that_enables_x64_gets_the_same_model(tmp_path):
    def logits(name):
        options = {"out": tmp_path / name, "progress": False, **TINY_TABLE}
        return jaxts.fit(blobs(120, 0), blobs(90, 1), **options).model.predict(blobs(9, 2)).logits

    with jax.enable_x64(True):
        found = logits("x64")
    np.testing.assert_allclose(found, logits("usual"), atol=1e-4)


@pytest.mark.extended
def test_a_runs_program_is_made_once_while_its_scout_trains(makers, tmp_path):
    with jax.default_matmul_precision("highest"):
        jaxts.fit(SOURCE, TARGET, out=tmp_path, progress=False, **TINY)
    assert [maker is threading.current_thread() for maker in makers] == [False]


@pytest.mark.extended
def test_an_own_encoder_is_traced_on_its_users_thread(makers, tmp_path):
    jaxts.fit(SOURCE, TARGET, encoder=Encoder(), out=tmp_path, progress=False, **TINY_TABLE)
    assert makers == [threading.current_thread()]


def test_ctrl_c_does_not_wait_for_the_compiler(monkeypatch, tmp_path):
    began, may_end, ended = (threading.Event() for _ in range(3))

    def compile_slowly(*_, **__):
        began.set()
        may_end.wait(30)
        ended.set()

    def interrupt(*_):
        assert began.wait(30)
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxts.runner.trainer.Trainer.compile", compile_slowly)
    monkeypatch.setattr("jaxts.runner.guiding.scouted_classes", interrupt)
    with pytest.raises(KeyboardInterrupt):
        jaxts.fit(SOURCE, TARGET, out=tmp_path, progress=False, **TINY)
    assert not ended.is_set()
    may_end.set()
