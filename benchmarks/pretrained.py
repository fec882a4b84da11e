"""Oracle accuracy of `jaxts adapt` on photos and texts, from the raw files.

Beside it stands the plain baseline, a logistic regression on the same backbone's features.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxts
from benchmarks import reporting
from benchmarks.accuracy import plain_accuracy
from benchmarks.cifar_stl import PUBLISHED, files_of
from benchmarks.row_shifts import thinned
from jaxts.data.arrays import sample_rows
from jaxts.data.inputs import read_inputs
from jaxts.data.reading import read
from jaxts.data.tasks import task_data

CREDIT = (
    "Office-31: Saenko et al. 2010. Reviews: Blitzer et al. 2007. Sentences: Kotzias et al. 2015. "
    "CIFAR-10: Krizhevsky 2009. STL-10: Coates, Lee and Ng 2011."
)
_OFFICE = ("amazon", "dslr", "webcam")
_TEXTS = {
    "books": "books.csv",
    "kitchen": "kitchen.csv",
    "phones": "amazon_cells_labelled.txt",
    "yelp": "yelp_labelled.txt",
}
_REPORTED = [("books", "kitchen"), ("phones", "yelp")]  # the other pairs are for tuning
_SAMPLED = 1_000  # images of CIFAR-10, and of STL-10
SETS = ("office31", "text", "text-unbalanced", "text-tuning", "cifar-stl")

Shift = tuple[str, Any, Any]  # its name, the source and the labelled target


def shifts_of(name: str, data: Path) -> Iterator[Shift]:
    if name == "office31":
        for pair in itertools.permutations(_OFFICE, 2):
            yield "→".join(pair), *(data / "office31/images" / domain for domain in pair)  # type: ignore[misc]
    elif name == "cifar-stl":
        for task in PUBLISHED:
            both = task_data(task, *files_of(task, data)[:2])[:2]
            source, target = (own.take(sample_rows(len(own), _SAMPLED)) for own in both)
            yield f"{task}, {_SAMPLED:,} images of each", source, target
    else:
        others = [pair for pair in itertools.permutations(_TEXTS, 2) if pair not in _REPORTED]
        for pair in others if name == "text-tuning" else _REPORTED:
            files: list[Any] = [data / "text" / _TEXTS[domain] for domain in pair]
            if name == "text-unbalanced":
                yield "→".join(pair) + ", 4:1", files[0], _thinned_texts(files[1])
            else:
                yield "→".join(pair), files[0], files[1]


def _thinned_texts(path: Path) -> tuple[Any, np.ndarray]:
    whole = read(path, name="target", labels="required")
    part = whole.take(thinned(np.unique(whole.require_labels(), return_inverse=True)[1], "tail", 1))
    assert part.texts is not None
    return pd.Series(part.texts[:, 0]), part.require_labels()


def measure(shift: Shift, settings: dict[str, Any]) -> dict[str, Any]:
    name, *given = shift
    source, target = _with_like_labels(*given)
    with tempfile.TemporaryDirectory() as out:
        result = jaxts.adapt(source, target, out=out, progress=False, **settings)
    assert result.oracle_accuracy is not None
    adapted = 100 * result.oracle_accuracy
    baseline = 100 * plain_accuracy(read_inputs(source, target), **settings)
    row = {"shift": name, "adapt": adapted, "plain": baseline, "gain": adapted - baseline}
    trials = {f"trial {r['trial']}": round(r["oracle_accuracy"], 3) for r in result.ranking}
    print(row, trials, file=sys.stderr)
    return row | {"verdict": result.verdict}


def _with_like_labels(source: Any, target: Any) -> tuple[Any, Any]:
    """Reviews are negative or positive where sentences are 0 or 1."""
    if not isinstance(target, Path) or source.suffix == target.suffix:
        return source, target
    classes = np.array(read(source, name="source", labels="required").classes())
    own = read(target, name="target", labels="required")
    assert own.texts is not None
    return source, (pd.Series(own.texts[:, 0]), classes[own.class_indices(own.classes())])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/accuracy.md")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS[:3])
    parser.add_argument("--backbone", help="default: that of jaxts")
    parser.add_argument("--target-balance", help="default: estimated")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--json", action="store_true")
    options = vars(parser.parse_args(arguments))
    data, sets, as_json = (options.pop(name) for name in ("data", "sets", "json"))
    settings = {name: value for name, value in options.items() if value is not None}
    results = {}
    for name in sets:
        own = {"backbone": "dinov2-small"} if name == "cifar-stl" else {}  # they are too small
        try:
            results[name] = [measure(shift, own | settings) for shift in shifts_of(name, data)]
        except jaxts.InputError as error:
            parser.error(str(error))
    if as_json:
        return reporting.print_json(results)
    for rows in results.values():
        means = {key: statistics.fmean(row[key] for row in rows) for key in list(rows[0])[1:4]}
        reporting.print_records([*rows, {"shift": "mean", **means, "verdict": ""}])
    print(CREDIT)
    return reporting.print_environment()


if __name__ == "__main__":
    main()
