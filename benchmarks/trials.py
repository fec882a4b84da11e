"""A search of 16 MLP trials beside 16 separate launches, and `vmap` beside training in turn."""

import argparse
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import reporting
from benchmarks.race import Contender, Work, race
from jaxts.config.defaults import FEATURE_ROWS
from jaxts.config.resolving import resolve
from jaxts.models.network import Network
from jaxts.runner.trainer import Trainer, fresh_state
from jaxts.training.loop import TrainingData

_RADII = [round(0.1 + 0.03 * index, 2) for index in range(15)]
_TOGETHER, _STEPS, _WIDTH = 8, 50, 1_024


def _rows(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.arange(count) % 10
    noise = np.random.default_rng(seed).normal(size=(count, _WIDTH))
    return (4 * np.eye(_WIDTH)[labels] + noise).astype("f"), labels


def launch_seconds() -> dict[str, float]:
    """Source-only and 15 radii of RCA, on rows the size of amazon→webcam's GoogLeNet features."""
    with tempfile.TemporaryDirectory() as scratch:
        source, labels = _rows(958, 0)
        np.savez(Path(scratch, "source.npz"), x=source, y=labels)
        np.savez(Path(scratch, "target.npz"), x=_rows(295, 1)[0])
        Path(scratch, "space.json").write_text(
            json.dumps([{"method": "rca", "vat_radius": _RADII}])
        )

        def seconds(arguments: str) -> float:
            command = f"-m jaxts {arguments} --source source.npz --target target.npz".split()
            started = time.perf_counter()
            subprocess.run([sys.executable, *command], cwd=scratch, check=True, capture_output=True)
            return time.perf_counter() - started

        launches = ["train source-only", *(f"train rca --vat-radius {r}" for r in _RADII)]
        return {
            "search": seconds("adapt --space space.json --no-prune"),
            "separate": sum(map(seconds, launches)),
        }


def _prepare(stacked: bool) -> Work:
    recipes = [resolve("rca", None, {"vat_radius": r}, FEATURE_ROWS) for r in _RADII[:_TOGETHER]]
    network, (rows, labels) = Network(recipes[0].architecture, _WIDTH, 10), _rows(1_000, 0)
    data, state = TrainingData(rows / 32, labels, rows / 32, None), fresh_state(network, recipes[0])
    groups = [recipes] if stacked else [[recipe] for recipe in recipes]
    trainers = [Trainer(network, group, [state] * len(group), data) for group in groups]
    return lambda: [trainer.advance(_STEPS) for trainer in trainers]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-launches", dest="launches", action="store_false")
    options = parser.parse_args(arguments)
    contenders = {
        name: Contender(functools.partial(_prepare, stacked))
        for name, stacked in (("in turn", False), ("under vmap", True))
    }
    reporting.print_table(
        [f"{_STEPS} steps of {_TOGETHER} trials", *reporting.TIMING_COLUMNS],
        ([name, *reporting.timing_cells(timing)] for name, timing in race(contenders, 3).items()),
    )
    if options.launches:
        search, separate = launch_seconds().values()
        print(
            f"One search: {search:.0f} s; 16 launches: {separate:.0f} s; {separate / search:.1f}×"
        )
    reporting.print_environment()


if __name__ == "__main__":
    main()
