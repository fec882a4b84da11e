"""Several devices and several processes give what one device gives."""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

import jaxts
from jaxts.runs.checkpoints import Checkpoints
from tests.samples import assert_trees_close, bars, flags, metrics, saved_state

# SGD, because Adam turns rounding in a gradient near zero into a whole step.
SETTINGS = {"steps": 4, "eval_every": 2, "batch_size": 8, "image_size": 8, "dropout": 0.1}
SETTINGS |= {"optimizer": "sgd", "learning_rate": 0.01, "vat_radius": 0.5}
TARGET_ROWS = 5001  # over 1 MB of features for FAISS, and not a multiple of the devices

COMMANDS = """
import functools, sys
from jax._src.lib import _jax
from jaxts.cli.main import main

# Gloo would use whatever address the host name has.
_jax.make_gloo_tcp_collectives = functools.partial(
    _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
)
for command in {commands!r}:
    print("status", main(command))
"""


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    """A folder with the data, a whole run, and a copy of that run taken half way."""
    folder = tmp_path_factory.mktemp("one_device")
    for name, (x, y) in {"source": bars(60, 0), "target": bars(TARGET_ROWS, 1)}.items():
        np.savez(folder / name, x=x, y=y)
    save = Checkpoints.save

    def save_and_copy(checkpoints, step, state):
        save(checkpoints, step, state)
        if step == 2:
            shutil.copytree(folder / "whole", folder / "half")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_copy)
        jaxts.fit(folder / "source.npz", folder / "target.npz", out=folder / "whole", **SETTINGS)
    return folder


def launch(data, folder, devices, *extra_flags):
    """Starts a process in `folder` that runs one training command for each list of flags."""
    files = [f"--{name}={data / name}.npz" for name in ("source", "target")]
    commands = [["train", "rca", *files, *flags(SETTINGS), *extra] for extra in extra_flags]
    return subprocess.Popen(
        [sys.executable, "-c", COMMANDS.format(commands=commands)],
        cwd=folder,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(*processes):
    try:
        return [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()


def statuses(output):
    return [int(line.split()[1]) for line in output.splitlines() if line.startswith("status ")]


def assert_same_run(folder, reference):
    state, expected = saved_state(folder, 4), saved_state(reference, 4)
    for part, expected_part in zip(state, expected, strict=True):
        assert_trees_close(part, expected_part, 1e-3)
    for line, expected_line in zip(metrics(folder), metrics(reference), strict=True):
        assert line | {"seconds": 0} == pytest.approx(expected_line | {"seconds": 0}, abs=1e-3)


@pytest.mark.extended
def test_four_devices(one_device, tmp_path):
    shutil.copytree(one_device / "half", tmp_path / "resumed")
    commands = (["--out=fresh"], ["--out=resumed"], ["--out=uneven", "--batch-size=6"])
    (output,) = finish(launch(one_device, tmp_path, 4, *commands))
    assert statuses(output) == [0, 0, 2], output
    assert "on 4 × cpu" in output
    assert "batch-size of 6 does not divide among 4 devices" in output
    for name in ("fresh", "resumed"):
        assert_same_run(tmp_path / name, one_device / "whole")


@pytest.mark.extended
def test_two_processes(one_device, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
    first, second = tmp_path / "first", tmp_path / "second"
    shutil.copytree(one_device / "half", first / "resumed")
    second.mkdir()
    processes = [
        launch(
            one_device,
            folder,
            1,
            ["--out=fresh", coordinator, "--processes=2", f"--process-id={index}"],
            ["--out=resumed"],
            ["--out=fresh", "--seed=1"],
            ["--out=other", f"--seed={index}"],
        )
        for index, folder in enumerate((first, second))
    ]
    outputs = finish(*processes)
    for output in outputs:
        assert statuses(output) == [0, 0, 2, 2], output
        assert "holds a different run" in output
        assert "the processes differ" in output
    assert "on 2 × cpu" in outputs[0]
    assert "Chosen step" not in outputs[1]
    assert list(second.iterdir()) == []
    for name in ("fresh", "resumed"):
        assert_same_run(first / name, one_device / "whole")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to pin a process")
def test_faiss_does_not_hang_on_one_core():
    program = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, jaxts, numpy
features = numpy.random.default_rng(0).random((20_000, 64), "f")
hopkins = jax.jit(lambda x, shift: jaxts.hopkins(x + shift, probes=64))
print(max(jax.device_get([hopkins(features, shift) for shift in range(20)])))
"""
    output = subprocess.check_output([sys.executable, "-c", program], timeout=120)
    assert float(output) == pytest.approx(0.5, abs=0.02)
