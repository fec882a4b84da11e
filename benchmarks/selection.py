"""What jaxts delivers on real shifts of feature rows, in points above a logistic regression.

Predictions are kept in --records, so a second call trains only what is missing, and another blend
of the cheap candidates can be tried in seconds. With --labels, jaxts also gets up to 100 target
labels, beside R: the logistic regression with as many random ones.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxts
from benchmarks import few_labels, reporting
from benchmarks.baselines.plain import plain
from benchmarks.row_shifts import CREDIT, SETS, Shift, shifts
from benchmarks.training import prepared_for
from jaxts.candidates.linear import Sample
from jaxts.candidates.teacher import Blend, blended
from jaxts.data.inputs import read_inputs
from jaxts.files import replacing
from jaxts.selection.verdict import CANNOT_TELL, USE_ADAPTED

METHODS = ("teacher", "rca", "auto")
Kept = dict[str, np.ndarray]
_BLENDS = [
    Blend(1.0, moved, smoothed, smoothed, mixture, balance)
    for moved, smoothed, mixture, balance in itertools.product(
        (0.0, 1.0, 2.0), (0.0, 1.0, 3.0), (0.0, 0.4, 1.5), (0.0, 0.2, 0.5)
    )
]


def measure(shift: Shift, method: str, metric: str) -> dict[str, Any]:
    started, target, found = time.perf_counter(), shift.target[0], {"truth": shift.target[1]}
    if method == "plain":
        return found | {"predicted": plain(*shift.source, target)}
    if method == "teacher":
        prepared = prepared_for(method, read_inputs(shift.source, target), metric=metric)
        logits = prepared.teaching.teacher.logits(prepared.data(True).target[:])
        return found | {"predicted": logits.argmax(axis=1), "guesses": prepared.teaching.guesses}
    model = jaxts.Classifier(method, settings={"metric": metric}).fit(*shift.source, target)
    seconds, verdict = time.perf_counter() - started, model.summary_.get("verdict", "")
    return {**found, "predicted": model.predict(target), "seconds": seconds, "verdict": verdict}


def oracle_accuracies(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """In percent: of all rows, and the mean over the classes that are there."""
    recalls = [np.mean(predicted[truth == label] == label) for label in np.unique(truth)]
    return 100 * np.array([np.mean(predicted == truth), np.mean(recalls)])


def gain(kept: dict[str, Kept], predicted: np.ndarray) -> np.ndarray:
    truth, theirs = kept["plain"]["truth"], kept["plain"]["predicted"]
    return oracle_accuracies(truth, predicted) - oracle_accuracies(truth, theirs)


def with_each_family_left_out(results: dict[str, dict[str, Kept]]) -> np.ndarray:
    """Each shift's gain under the blend that has the best mean on the other families."""

    @jax.jit
    def blend(guesses: jax.Array, weights: Blend) -> jax.Array:
        all_real = Sample(None, np.ones(guesses.shape[1], bool))
        return blended(guesses, all_real, weights).argmax(axis=1)

    gains = np.array(
        [
            [gain(kept, np.asarray(blend(kept["teacher"]["guesses"], b)))[0] for b in _BLENDS]
            for kept in results.values()
        ]
    )
    families = np.array([name.split()[0] for name in results])
    others = (gains[families != family] for family in families)
    best = [table.mean(axis=0).argmax() for table in others]
    return gains[np.arange(len(gains)), best]


def print_results(results: dict[str, dict[str, Kept]], methods: Sequence[str]) -> None:
    gains = {m: np.array([gain(r, r[m]["predicted"]) for r in results.values()]) for m in methods}
    theirs = [oracle_accuracies(**kept["plain"])[0] for kept in results.values()]
    verdicts = np.array([str(kept.get("auto", {}).get("verdict", "")) for kept in results.values()])
    rows = [
        [name, f"{theirs[row]:.1f}", *(f"{gains[m][row, 0]:+z.1f}" for m in methods), verdicts[row]]
        for row, name in enumerate(results)
    ]
    rows += [
        ["mean", f"{np.mean(theirs):.1f}", *(f"{g[:, 0].mean():+z.1f}" for g in gains.values())],
        ["worst", "", *(f"{g[:, 0].min():+z.1f}" for g in gains.values())],
        ["mean, in balanced accuracy", "", *(f"{g[:, 1].mean():+z.1f}" for g in gains.values())],
    ]
    print("Oracle accuracy of the plain baseline in percent, and points above it")
    reporting.print_table(["Shift", "Plain", *methods, "Verdict"], rows)
    if "auto" in methods:
        wrong = (verdicts == USE_ADAPTED) & (gains["auto"][:, 0] < -2)
        longest = max(kept["auto"]["seconds"] for kept in results.values())
        print(f"Of {len(verdicts)}: {sum(wrong)} endorsed over 2 points below plain,", end=" ")
        print(f"{sum(verdicts == CANNOT_TELL)} cannot tell. The longest took {longest:.0f} s")
    if "teacher" in methods and len({name.split()[0] for name in results}) > 2:
        left_out = with_each_family_left_out(results)
        print(
            f"The candidates' blend with each family left out: mean {left_out.mean():+.1f},",
            end=" ",
        )
        print(f"worst {left_out.min():+.1f}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/balance.md")
    parser.add_argument("--records", type=Path, default=Path("runs/selection"))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["main"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--metric", choices=("accuracy", "balanced"), default="accuracy")
    parser.add_argument("--thinning-seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=[""], help="words in a shift's name")
    parser.add_argument("--labels", action="store_true", help="measure query and refine instead")
    parser.add_argument("--draws", type=int, default=20, help="of 20 labels, for each shift")
    options = parser.parse_args(arguments)
    methods = [f"labels-{options.draws}"] if options.labels else ["plain", *options.methods]

    results: dict[str, dict[str, Kept]] = {}
    for name_of_set in options.sets:
        for shift in shifts(options.data, name_of_set, options.thinning_seed):
            if not any(word in shift.name for word in options.only):
                continue
            for method in methods:
                path = options.records / options.metric / shift.name / f"{method}.npz"
                if not path.exists():
                    print(shift.name, method, file=sys.stderr)
                    found = (
                        few_labels.measure(
                            shift, path.parent / "search", options.draws, options.metric
                        )
                        if options.labels
                        else measure(shift, method, options.metric)
                    )
                    with replacing(path) as file:
                        np.savez_compressed(file, **found)
                with np.load(path) as stored:
                    results.setdefault(shift.name, {})[method] = dict(stored)
    if not results:
        parser.error("no shift has those words in its name")
    if options.labels:
        few_labels.print_results({name: kept[methods[0]] for name, kept in results.items()})
    else:
        print_results(results, options.methods)
    print(CREDIT)
    reporting.print_environment()


if __name__ == "__main__":
    main()
