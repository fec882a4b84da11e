"""How well each rule chooses: its regret, in points, against the best checkpoint of a search.

The searches are kept in --records. Without --data, the rules are compared on those alone.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.stats

import jaxts
from benchmarks import reporting
from benchmarks.shifts import CREDIT, SHIFTS
from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.selection.guards import Guards
from jaxts.selection.records import BASELINE, Evaluation, Records
from jaxts.selection.rules import RULES, best, merit
from jaxts.selection.saturation import settled_window
from jaxts.selection.selector import Selector
from jaxts.store.opening import open_folder

# The rules rank pools without the teacher, which feature rows have by default.
_UNTAUGHT: dict[str, Any] = {"target_balance": "source", "teacher": 0, "choose_after": 0}
_PHOTOS: dict[str, Any] = {"backbone": "resnet18", "framing": "stretch"}  # weak, so picks differ
DEFAULT = "default: Score + ClassAMI, with guards"
SCORE_ALONE = "Transfer Score, with guards"


def compare(search: Manifest, records: Records) -> dict[str, Any]:
    """The search must have been run without pruning, which is replayed here."""
    pruned = _pruned(search, records)
    of_all, selector = Selector(search, records), Selector(search, pruned)
    whole, decision, pool = of_all.decide(), selector.decide(), of_all.pool
    accuracies = [_oracle(checkpoint) for checkpoint in pool]
    lasts = [r.evaluations[-1] for t, r in records.items() if t != BASELINE and r.evaluations]

    picks = {DEFAULT: _oracle(decision.chosen), "the same without pruning": _oracle(whole.chosen)}
    guarded = {rule: _oracle(selector.decide(rule).chosen) for rule in RULES}
    picks[SCORE_ALONE] = guarded["transfer_score"]
    correlations = {}
    for name, title in RULES.items():
        if pick := best(pool, name):
            picks[title] = _oracle(pick)
        with warnings.catch_warnings(action="ignore"):  # a constant validator gives NaN
            ranks = scipy.stats.spearmanr([merit(c, name) for c in pool], accuracies)
        correlations[title] = float(np.nan_to_num(ranks.statistic))
    picks["the last checkpoint of an adapted trial"] = statistics.fmean(map(_oracle, lasts))
    picks["a random checkpoint"] = statistics.fmean(accuracies)

    assert selector.baseline is not None
    return {
        "oracle_best": max(accuracies),
        "oracle_source_only": _oracle(selector.baseline),
        "oracle_picks": picks,
        "oracle_guarded_picks": guarded,
        "rank_correlations": correlations,
        "oracle_saturation_gains": [
            _oracle(_saturated(Guards(search).passing(records[last.trial].evaluations)))
            - _oracle(last)
            for last in lasts
            if Guards(search).passing([last])
        ],
        "verdict": decision.verdict,
        "chosen": trial_title(search.trials[decision.chosen.trial].entry),
        "share_pruned": 1 - sum(len(r.evaluations) for r in pruned.values()) / len(pool),
        "trial_seconds": sum(record.seconds for record in records.values()),
    }


def _oracle(checkpoint: Evaluation) -> float:
    return 100 * checkpoint.values["oracle_accuracy"]


def _pruned(search: Manifest, records: Records) -> Records:
    guards = Guards(search, records[BASELINE].evaluations)
    pruned = dict(records)
    for trial, record in records.items():
        for count in range(1, len(record.evaluations)):
            if trial != BASELINE and guards.is_hopeless(record.evaluations[:count]):
                pruned[trial] = record._replace(evaluations=record.evaluations[:count])
                break
    return pruned


def _saturated(evaluations: Sequence[Evaluation]) -> Evaluation:
    """Where the paper's rule would have stopped this trial."""
    return max(settled_window(evaluations) or evaluations, key=lambda e: merit(e, "transfer_score"))


def _best_rule_without(shift: str, results: dict[str, dict[str, Any]]) -> str:
    others = [result["oracle_guarded_picks"] for name, result in results.items() if name != shift]
    return max(RULES, key=lambda rule: sum(picks[rule] for picks in others))


def print_results(results: dict[str, dict[str, Any]]) -> None:
    def regrets(rule: str, balanced_only: bool = False) -> list[float]:
        return [
            result["oracle_best"] - result["oracle_picks"][rule]
            for shift, result in results.items()
            if SHIFTS[shift].is_balanced or not balanced_only
        ] or [np.nan]

    def correlation(rule: str) -> str:
        found = [result["rank_correlations"].get(rule) for result in results.values()]
        return "" if None in found else f"{np.mean(found):.2f}"

    print("Oracle accuracy in percent")
    reporting.print_table(
        [
            "Shift",
            "Best",
            "Source-only",
            "Pick",
            "Regret",
            "By the score alone",
            "Verdict",
            "Chosen",
            "Trials, s",
        ],
        (
            [
                shift,
                *(f"{r[key]:.1f}" for key in ("oracle_best", "oracle_source_only")),
                f"{r['oracle_picks'][DEFAULT]:.1f}",
                f"{regret:.1f}",
                f"{r['oracle_best'] - r['oracle_picks'][SCORE_ALONE]:.1f}",
                r["verdict"],
                r["chosen"],
                f"{r['trial_seconds']:.0f}",
            ]
            for (shift, r), regret in zip(results.items(), regrets(DEFAULT), strict=True)
        ),
    )
    reporting.print_table(
        ["Rule", "Mean regret", "Worst", "Mean, balanced", "Worst, balanced", "Rank correlation"],
        (
            [
                rule,
                *(
                    f"{f(regrets(rule, only)):.1f}"
                    for only in (False, True)
                    for f in (np.mean, max)
                ),
                correlation(rule),
            ]
            for rule in next(iter(results.values()))["oracle_picks"]
        ),
    )
    held_out = {shift: _best_rule_without(shift, results) for shift in results}
    left = [r["oracle_best"] - r["oracle_guarded_picks"][held_out[s]] for s, r in results.items()]
    print(
        f"Each shift under the guarded rule that is best on the others "
        f"({', '.join(sorted(set(held_out.values())))}): mean regret {np.mean(left):.1f}"
    )
    gains = [gain for result in results.values() for gain in result["oracle_saturation_gains"]]
    print(
        f"The saturation rule against the last checkpoint, over {len(gains)} trials: "
        f"{np.mean(gains):+.1f} points ({min(gains):+.1f} to {max(gains):+.1f})"
    )
    print(
        f"Pruning saves {np.mean([r['share_pruned'] for r in results.values()]):.0%} of the steps"
    )
    print(CREDIT)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="laid out as in docs/accuracy.md")
    parser.add_argument("--records", type=Path, default=Path("runs/rules"))
    parser.add_argument("--shifts", nargs="+", choices=SHIFTS, default=list(SHIFTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)

    results = {}
    for name in options.shifts:
        folder, seconds = open_folder(options.records / f"{name}-{options.seed}"), None
        if options.data and folder.summary() is None:
            started = time.perf_counter()
            data: dict[str, Any] = SHIFTS[name].datasets(options.data)
            data |= {} if name.startswith(("mnist", "usps")) else _UNTAUGHT
            data |= _PHOTOS if "photos" in name else {}
            jaxts.adapt(**data, prune=False, seed=options.seed, out=folder.path)
            folder, seconds = open_folder(folder.path), time.perf_counter() - started
        if folder.summary() is not None:
            results[name] = compare(folder.manifest(), folder.records()) | {"seconds": seconds}
    if not results:
        parser.error(f"{options.records} holds no finished search; give --data")
    if options.json:
        reporting.print_json({"rules": results})
    else:
        print_results(results)
        reporting.print_environment()


if __name__ == "__main__":
    main()
