"""A GPU's options, its fallback and its turns to autotune. A CPU ignores these options."""

import ast
import dataclasses
import re
import threading
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest

from benchmarks.training import prepared_for
from jaxts.data.inputs import read_inputs
from jaxts.runner import program_cache
from jaxts.runner.compilation import Program, compiled
from jaxts.runner.history import History
from jaxts.runner.intervals import Intervals
from jaxts.runner.threads import threads
from jaxts.runtime import platform
from jaxts.scores.host import call_host
from tests.samples import UNGUIDED, blobs, compilations, shifted_bars

GRAPHS, LEVEL = "xla_gpu_enable_command_buffer", "xla_gpu_autotune_level"
OVERLAP = "xla_gpu_command_buffer_scheduling_mode"
TUNING_FOLDER = "xla_gpu_per_fusion_autotune_cache_dir"


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    jax.devices()  # XLA reads its flags once, and before a test changes them
    with platform.using(platform.CUDA):
        yield


@pytest.fixture
def options_used(monkeypatch):
    """A list that gains the options of each compilation."""
    used, lowered = [], Program.lowered

    class Spy:
        def __init__(self, *arguments):
            self.real = lowered(*arguments)

        def compile(self, options):
            used.append(options)
            return self.real.compile(options)

    monkeypatch.setattr(Program, "lowered", lambda *arguments: Spy(*arguments))
    return used


def doubling(failing_calls=()):
    """A new function, which fails in the device's runtime at these of its calls."""
    calls = []

    def on_the_host(x):
        calls.append(x)
        if len(calls) in failing_calls:
            raise RuntimeError("the capture was invalidated")
        return 2 * x

    return lambda x: call_host(on_the_host, jax.ShapeDtypeStruct((), "f"), x)


@pytest.mark.parametrize(
    ("data", "settings", "autotunes"),
    [
        (shifted_bars(), {}, False),
        (shifted_bars(), {"steps": 60_000, "batch_size": 100, "image_size": 32}, True),
        ((blobs(60, 0), blobs(30, 1)), {"steps": 10**8}, False),
    ],
)
def test_only_long_training_on_pixels_autotunes(data, settings, autotunes):
    with platform.using(platform.CPU):
        prepared = prepared_for("rca", read_inputs(*data), **UNGUIDED, **settings)
        trainer = Intervals(prepared, History()).likely_trainer([0], jax.devices())
    options = trainer.next_call(10, scored=True)[0].options()
    assert options.get(LEVEL) == (None if autotunes else 0)
    assert {"CONVOLUTION", "WHILE"} <= set(options[GRAPHS].split(","))
    assert options[OVERLAP] == "CONCURRENT"
    assert OVERLAP not in compiled(doubling()).options()  # it costs memory
    if autotunes:  # it would time its kernels while a scout trains
        with compilations() as names:
            trainer.compile(10)
        assert names == []


@pytest.mark.parametrize(
    ("settings", "is_brief"),
    [
        ({"steps": 20}, True),
        ({"steps": 12_000, "width": 8}, False),
        ({"steps": 20, "width": 4096}, False),
    ],
)
def test_only_a_few_cheap_steps_go_unoptimised(settings, is_brief):
    with platform.using(platform.CPU):
        inputs = read_inputs(blobs(60, 0), blobs(30, 1))
        prepared = prepared_for("rca", inputs, **UNGUIDED, **settings)
        trainer = Intervals(prepared, History()).likely_trainer([0], jax.devices())
        options = trainer.next_call(10, scored=True)[0].options()
    assert options["xla_backend_optimization_level"] == (0 if is_brief else 1)


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_users_flags_win(in_a_file, monkeypatch, tmp_path):
    usual = compiled(doubling()).options()
    flags = f" --{GRAPHS}=\n--{LEVEL}=2 --xla_dump_to=a--xla_gpu_graph_min_graph_size"
    (tmp_path / "flags").write_text(flags)
    monkeypatch.setenv("XLA_FLAGS", str(tmp_path / "flags") if in_a_file else flags)
    assert usual.keys() - compiled(doubling()).options().keys() == {GRAPHS, LEVEL}


def test_the_manual_gives_the_options_that_jaxts_uses():
    manual = (Path(__file__).parents[2] / "docs/accelerators.md").read_text()
    (shown,) = re.findall(r"CUDA_GRAPHS = (\{.*?\})", manual, re.DOTALL)
    assert ast.literal_eval(shown) == {
        **platform.CUDA.graph_options,
        **platform.CUDA.overlap_options,
    }


@pytest.mark.parametrize("failing_call", [1, 2])
def test_a_program_that_fails_as_a_graph_runs_without_one_from_then_on(failing_call, options_used):
    program = compiled(doubling([failing_call]))
    with pytest.warns(UserWarning, match="failed as one CUDA graph") as warned:
        results = [float(program(np.float32(x))) for x in range(4)]
    assert results == [0, 2, 4, 6]
    assert [GRAPHS in options for options in options_used] == [True, False]
    assert len(warned) == 1


def test_so_does_one_whose_options_the_compiler_refuses():
    newer = dataclasses.replace(platform.CUDA, graph_options={GRAPHS: "NO_SUCH_COMMAND"})
    with platform.using(newer), pytest.warns(UserWarning, match="failed as one CUDA graph"):
        assert compiled(doubling())(np.float32(3)) == 6


@pytest.mark.filterwarnings("error")
def test_another_failure_is_raised_and_does_not_cost_the_graph():
    program, three = compiled(doubling([1, 2])), np.float32(3)
    graphed = program.ready_for(three)
    with pytest.raises(Exception, match="the capture was invalidated"):
        program(three)
    assert program(three) == 6
    assert program.ready_for(three) is graphed


def test_tuning_results_are_kept_unless_no_file_may_be_written(options_used, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "cache"))
    compiled(doubling(), autotune=True)(np.float32(1))
    assert not (tmp_path / "cache").exists()
    with program_cache.writing():
        compiled(doubling(), autotune=True)(np.float32(1))
        compiled(doubling())(np.float32(1))
        (tmp_path / "file").touch()
        monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "file"))
        compiled(doubling(), autotune=True)(np.float32(1))
    folders = [options.get(TUNING_FOLDER) for options in options_used]
    assert folders == [None, str(tmp_path / "cache/autotuning"), None, None]


def test_runs_take_turns_to_autotune_and_others_do_not_wait(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path))
    one, done = np.float32(1), threading.Event()
    with program_cache.writing(), threads(1) as pool:
        compiled(doubling(), autotune=True)(one)
        with filelock.FileLock(*(tmp_path / "autotuning").glob("*.lock")):  # as another run's
            pool.submit(lambda: (compiled(doubling(), autotune=True)(one), done.set()))
            assert compiled(doubling())(one) == 2
            assert not done.wait(1)
        assert done.wait(60)
