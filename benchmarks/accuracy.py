"""Oracle accuracy of the default settings beside source-only, AdaBN and the plain baseline.

Each run is the real command in a fresh process, and its checkpoint is chosen without labels.
"""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from benchmarks import reporting
from benchmarks.baselines.plain import plain
from benchmarks.shifts import CREDIT, SHIFTS
from benchmarks.training import prepared_for
from jaxts.data.arrays import Rows
from jaxts.data.inputs import Inputs, read_inputs
from jaxts.runner.keeping import Keeper

DIGIT_TASKS = ("mnist-usps", "usps-mnist", "default")
THINNED_TASKS = ("mnist-usps-tail", "mnist-usps-half")
ROW_TASKS = ("amazon-webcam-googlenet", "books-kitchen")
TASKS = (*DIGIT_TASKS, *THINNED_TASKS, *ROW_TASKS)
BASELINES = ("source-only", "adabn")
METHODS = {"rca": "RCA", "source_only": "Source-only", "adabn": "AdaBN"}


def measure(
    tasks: Sequence[str],
    data: Path | None,
    seeds: Sequence[int],
    flags: Sequence[str] = (),
    baselines: Sequence[str] = BASELINES,
) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        files = {task: _thinned_files(task, data, Path(scratch)) for task in tasks}
        # The runs come first, since a child's peak memory starts from this process's.
        runs = {task: _runs(task, files[task], seeds, flags, baselines) for task in tasks}
        return [
            {"task": task, "runs": runs[task], "plain_oracle_accuracy": _plain(files[task])}
            for task in tasks
        ]


def _runs(
    task: str,
    files: dict[str, Path],
    seeds: Sequence[int],
    flags: Sequence[str],
    baselines: Sequence[str],
) -> list[dict[str, Any]]:
    flags = [*flags, *(f"--{role.replace('_', '-')}={path}" for role, path in files.items())]
    runs = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            folder, seeded = Path(scratch, "rca"), [*flags, f"--seed={seed}"]
            cache = Path(scratch, "cache")  # empty, so that the time includes extracting features
            run = {"seed": seed, **run_training("rca", folder, seeded, cache)}
            for method in baselines:
                # The default run has trained its own source-only, within the time measured.
                result = run_training(method, folder / method, seeded, cache)
                run |= {key: value for key, value in result.items() if "oracle" in key}
        print(task, run, file=sys.stderr)
        runs.append(run)
    return runs


def _plain(files: dict[str, Path]) -> float:
    return plain_accuracy(read_inputs(*map(files.get, ("source", "target", "target_test"))))


def plain_accuracy(inputs: Inputs, **settings: Any) -> float:
    """On the frozen backbone's features that `settings` lead to, or else on the framed pixels."""
    assert inputs.oracle is not None
    prepared = prepared_for("source-only", inputs, **settings)
    unscaled = dataclasses.replace(prepared.preprocessing, scalings={})
    keeper = Keeper(prepared.manifest, "read", progress=False)
    source, target = (
        rows[:].reshape(len(rows), -1).astype("f")
        for rows in (
            keeper.rows(unscaled, inputs.source, "source"),
            keeper.rows(unscaled, inputs.oracle, "target"),
        )
    )
    predicted = plain(source, inputs.source.require_labels(), target)
    return float((predicted == inputs.oracle.require_labels()).mean())


def print_results(results: Sequence[dict[str, Any]]) -> None:
    def accuracy(runs: list[dict[str, Any]], method: str) -> str:
        values = [100 * run[key] for run in runs if (key := f"{method}_oracle_accuracy") in run]
        if not values:
            return ""
        return f"{statistics.fmean(values):.1f} ({min(values):.1f}–{max(values):.1f})"

    print("Oracle accuracy in percent: mean (range) over seeds")
    reporting.print_table(
        ["Task", *METHODS.values(), "Plain", "Longest RCA run, s", "Peak MiB"],
        (
            [
                result["task"],
                *(accuracy(result["runs"], method) for method in METHODS),
                f"{100 * result['plain_oracle_accuracy']:.1f}",
                *(f"{max(run[k] for run in result['runs']):,.0f}" for k in ("seconds", "peak_mib")),
            ]
            for result in results
        ),
    )
    print(CREDIT)


def require_data(
    parser: argparse.ArgumentParser, data: Path | None, tasks: Sequence[str] | None = None
) -> Sequence[str]:
    """The tasks to run, by default all that `data` allows, once their files are known to exist."""
    tasks = tasks or (list(TASKS) if data else ["default"])
    for task in tasks:
        for path in _files(task, data).values():
            if not path.exists():
                parser.error(f"{task} needs {path}; see --data")
    return tasks


def _files(task: str, data: Path | None) -> dict[str, Path]:
    return SHIFTS[task].files(data or Path()) if task in SHIFTS else {}


def _thinned_files(task: str, data: Path | None, scratch: Path) -> dict[str, Path]:
    files = _files(task, data)
    if task in THINNED_TASKS:
        for role, dataset in SHIFTS[task].datasets(data or Path()).items():
            if role != "source":
                files[role] = scratch / f"{task}-{role}.npz"
                np.savez(files[role], x=cast(Rows, dataset.x)[:], y=dataset.require_labels())
    return files


def run_training(method: str, folder: Path, flags: Sequence[str], cache: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "jaxts", "train", method, f"--out={folder}", *flags]
    start = time.perf_counter()
    environment = os.environ | {"JAXTS_CACHE": str(cache)}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    summary = json.loads((folder / "summary.json").read_text())
    return {
        f"{method.replace('-', '_')}_oracle_accuracy": summary["oracle_accuracy"],
        "selected_step": summary["selected_step"],
        "seconds": time.perf_counter() - start,
        "peak_mib": usage.ru_maxrss / 2**10,
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Any other flag goes to `jaxts train`.", allow_abbrev=False
    )
    parser.add_argument("--data", type=Path, help="laid out as in docs/accuracy.md")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, help="default: all that have data")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--baselines", nargs="*", choices=BASELINES, default=BASELINES)
    parser.add_argument("--json", action="store_true")
    options, flags = parser.parse_known_args(arguments)
    tasks = require_data(parser, options.data, options.tasks)
    results = measure(tasks, options.data, options.seeds, flags, options.baselines)
    if options.json:
        reporting.print_json({"accuracy": results})
    else:
        print_results(results)
        reporting.print_environment()


if __name__ == "__main__":
    main()
