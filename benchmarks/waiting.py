"""How long commands keep a user waiting, beside another version of jaxts if you give its clone."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import reporting

_WIDTH, _CLASSES = 1_024, 10
_SEARCHES = {"a first search": (400, 300), "a second, on other rows": (430, 280)}
_LAUNCHES = {
    "a first launch of the default run": "",
    "a second": "",
    "a third, with another seed": "--seed 1",
}


class _User:
    """Runs commands with one clone's code, in a folder and with a cache that start empty."""

    def __init__(self, clone: Path, folder: Path) -> None:
        self._folder = folder
        own = {"PYTHONPATH": str(clone.resolve()), "JAXTS_CACHE": str(folder / "cache")}
        self._environment = os.environ | own

    def seconds(self, command: str, until: str | None = None) -> float:
        """Until the command ends, or until it has written that file."""
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", *command.split()],
            cwd=self._folder,
            env=self._environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            while process.poll() is None and not (until and (self._folder / until).exists()):
                time.sleep(0.01)
            if process.returncode:
                sys.exit(f"{command} failed")
            process.kill()
        return time.perf_counter() - start

    def searches(self) -> dict[str, float]:
        seconds = {}
        for seed, (name, sizes) in enumerate(_SEARCHES.items()):
            source, labels, target = _shift(seed, *sizes)
            np.savez(self._folder / "source.npz", x=source, y=labels)
            np.savez(self._folder / "target.npz", x=target)
            data = "--source source.npz --target target.npz"
            seconds[name] = self.seconds(f"jaxts adapt {data} --out search{seed}")
        np.savez(self._folder / "row.npz", x=target[:1])
        for name in ("predict one row", "predict again"):
            seconds[name] = self.seconds("jaxts predict search1 row.npz")
        return seconds

    def launches(self) -> dict[str, float]:
        """Until two steps are trained, scored and on record."""
        seconds = {}
        for number, (name, flags) in enumerate(_LAUNCHES.items()):
            command = f"train.rca --eval-every 2 --out run{number} {flags}"
            seconds[name] = self.seconds(command, until=f"run{number}/metrics.jsonl")
        return seconds

    def small_fits(self) -> dict[str, float]:
        script = [sys.executable, "-P", str(Path(__file__).with_name("small_fits.py"))]
        return json.loads(subprocess.check_output(script, cwd=self._folder, env=self._environment))


_PARTS = {"searches": _User.searches, "launches": _User.launches, "small-fits": _User.small_fits}


def _shift(seed: int, source_rows: int, target_rows: int) -> tuple[np.ndarray, ...]:
    """Classes that overlap, and a target in which each has moved."""
    random = np.random.default_rng(seed)
    centres, moves = 0.15 * random.normal(size=(2, _CLASSES, _WIDTH))
    labels, hidden = (random.integers(_CLASSES, size=n) for n in (source_rows, target_rows))
    means = centres[labels], (centres + moves)[hidden]
    source, target = (np.float32(own + random.normal(size=own.shape)) for own in means)
    return np.asarray(source), labels, np.asarray(target)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CLONE", help="another version's")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    other = {"other": options.against} if options.against else {}
    clones = {"this": Path(__file__).parents[1], **other}
    for clone in clones.values():  # as installing does
        compileall.compile_dir(clone / "jaxts", quiet=1)
    seconds: dict[str, dict[str, list[float]]] = {}
    for _ in range(options.rounds):
        for version, clone in clones.items():
            with tempfile.TemporaryDirectory() as folder:
                user = _User(clone, Path(folder))
                for part in options.only:
                    for name, own in _PARTS[part](user).items():
                        seconds.setdefault(name, {}).setdefault(version, []).append(own)
    if options.json:
        reporting.print_json({"seconds": seconds})
        return
    reporting.print_records([{"wait": name, **_cells(own)} for name, own in seconds.items()])
    reporting.print_environment()


def _cells(seconds: dict[str, list[float]]) -> dict[str, str]:
    medians = {version: statistics.median(own) for version, own in seconds.items()}
    cells = {
        f"{version} version, seconds": f"{medians[version]:.2f} ({min(own):.2f}–{max(own):.2f})"
        for version, own in seconds.items()
    }
    if "other" in medians:
        cells["ratio"] = f"{medians['this'] / medians['other']:.2f}"
    return cells


if __name__ == "__main__":
    main()
