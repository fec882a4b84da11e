"""`jaxts evaluate DIR DATA`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.api.evaluate import Evaluation, evaluate
from jaxts.cli.flags import add_data_again, add_pixel_range, join_labels
from jaxts.cli.tables import table
from jaxts.errors import InputError
from jaxts.refining.estimate import Estimate
from jaxts.refining.measures import Measures

_MOST_IN_A_MATRIX, _MOST_CONFUSIONS = 20, 20
_LONGEST_NAME = 60


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_evaluate)
    parser.description = (
        "Measure the model on labelled data, beside the one that did not adapt. Nothing changes."
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a finished run or search")
    parser.add_argument("data", nargs="+", metavar="DATA", help="anything that --source takes")
    parser.add_argument("--labels", metavar="FILE", help="the labels of DATA, if they are apart")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    add_pixel_range(parser)
    add_data_again(parser)


def _evaluate(
    folder: Path, data: list[str], labels: str | None, as_json: bool, **options: Any
) -> None:
    if labels and len(data) > 1:
        raise InputError("--labels goes with one DATA")
    result = evaluate(folder, (data[0], labels) if labels else data, **join_labels(options))
    for note in result.notes:
        print(f"Note:    {note}", file=sys.stderr)
    if as_json:
        print(json.dumps(result.to_json()))
        return
    models = {"This model": result.model, "Not adapted": result.unadapted}
    measured = {name: own for name, own in models.items() if own is not None}
    print(f"{result.rows:,} rows, with 90% intervals.", end="")
    print(f" Not adapted is {result.unadapted_name}." if result.unadapted else "")
    for part in (_overall(measured), _by_class(result), _confusion(result), _calibration(measured)):
        print(f"\n{part}")


def _overall(models: dict[str, Measures]) -> str:
    rows = [
        [*(_shown(own.accuracy) for own in models.values()), "accuracy"],
        [*(_shown(own.balanced_accuracy) for own in models.values()), "balanced accuracy"],
        [*(f"{own.calibration_error:.1%}" for own in models.values()), "calibration error"],
    ]
    return table([*models, ""], rows, ends_in_text=True)


def _by_class(result: Evaluation) -> str:
    rows = []
    for place, (name, own) in enumerate(zip(_names(result), result.model.classes, strict=True)):
        f1 = "" if own.f1 is None else f"{own.f1:.3f}"
        other = [_shown(result.unadapted.classes[place].recall)] if result.unadapted else []
        rows.append([f"{own.rows:,}", _shown(own.recall), _shown(own.precision), f1, *other, name])
    titles = [
        "Rows",
        "Recall",
        "Precision",
        "F1",
        *["Recall, not adapted"] * bool(result.unadapted),
    ]
    return table([*titles, "Class"], rows, ends_in_text=True)


def _confusion(result: Evaluation) -> str:
    names, counts = _names(result), result.model.confusion
    if len(names) <= _MOST_IN_A_MATRIX:
        numbers = [f"({place + 1})" for place in range(len(names))]
        lines = zip(counts.tolist(), numbers, names, strict=True)
        rows = [[*map(str, own), f"{number} {name}"] for own, number, name in lines]
        grid = table([*numbers, "True class"], rows, ends_in_text=True)
        return f"Confusion matrix, with a column for each predicted class\n{grid}"
    pairs = [(counts[a, b], a, b) for a, b in zip(*np.nonzero(counts), strict=True) if a != b]
    most = sorted(pairs, key=lambda pair: -pair[0])[:_MOST_CONFUSIONS]
    rows = [[f"{count:,}", f"{names[a]} taken for {names[b]}"] for count, a, b in most]
    grid = table(["Rows", "Mistake"], rows, ends_in_text=True)
    return f"The commonest mistakes; --json has the whole confusion matrix\n{grid}"


def _calibration(models: dict[str, Measures]) -> str:
    rows = [
        [f"{own.rows:,}", f"{own.confidence:.1%}", f"{own.accuracy:.1%}", name.lower()]
        for name, measures in models.items()
        for own in measures.calibration
    ]
    grid = table(["Rows", "Confidence", "Accuracy", "Of"], rows, ends_in_text=True)
    return f"Calibration, in tenths of confidence\n{grid}"


def _names(result: Evaluation) -> list[str]:
    return [" ".join(str(label).split())[:_LONGEST_NAME] for label in result.classes]


def _shown(share: Estimate | None) -> str:
    return f"{share.value:.1%} ({100 * share.low:.1f}–{100 * share.high:.1f})" if share else ""
