"""Memory and memory mappings of one process over many fits, each on data of a new shape."""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import jaxts
from benchmarks import reporting

VERBS = ("classifier", "fit", "adapt")


def fit_once(verb: str, index: int) -> None:
    rng, classes = np.random.default_rng(index), 2 + index % 5
    labels = np.arange(100 + index) % classes
    rows = rng.normal(size=(len(labels), 8 + index)) + 3 * np.eye(8 + index)[labels]
    target = rows[:-7] + 1
    if verb == "classifier":
        jaxts.Classifier(steps=20).fit(rows, labels, target).predict(target)
        return
    with tempfile.TemporaryDirectory() as out:
        getattr(jaxts, verb)((rows, labels), target, steps=20, out=out, progress=False)
        jaxts.load(out).predict(target)


def usage() -> dict[str, Any]:
    resident = re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    mappings = len(Path("/proc/self/maps").read_bytes().splitlines())
    return {"resident_mib": int(resident) / 2**10, "mappings": float(mappings)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=VERBS, help="taken in turn")
    parser.add_argument("--fits", type=int, default=100)
    parser.add_argument("--every", type=int, default=12, help="fits between two lines")
    options = parser.parse_args(arguments)
    lines, started = [], time.perf_counter()
    for done in range(1, options.fits + 1):
        fit_once(options.verbs[done % len(options.verbs)], done)
        if done % options.every == 0 or done == options.fits:
            lines.append({"fits": str(done), **usage(), "seconds": time.perf_counter() - started})
            print(lines[-1], file=sys.stderr)
    reporting.print_records(lines)
    reporting.print_environment()


if __name__ == "__main__":
    main()
