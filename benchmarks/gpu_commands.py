"""The parts of `benchmarks.gpu` that run jaxts's commands, whose output and warnings pass on."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.gpu import RUN_STEPS, SAMPLED_STEPS, Figures, Setup
from benchmarks.gpu_agreement import made_up, relative, require_within
from jaxts.selection.records import BASELINE, Record, Spent
from jaxts.store.folder import Folder

_SCORED_ROWS = 10_000
_SHORT = {"steps": 8, "eval_every": 4, "score_rows": 50}


def demo(setup: Setup) -> Figures:
    for launch in ("first_launch", "second_launch"):
        seconds = _seconds(_demo(setup, launch))
        print(f"The {launch.replace('_', ' ')} took {seconds:.1f} s.")
        yield launch, seconds
    yield "demo_share", _percent_not_training(_record(setup.scratch / launch).spent)


def long_run(setup: Setup) -> Figures:
    """Train `svhn-mnist` on made-up images for some of its steps, and extrapolate to all."""
    settings = {"steps": SAMPLED_STEPS} | setup.shrunk(**_SHORT)
    data = _data(setup, 50 if setup.rehearses else _SCORED_ROWS, (32, 32, 3))
    seconds = _seconds(
        _command(setup, "train.rca", "long", preset="svhn-mnist", **data, **settings)
    )
    spent = _record(setup.scratch / "long").spent
    loop = _loop_seconds(spent)
    print(
        f"{spent.steps:,.0f} steps with their evaluations took {loop:.1f} s. Starting, compiling "
        f"and the report took {seconds - loop:.1f} s more, which the extrapolation leaves out."
    )
    yield "sampled_steps", int(spent.steps)
    yield "long_run", loop * RUN_STEPS / spent.steps
    yield "long_run_share", _percent_not_training(spent)


def resume(setup: Setup) -> None:
    """Kill the demo at its first checkpoint, resume it, and predict from its folder on the CPU."""
    from sklearn.datasets import load_digits  # which would delay the other parts

    command, folder = _demo(setup, "killed"), setup.scratch / "killed"
    with subprocess.Popen(command) as process:
        while process.poll() is None and not Folder(folder).records():
            time.sleep(0.005)
        process.kill()
    before = _record(folder)
    _seconds(command)
    require_resumed(before, _record(folder))
    print(f"The run was killed at step {before.step}, and went on from there.")

    images = setup.scratch / "digits.npz"
    np.savez(images, x=load_digits().images[:256].astype(np.uint8))

    def probabilities(**environment: str) -> np.ndarray:
        flags = "--probabilities", "--pixel-range", "0", "16"
        predict = [sys.executable, "-m", "jaxts", "predict", str(folder), str(images), *flags]
        lines = subprocess.check_output(predict, env=os.environ | environment, text=True)
        return np.loadtxt(lines.splitlines(), delimiter=",", skiprows=1)[:, -10:]

    difference = relative(probabilities(), probabilities(JAX_PLATFORMS="cpu"))
    require_within([("the predicted probabilities", difference, 0.05)])


def require_resumed(before: Record, after: Record) -> None:
    if before.has_ended:
        sys.exit("The run had ended before it was killed, so resuming was not checked.")
    # An evaluation holds its time, so one that is made again differs.
    if after.evaluations[: len(before.evaluations)] != before.evaluations:
        sys.exit(f"The run started again, and did not go on from step {before.step}.")
    if after.status != "finished" or after.spent.steps != after.step:
        sys.exit(f"The run is {after.status} at step {after.step}, after {after.spent.steps:g}.")


def search(setup: Setup) -> None:
    """Run the default search on made-up feature rows, whose classes are easy to tell apart."""
    settings = _SHORT | {"trials": 3} if setup.rehearses else {}
    data = _data(setup, 50 if setup.rehearses else 1_000, (384,))
    _seconds(_command(setup, "jaxts adapt", "search", **data, **settings))
    folder = Folder(setup.scratch / "search")
    if diverged := [n for n, record in folder.records().items() if record.status == "diverged"]:
        sys.exit(f"Trial {diverged[0]} diverged.")
    if (accuracy := (folder.summary() or {})["oracle_accuracy"]) < 0.9:
        sys.exit(f"The chosen model is right on only {accuracy:.0%} of the target.")


def _demo(setup: Setup, out: str) -> list[str]:
    """All launches of the demo share a cache, which the first finds empty."""
    os.environ["JAXTS_CACHE"] = str(setup.scratch / "demo-cache")
    small = setup.shrunk(steps=200, eval_every=50, score_rows=50)  # long enough to be killed
    return _command(setup, "train.rca", out, **small)


def _command(setup: Setup, module: str, out: str, **settings: Any) -> list[str]:
    settings["out"] = setup.scratch / out
    if setup.neighbors != "faiss":
        settings["neighbors"] = setup.neighbors
    flags = (f"--{name.replace('_', '-')}={value}" for name, value in settings.items())
    return [sys.executable, "-m", *module.split(), *flags]


def _seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def _data(setup: Setup, rows: int, shape: tuple[int, ...]) -> dict[str, Path]:
    files = {role: setup.scratch / f"{role}.npz" for role in ("source", "target")}
    for path, (x, y) in zip(files.values(), made_up(rows, shape), strict=True):
        np.savez(path, x=x, y=y)
    return files


def _record(folder: Path) -> Record:
    return Folder(folder).records()[BASELINE]


def _loop_seconds(spent: Spent) -> float:
    return sum(spent._replace(steps=0, preparing=0, compiling=0))


def _percent_not_training(spent: Spent) -> float:
    return 100 * (1 - spent.training / _loop_seconds(spent))
