"""Time `jaxts.score` beside the released procedure, and check it against that code's results."""

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxts
from benchmarks import reporting
from benchmarks.baselines.sklearn_score import PROBE_SHARE, released_score
from benchmarks.race import Contender, Timing, Work, race
from jaxts.scores.hopkins import DEFAULT_PROBES
from jaxts.scores.neighbors import Neighbors

VISDA_ROWS, WIDTH, CLASSES = 55_388, 256, 12
_PEERS = {
    "scikit-learn, with float32 points": np.float32,
    "scikit-learn, as released": np.float64,
}
_SEARCHES: tuple[Neighbors, ...] = ("faiss", "xla")
# The released code's T for each reference file: its mean over 100 runs, with one batch.
RELEASED = {"usps_adapted": 1.7046, "usps_source_only": 1.5513, "mnist_collapsed": 1.1823}


def candidate(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Clustered features, built in place so that making them sets no peak of memory."""
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((WIDTH, CLASSES), np.float32)
    # XLA uses a NumPy array without copying it only if it is aligned to 64 bytes.
    memory = np.empty(rows * WIDTH + 16, np.float32)
    features = memory[-memory.ctypes.data % 64 // 4 :][: rows * WIDTH].reshape(rows, WIDTH)
    rng.standard_normal(dtype=np.float32, out=features)
    for label, centre in enumerate(weights.T):
        features[label::CLASSES] += centre
    return features, features @ weights / WIDTH**0.5, weights


def measure(rows: int, rounds: int, with_peer: bool) -> dict[str, Any]:
    """The peers are compared with jaxts at their number of probes, so that the work is equal."""
    probes = int(PROBE_SHARE * rows)
    equal = {f"jaxts, {search}, {probes:,} probes": search for search in _SEARCHES}
    defaults = {f"jaxts, {search}, the default {DEFAULT_PROBES}": search for search in _SEARCHES}

    def ours(searches: dict[str, Neighbors], **options: Any) -> dict[str, Contender]:
        prepare = functools.partial(_prepare, rows, **options)
        return {n: Contender(functools.partial(prepare, neighbors=s)) for n, s in searches.items()}

    result: dict[str, Any] = {"rows": rows, "input_mib": rows * WIDTH * 4 / 2**20}
    if not with_peer:
        return result | {"timings": race(ours(defaults), rounds)}
    peers = {n: Contender(functools.partial(_prepare_peer, rows, t)) for n, t in _PEERS.items()}
    timings = race(ours(equal, probes=probes) | peers | ours(defaults), rounds)
    median = {name: timing.median for name, timing in timings.items()}
    features = candidate(rows)[0]
    scanned, exact = (jaxts.hopkins(features, neighbors=search) for search in _SEARCHES)
    return result | {
        "timings": timings,
        "probes": probes,
        "speedups": {n: [median[peer] / median[n] for peer in peers] for n in (*equal, *peers)},
        "savings": {d: [median[e] / median[d]] for d, e in zip(defaults, equal, strict=True)},
        "hopkins_error": float(scanned - exact),
    }


def agreement(data: Path) -> list[dict[str, Any]]:
    results = []
    for name, released in RELEASED.items():
        with np.load(data / "scores" / f"{name}.npz") as file:
            arrays = [file[key] for key in ("features", "logits", "weights")]
        faiss, xla = (
            np.array(
                [jaxts.score(*arrays, key=jax.random.key(k), neighbors=n).value for k in range(30)]
            )
            for n in ("faiss", "xla")
        )
        results.append(
            {
                "file": name,
                "released": released,
                "mean": float(faiss.mean()),
                "deviation_across_keys": float(faiss.std(ddof=1)),
                "largest_faiss_xla_gap": float(np.abs(faiss - xla).max()),
            }
        )
    return results


def print_results(results: Sequence[dict[str, Any]]) -> None:
    for result in results:
        print(f"{result['rows']:,} × {WIDTH} features ({result['input_mib']:,.0f} MiB)")
        timings = result["timings"]
        if "probes" not in result:
            _print_timings(timings, [], dict.fromkeys(timings, ()))
            continue
        print(f"Equal work: every row has {result['probes']:,} probes.")
        _print_timings(timings, ["Times faster than float32", "Than released"], result["speedups"])
        print(f"What the defaults save, by taking {DEFAULT_PROBES} probes:")
        _print_timings(timings, [f"Times faster than with {result['probes']:,}"], result["savings"])
        print(f"FAISS's Hopkins statistic less the exact one: {result['hopkins_error']:+.5f}")


def _print_timings(
    timings: dict[str, Timing], titles: Sequence[str], ratios: dict[str, Sequence[float]]
) -> None:
    reporting.print_table(
        ["Score", *reporting.TIMING_COLUMNS, "Extra MiB", *titles],
        (
            [
                name,
                *reporting.timing_cells(timings[name]),
                f"{timings[name].work_mib:,.0f}",
                *(f"{ratio:.1f}" for ratio in own),
            ]
            for name, own in ratios.items()
        ),
    )


def _prepare(rows: int, **options: Any) -> Work:
    arrays = jax.block_until_ready(jax.device_put(candidate(rows)))
    return lambda: jax.block_until_ready(jaxts.score(*arrays, **options))


def _prepare_peer(rows: int, point_type: type) -> Work:
    return functools.partial(released_score, *candidate(rows), point_type)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=VISDA_ROWS, help="raced against the peer")
    parser.add_argument(
        "--scaling", nargs="*", type=int, default=[250_000, 10**6], help="rows for jaxts alone"
    )
    parser.add_argument("--rounds", type=int, default=3, help="timed calls of each contender")
    parser.add_argument("--data", type=Path, help="folder with scores/NAME.npz, to check values")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    results = [measure(options.rows, options.rounds, with_peer=True)]
    results += [measure(rows, options.rounds, with_peer=False) for rows in options.scaling]
    agreed = agreement(options.data) if options.data else []
    if options.json:
        reporting.print_json({"score": results, "agreement": agreed})
        return
    print_results(results)
    if agreed:
        reporting.print_records(agreed)
    reporting.print_environment()


if __name__ == "__main__":
    main()
