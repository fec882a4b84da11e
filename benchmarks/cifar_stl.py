"""The RCA paper's CIFAR-10 and STL-10 tasks, with a recipe that a CPU can finish.

Runs are kept, so a second call resumes them or prints the table at once.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jaxts
from benchmarks import reporting
from benchmarks.accuracy import plain_accuracy
from jaxts.data.inputs import read_inputs

PUBLISHED = {"cifar-stl": 81.65, "stl-cifar": 77.76}
CREDIT = "CIFAR-10: Krizhevsky 2009. STL-10: Coates, Lee and Ng 2011."
# In place of the presets' values. As in the paper, nothing is augmented.
_RECIPE: dict[str, Any] = {
    "network": "quick",
    "dropout": 0.0,
    "optimizer": "adam",
    "learning_rate": 0.005,
    "momentum": 0.5,
    "schedule": "cosine",
    "statistics_rate": 0.1,
    "batch_size": 32,
    "steps": 5_000,
    "eval_every": 1_000,
    "choose_after": 0.5,
    "score_rows": 2_000,
}
_RCA: dict[str, Any] = {
    "vat_style": "exact",
    "vat_radius": 1.0,
    "source_vat": 0.0,
    "ramp": 0.3,
    "target_joint": 1.0,
    "source_consistency": 0.0,
    "joint_trains_encoder": False,
    "source_alignment": 0.01,
    "target_alignment": 0.01,
}


def files_of(task: str, data: Path) -> tuple[Path, Path, Path | None]:
    """Source, target and test set. STL-10 is measured on the images that it is adapted to."""
    folder = data / "cifar_stl"
    cifar, stl = folder / "cifar10_train.parquet", folder / "stl10_train.npz"
    return (
        (cifar, stl, None) if task == "cifar-stl" else (stl, cifar, folder / "cifar10_test.parquet")
    )


def measure(task: str, data: Path, out: Path) -> dict[str, Any]:
    source, target, test = files_of(task, data)
    row: dict[str, Any] = {"task": task, "published": PUBLISHED[task]}
    for method in ("rca", "source-only", "adabn"):
        settings = _RECIPE | (_RCA if method == "rca" else {})
        settings |= {"task": task, "method": method, "out": out / f"{task}-{method}"}
        accuracy = jaxts.fit(source, target, target_test=test, **settings).oracle_accuracy
        row[method] = accuracy and 100 * accuracy
    return row | {"plain": 100 * plain_accuracy(read_inputs(source, target, test, task=task))}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/accuracy.md")
    parser.add_argument("--tasks", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--out", type=Path, default=Path("runs/cifar-stl"))
    options = parser.parse_args(arguments)
    try:
        rows = [measure(task, options.data, options.out) for task in options.tasks]
    except jaxts.InputError as error:
        parser.error(str(error))
    print("Oracle accuracy in percent")
    reporting.print_records(rows)
    print(CREDIT)
    reporting.print_environment()


if __name__ == "__main__":
    main()
