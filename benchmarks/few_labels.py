"""The part of the selection benchmark in which jaxts is given a few target labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import jaxts
from benchmarks import reporting
from benchmarks.baselines.plain import plain
from benchmarks.row_shifts import Shift
from jaxts.api.labelling import DataAgain, Labelling
from jaxts.refining.estimate import wilson
from jaxts.refining.plausibility import are_like_chance
from jaxts.refining.refiner import Answers
from jaxts.refining.strata import choose
from jaxts.store.excerpt import SHOWN_ROWS

COUNTS, MAIN = (5, 10, 20, 50, 100), 20
Draws = dict[str, np.ndarray]
_FIGURES = (
    "plain",
    "gain",
    "peer",
    "covered",
    "error",
    "width",
    "random_width",
    "refused",
    "caught",
)


def measure(shift: Shift, folder: Path, draws: int, metric: str) -> Draws:
    """Each figure for each draw, with its `count` of labels. A count of 20 gets the most draws.

    Draw s is what `jaxts.query(folder, count, seed=s)` and `jaxts.refine` would do, without files.
    """
    target, truth = shift.target
    jaxts.adapt(shift.source, target, out=folder, metric=metric, progress=False)
    work, theirs = Labelling(folder, DataAgain()).work(), plain(*shift.source, target) == truth
    refiner, labels = work.refiner, truth[work.rows]

    def measured(right: np.ndarray, rows: np.ndarray, labelled: Any = ()) -> float:
        """Return the metric on those of the `rows` that are not `labelled`."""
        rest = ~np.isin(rows, labelled)
        own = truth[rows[rest]]
        weights = 1 / np.bincount(own)[own] if metric == "balanced" else None
        return float(np.average(right[rest], weights=weights))

    def points_above_plain(right: np.ndarray, rows: np.ndarray, labelled: Any = ()) -> float:
        return 100 * (measured(right, rows, labelled) - measured(theirs[rows], rows, labelled))

    of_plain = 100 * measured(theirs, np.arange(len(truth)))

    def draw(count: int, seed: int) -> list[float]:
        count, random = min(count, len(truth) // 2), np.random.default_rng([seed, 1])
        free, none = np.arange(min(SHOWN_ROWS, len(labels))), np.zeros(0, int)
        places, sizes = choose(refiner, refiner.unrefined, free, none, count, random)
        correction, estimate = refiner.fit(Answers(places, labels[places], sizes.astype(float)))
        right = refiner.refined(correction).argmax(axis=1) == labels
        accuracy = measured(right, work.rows, work.rows[places])
        drawn, models = random.permutation(len(truth))[:count], refiner.probabilities.mean(axis=0)
        peer = plain(*shift.source, target, (drawn, truth[drawn])) == truth
        by_chance = wilson(random.choice(np.delete(right, places), count).mean(), count)
        return [
            of_plain,
            points_above_plain(right, work.rows, work.rows[places]),
            points_above_plain(peer, np.arange(len(truth)), drawn),
            estimate.low <= accuracy <= estimate.high,
            100 * (estimate.value - accuracy),
            100 * (estimate.high - estimate.low),
            100 * (by_chance.high - by_chance.low),
            are_like_chance(models[places], labels[places], refiner.metric),
            are_like_chance(models[places], random.choice(labels, count), refiner.metric),
        ]

    unrefined = points_above_plain(refiner.unrefined.argmax(axis=1) == labels, work.rows)
    plan = [(n, seed) for n in COUNTS for seed in range(draws if n == MAIN else -(-draws // 5))]
    found = [[of_plain, unrefined, 0, *[np.nan] * 6], *(draw(*own) for own in plan)]
    counts = np.array([0, *(count for count, _ in plan)])
    return {"count": counts, **dict(zip(_FIGURES, np.array(found).T, strict=True))}


def print_results(results: dict[str, Draws]) -> None:
    def figures(name: str, count: int = MAIN) -> np.ndarray:
        """[shifts, draws]."""
        return np.array([own[name][own["count"] == count] for own in results.values()])

    gains, peers, covered = figures("gain"), figures("peer"), figures("covered")
    columns: Sequence[Any] = [figures("plain"), figures("gain", 0), gains, peers, 100 * covered]
    means = np.array([own.mean(axis=1) for own in columns]).T
    print(f"Oracle metric of plain, and points above it on unlabelled rows; {gains.shape[1]} draws")
    reporting.print_table(
        ["Shift", "Plain", "No labels", f"{MAIN} labels", "R", "Interval holds, %"],
        (
            [name, f"{own[0]:.1f}", *(f"{value:+z.1f}" for value in own[1:4]), f"{own[4]:.0f}"]
            for name, own in [*zip(results, means, strict=True), ("mean", means.mean(axis=0))]
        ),
    )
    rows = []
    for count in (0, *COUNTS):
        gain, peer = figures("gain", count), figures("peer", count)
        ahead = gain.mean(), gain.mean(axis=1).min(), gain.min(axis=0).mean(), (gain - peer).mean()
        interval = [f"{figures(name, count).mean():.1f}" for name in ("width", "random_width")]
        interval = [f"{figures('covered', count).mean():.0%}", *interval]
        interval.append(f"{figures('error', count).mean():+z.1f}")
        interval += [f"{figures(name, count).mean():.1%}" for name in ("refused", "caught")]
        rows.append([str(count), *(f"{value:+z.1f}" for value in ahead), *interval * bool(count)])
    reporting.print_table(
        [
            *("Labels", "Above plain", "Worst shift", "Worst in a draw", "Above R"),
            *("Interval holds", "Its width", "From random labels", "Estimate − truth"),
            *("True labels refused", "Other rows' labels refused"),
        ],
        rows,
    )
