"""Several devices and several processes give what one device gives."""

import os
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

import jaxts
from tests.samples import assert_trees_close, bars, flags, killed_at, metrics, saved_weights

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
    """A folder with the data, a whole run, and the same run cut short half way."""
    folder = tmp_path_factory.mktemp("one_device")
    for name, (x, y) in {"source": bars(60, 0), "target": bars(TARGET_ROWS, 1)}.items():
        np.savez(folder / name, x=x, y=y)
    files = folder / "source.npz", folder / "target.npz"
    with killed_at(2):
        jaxts.fit(*files, out=folder / "half", **SETTINGS)
    jaxts.fit(*files, out=folder / "whole", **SETTINGS)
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
    state, expected = saved_weights(folder, 4), saved_weights(reference, 4)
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


def joining():
    """The flags of two processes that join on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
    return [[coordinator, "--processes=2", f"--process-id={index}"] for index in (0, 1)]


@pytest.mark.extended
def test_two_processes(one_device, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    shutil.copytree(one_device / "half", first / "resumed")
    shutil.copytree(one_device / "half", first / "unwritable")
    (first / "unwritable/checkpoints/.0-4.safetensors.partial").mkdir()
    shutil.copy(one_device / "target.npz", first / "only here.npz")
    second.mkdir()
    processes = [
        launch(
            one_device,
            folder,
            1,
            ["--out=fresh", *join],
            ["--out=resumed"],
            ["--out=fresh"],
            ["--out=fresh", "--seed=1"],
            ["--out=other", f"--seed={index}"],
            ["--out=other", "--target=only here.npz"],
            ["--out=unwritable"],
        )
        for index, (folder, join) in enumerate(zip((first, second), joining(), strict=True))
    ]
    outputs = finish(*processes)
    for output in outputs:
        assert statuses(output) == [0, 0, 0, 2, 2, 2, 1], output
        for cause in ("a different run", "the processes differ", "here.npz: no such", "0-4.safe"):
            assert cause in output
    assert "on 2 × cpu" in outputs[0]
    assert "Chosen step" not in outputs[1]
    assert list(second.iterdir()) == []
    for name in ("fresh", "resumed"):
        assert_same_run(first / name, one_device / "whole")


@pytest.mark.extended
def test_sigterm_stops_processes_that_have_joined(one_device, tmp_path):
    endless = ["--out=run", "--steps=1000000000"]
    processes = [launch(one_device, tmp_path, 1, [*endless, *join]) for join in joining()]
    try:
        assert any("Training the quick" in line for line in processes[0].stdout)
        processes[1].terminate()
        assert processes[1].wait(60) == -signal.SIGTERM
    finally:
        for process in processes:
            process.kill()
            process.communicate()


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
