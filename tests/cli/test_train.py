import json
import os
import signal
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest

from jaxts.cli.main import main
from tests.samples import (
    TINY,
    assert_trees_equal,
    compilations,
    flags,
    metrics,
    saved_weights,
    shifted_bars,
)

FILES = ["--source=source.npz", "--target=target.npz"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, target = shifted_bars()
    np.savez("source.npz", x=source[0], y=source[1])
    np.savez("target.npz", x=target[0])
    np.savez("numbered.npz", x=target[0], y=np.arange(90))
    np.savez("blank.npz", x=0 * target[0])
    np.savez("single.npz", x=target[0][:1])
    (tmp_path / "text.npz").write_text("x,y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--source=source.npz"], "both a source and a target"),
        (["--source=absent.npz", "--target=target.npz"], "absent.npz: no such file"),
        (["--source=text.npz", "--target=target.npz"], "text.npz: cannot be read"),
        (["--source=.", "--target=target.npz"], ".: holds no image files"),
        (["--source=target.npz", "--target=target.npz"], "target.npz: needs labels"),
        (["--source=source.npz", "--target=blank.npz"], "blank.npz: every pixel"),
        (["--source=source.npz", "--target=single.npz"], "single.npz: training needs at least 2"),
        ([*FILES, "--target-test=target.npz"], "target.npz: needs labels"),
        ([*FILES, "--target-test=numbered.npz"], "numbered.npz: has the labels '0'"),
        (["--task=svhn"], "mnist-svhn, svhn-mnist"),
        (["--task=mnist-mnistm"], "--target"),
        (["--preset=svhn"], "choose from mnist-svhn, svhn-mnist"),
        (["--steps=many"], "--steps: invalid int value"),
        (["--eval-every=0"], "eval-every must be at least 1"),
        (["--processes=2"], "give coordinator, processes and process-id together"),
        (["--coordinator=127.0.0.1:99999", "--processes=2", "--process-id=0"], "HOST:PORT"),
        (["--step=5"], "unrecognized arguments: --step=5"),
    ],
)
def test_bad_input_gets_one_line_before_anything_is_compiled(arguments, message, capfd, tmp_path):
    with compilations() as compiled:
        assert main(["train", "rca", *arguments]) == 2
    assert compiled == []
    output, error = capfd.readouterr()
    assert output == ""
    assert message in error
    assert error.count("\n") == 1
    assert not (tmp_path / "runs").exists()


@pytest.mark.extended
def test_a_preset_trains_on_data_of_mixed_sizes_and_channels(capsys, tmp_path):
    rng = np.random.default_rng(0)
    np.savez("colour.npz", x=rng.random((5, 3, 40, 30)), y=["down"] * 5)
    arguments = ["--preset=svhn-mnist", "--steps=2", "--batch-size=2", "--no-instance-norm"]
    command = ["train", "source-only", FILES[0], "--target=colour.npz", "--out=run", *arguments]
    assert main(command) == 0
    output, error = capsys.readouterr()
    assert "2 of 2" in output
    assert "Target accuracy (oracle)" in output
    assert "source-only step 2/2: " in error
    assert "\x1b" not in error
    first = saved_weights(tmp_path / "run", 2).params["encoder"]["conv1"]
    assert first["kernel"].shape == (3, 3, 3, 64)


def test_a_task_brings_its_preset(monkeypatch, tmp_path):
    monkeypatch.setattr("jaxts.runner.loop.Loop.run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["train", "rca", "--task=mnist-mnistm", *FILES, "--out=run"])
    config = json.loads((tmp_path / "run/config.json").read_text())
    assert (config["preset"], config["settings"]["network"]) == ("mnist-mnistm", "small")


def test_running_out_of_memory_gets_one_line(monkeypatch, capsys):
    monkeypatch.setattr("jaxts.cli.train.fit", lambda **_: jnp.zeros(2**55).block_until_ready())
    assert main(["train", "rca"]) == 1
    assert (
        capsys.readouterr().err == "jaxts: error: out of memory; lower batch-size or image-size\n"
    )


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert main(["train", "rca", *FILES, *flags(TINY)]) == 0
    drawn = capsys.readouterr().err
    assert all(part in drawn for part in ("━", "60/60", "steps/s", "left", "score "))


STANDING_STILL = """
import sys, threading
from jaxts.cli.entry import run
from jaxts.store.folder import Folder

def write_and_wait(folder, trial, record, optimizer, write=Folder.write_progress):
    write(folder, trial, record, optimizer)
    if record.step == {step}:
        print("waiting", flush=True)
        threading.Event().wait()

Folder.write_progress = write_and_wait
run(["train", "rca", *sys.argv[1:]])
"""


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_interrupted_and_killed_runs_end_with_the_same_weights(finished_run, tmp_path, request):
    # A background job ignores SIGINT, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    arguments = [*FILES, "--out=run", *flags(TINY)]
    folder = tmp_path / "run"

    def stop_at(step, how):
        command = [sys.executable, "-c", STANDING_STILL.format(step=step), *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, **pipes, text=True) as process:
            assert process.stdout.readline() == "waiting\n", process.stderr.read()
            process.send_signal(how)
            return process.wait(60), process.stderr.read()

    status, error = stop_at(20, signal.SIGINT)
    assert status == 130
    assert error.endswith("run the same command to go on\n")
    assert "Traceback" not in error
    assert stop_at(40, signal.SIGKILL)[0] == -signal.SIGKILL
    assert not (folder / "summary.json").exists()

    assert main(["train", "rca", *arguments]) == 0
    assert_trees_equal(saved_weights(folder, 60), saved_weights(finished_run.folder, 60))
    resumed, whole = metrics(folder), metrics(finished_run.folder)
    for key in ("step", "loss_total", "transfer_score"):
        assert [line[key] for line in resumed] == [line[key] for line in whole]
    assert (np.diff([line["seconds"] for line in resumed]) > 0).all()
