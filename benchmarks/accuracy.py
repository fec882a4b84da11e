"""Oracle accuracy of the default settings on digit tasks, beside source-only and AdaBN.

Each run is the real command in a fresh process, and its checkpoint is chosen without labels.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks import reporting
from benchmarks.race import fresh_process
from jaxts.models.compilation import jit_network
from jaxts.runs.folder import RunFolder
from jaxts.runs.inputs import read_inputs
from jaxts.runs.oracle import Oracle

TASKS = {
    "mnist-usps": {"source": "mnist_train", "target": "usps_train", "target_test": "usps_test"},
    "usps-mnist": {"source": "usps_train", "target": "mnist_train", "target_test": "mnist_test"},
    "default": {},
}
METHODS = {"rca": "RCA", "source_only": "Source-only", "adabn": "AdaBN"}
CREDIT = (
    "MNIST: LeCun, Cortes and Burges. USPS: US Postal Service; Hull 1994. "
    "UCI digits: Alpaydin and Kaynak."
)


def measure(
    task: str,
    data: Path | None,
    seeds: Sequence[int],
    flags: Sequence[str] = (),
    baselines: bool = True,
) -> dict[str, Any]:
    files = _files(task, data)
    flags = [*flags, *(f"--{role.replace('_', '-')}={path}" for role, path in files.items())]
    runs = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            folder, seeded = Path(scratch), [*flags, f"--seed={seed}"]
            run = {"seed": seed, **_train("rca", folder, seeded)}
            if baselines:
                baseline = folder / "source-only"
                if files:  # the default run trains its own baseline, within the time measured
                    _train("source-only", baseline, seeded)
                run["source_only_oracle_accuracy"] = _summary(baseline)["oracle_accuracy"]
                with fresh_process() as worker:  # a child's peak memory starts from its parent's
                    adabn = worker.submit(_adabn_oracle_accuracy, baseline, files)
                run["adabn_oracle_accuracy"] = adabn.result()
        print(task, run, file=sys.stderr)
        runs.append(run)
    return {"task": task, "runs": runs}


def print_results(results: Sequence[dict[str, Any]]) -> None:
    def accuracy(runs: list[dict[str, Any]], method: str) -> str:
        values = [100 * run[key] for run in runs if (key := f"{method}_oracle_accuracy") in run]
        if not values:
            return ""
        return f"{statistics.fmean(values):.1f} ({min(values):.1f}–{max(values):.1f})"

    print("Oracle accuracy in percent: mean (range) over seeds")
    reporting.print_table(
        ["Task", *METHODS.values(), "Longest RCA run, s", "Peak MiB"],
        (
            [
                result["task"],
                *(accuracy(result["runs"], method) for method in METHODS),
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
            if not path.is_file():
                parser.error(f"{task} needs {path}; see --data")
    return tasks


def _files(task: str, data: Path | None) -> dict[str, Path]:
    return {role: Path(data or ".", "digits", f"{name}.npz") for role, name in TASKS[task].items()}


def _train(method: str, folder: Path, flags: Sequence[str]) -> dict[str, Any]:
    command = [sys.executable, "-m", "jaxts", "train", method, f"--out={folder}", *flags]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    summary = _summary(folder)
    return {
        f"{method}_oracle_accuracy": summary["oracle_accuracy"],
        "selected_step": summary["selected_step"],
        "seconds": time.perf_counter() - start,
        "peak_mib": usage.ru_maxrss / 2**10,
    }


def _summary(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "summary.json").read_text())


def _adabn_oracle_accuracy(source_only: Path, files: dict[str, Path]) -> float:
    """The chosen source-only weights, with BatchNorm statistics taken from the target."""
    folder = RunFolder(source_only)
    manifest = folder.manifest()
    inputs = read_inputs(files.get("source"), files.get("target"), files.get("target_test"))
    assert inputs.oracle is not None
    step = folder.chosen(manifest.config)["step"]
    state = folder.checkpoints.restore(step, manifest.abstract_state())
    rows = np.random.default_rng(0).permutation(manifest.target.rows)[:2048]
    images = manifest.frame(inputs.target.images[rows], "target")
    *_, measured = jit_network(manifest.model.train_pass)(state.params, images, jax.random.key(0))
    adapted = state._replace(statistics=state.statistics | {"target": measured})
    return Oracle(manifest, inputs.oracle).accuracy(adapted)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Any other flag goes to `jaxts train`.", allow_abbrev=False
    )
    parser.add_argument(
        "--data", type=Path, help="folder with digits/{mnist,usps}_{train,test}.npz, each x and y"
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, help="default: all that have data")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--no-baselines", dest="baselines", action="store_false")
    parser.add_argument("--json", action="store_true")
    options, flags = parser.parse_known_args(arguments)
    results = [
        measure(task, options.data, options.seeds, flags, options.baselines)
        for task in require_data(parser, options.data, options.tasks)
    ]
    if options.json:
        reporting.print_json({"accuracy": results})
    else:
        print_results(results)
        reporting.print_environment()


if __name__ == "__main__":
    main()
