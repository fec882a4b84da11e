"""Two sources together against each alone, and against giving each statistics of its own."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import jaxts
from benchmarks import reporting
from benchmarks.baselines.plain import plain
from benchmarks.row_shifts import CREDIT, READERS, Labelled
from jaxts.data.transforms.scaling import Scaling

SHIFTS = (
    "gas 1 2 3",
    "gas 1 3 2",
    "gas 2 3 1",
    "office31 amazon dslr webcam",
    "office31 webcam dslr amazon",
)
"""Each as its family, two sources and the target."""


def in_units_of(rows: np.ndarray, other: np.ndarray) -> np.ndarray:
    """With the medians and spreads of `other`, as if each had been scaled by its own."""
    own, wanted = Scaling.of(rows), Scaling.of(other)
    return ((rows - own.centre) / own.spread * wanted.spread + wanted.centre).astype("f")


def oracle_accuracy(verb: str, sources: Sequence[Labelled], target: Labelled, seed: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        result = getattr(jaxts, verb)([*sources], target[0], out=out, seed=seed, progress=False)
    return 100 * float(np.mean(result.model.predict(target[0]).labels == target[1]))


def plain_accuracy(sources: Sequence[Labelled], target: Labelled) -> float:
    rows, labels = map(np.concatenate, zip(*sources, strict=True))
    return 100 * float(np.mean(plain(rows, labels, target[0]) == target[1]))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/balance.md")
    parser.add_argument("--verb", choices=("fit", "adapt"), default="fit")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--shifts", nargs="+", choices=SHIFTS, default=SHIFTS)
    options = parser.parse_args(arguments)

    rows, titles = [], ("First", "Second", "Both", "Both, each in its own units")
    for family, *domains in map(str.split, options.shifts):
        first, second, target = (READERS[family](options.data, name) for name in domains)
        apart = [first, (in_units_of(second[0], first[0]), second[1])]
        rows.append([f"{family} {' + '.join(domains[:2])} → {domains[2]}"])
        for sources in ([first], [second], [first, second], apart):
            ours = [oracle_accuracy(options.verb, sources, target, s) for s in range(options.seeds)]
            rows[-1].append(f"{np.mean(ours):.1f} ({plain_accuracy(sources, target):.1f})")
    print("Oracle accuracy in percent, with the plain baseline's in brackets")
    reporting.print_table(["Shift", *titles], rows)
    print(CREDIT)
    reporting.print_environment()


if __name__ == "__main__":
    main()
