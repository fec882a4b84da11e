"""`make gpu` goes on after a failure, its checks can fail, and it rehearses on a CPU."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import gpu, gpu_agreement, gpu_commands
from jaxts.runtime import platform
from jaxts.selection.records import Evaluation, Record, Spent

ROOT = Path(__file__).parents[2]


def part(name, seconds=120):
    return gpu.Part(f"tests.benchmarks.gpu_parts:{name}", seconds)


def test_a_failing_or_hanging_part_does_not_stop_the_rest(tmp_path, capfd):
    parts = {"a": part("failing"), "b": part("hanging", 8), "c": part("sound")}
    figures, failures = gpu.run_parts(parts, gpu.Setup(platform.CPU, tmp_path), 600)
    assert failures == {"a": "failed", "b": "timed out"}
    # The last part gets the lock only if the hanging one's child was killed too.
    assert figures == {"before_failing": 1, "before_hanging": 2, "last": 3}
    errors = capfd.readouterr().err
    assert "an_absent_library" in errors
    assert "the capture failed" in errors


def test_no_part_starts_once_the_time_is_used_up(tmp_path):
    outcome = gpu.run_parts({"a": part("sound")}, gpu.Setup(platform.CPU, tmp_path), 0)
    assert outcome == ({}, {"a": "was left no time"})


def test_each_figure_is_judged_in_its_own_direction(capsys):
    figures = {"default_step": 0.4, "jaxts": 2, "eager": 50, "compiled": 1, "first_launch": 61}
    gpu.print_targets(figures, judged=True)
    table = capsys.readouterr().out
    for row in (
        r"defaults' step .* 0.40 ms .* meets the must",
        r"graphed peer .* 0.50× .* MISSES",
        r"svhn-mnist.*\n.*eager PyTorch .* 25.00× .* meets the aim",
        r"first launch .* 61.00 s .* MISSES",
        r"extrapolated from 4,000 .* not measured",
    ):
        assert re.search(row, table)
    gpu.print_targets(figures, judged=False)
    assert not re.search("meets|MISSES", capsys.readouterr().out)


@pytest.mark.parametrize("difference", [0.2, math.nan])
def test_a_disagreement_fails(difference):
    with pytest.raises(SystemExit, match=r"CPU in b\."):
        gpu_agreement.require_within([("a", 0.05, 0.1), ("b", difference, 0.1)])


def test_a_run_that_did_not_go_on_from_its_checkpoint_fails():
    def record(status, *seconds):
        evaluations = (Evaluation(0, n, {"seconds": s}) for n, s in enumerate(seconds, 1))
        return Record(status, evaluations=tuple(evaluations), spent=Spent(len(seconds)))

    killed, resumed = record("running", 1.5), record("finished", 1.5, 3)
    gpu_commands.require_resumed(killed, resumed)
    for before, after, message in (
        (killed, record("finished", 1.6, 3), "started again"),
        (killed, record("diverged", 1.5), "diverged"),
        (resumed, resumed, "ended before"),
    ):
        with pytest.raises(SystemExit, match=message):
            gpu_commands.require_resumed(before, after)


def make(*arguments, **environment):
    return subprocess.run(
        ["make", *arguments, f"PYTHON={sys.executable}"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("target", ["demo", "gpu"])
def test_make_uses_an_installed_jaxts_and_not_the_clones(target, tmp_path):
    (tmp_path / "jaxts").mkdir()
    (tmp_path / "jaxts/__init__.py").write_text(
        "import sys\nif sys.argv[0] != '-c':\n    sys.exit('the installed one')\n"
    )
    done = make(target, PYTHONPATH=str(tmp_path))
    assert "the installed one" in done.stderr
    assert "pip" not in done.stdout


def test_a_gpu_that_jax_cannot_use_is_an_error(tmp_path):
    if platform.current() != platform.CPU:
        pytest.skip("JAX has an accelerator")
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\n")
    tool.chmod(0o755)
    done = make("gpu", PATH=f"{tmp_path}:{os.environ['PATH']}", JAX_PLATFORMS="")
    assert done.returncode
    assert "JAX cannot use it" in done.stderr


@pytest.mark.extended
def test_the_rehearsal_runs_every_part():
    # Compiling the peer would add a minute.
    done = make("gpu", JAX_PLATFORMS="cpu", TORCHDYNAMO_DISABLE="1")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"^(\S+) passed", done.stdout, re.MULTILINE) == list(gpu.PARTS)
    assert "Equal work" in done.stdout
    table = done.stdout.split("===")[-1]
    assert "rehearsal" in table
    assert "extrapolated from 8 " in table
    assert not re.search("not measured|meets|MISSES", table)
