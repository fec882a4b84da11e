"""`jaxts predict DIR INPUT`."""

import argparse
import csv
import io
import re
import sys
from pathlib import Path
from typing import get_args

from jaxts.api.predictor import Predictions, load
from jaxts.data.dataset import Label
from jaxts.errors import InputError
from jaxts.files import write_atomically
from jaxts.models.network import Domain, HeadName

_HEADER = ("id", "label", "confidence")
_FORMULA = re.compile(r"(?![+-]\d+\Z) *[=+\-@\t\r\n]")  # but "-1" stays a number


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_predict)
    parser.description = "Write id,label,confidence for each row, with the chosen checkpoint."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument("data", metavar="INPUT", help="an image, or anything that --target takes")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="(default: standard output)")
    parser.add_argument(
        "--head", choices=get_args(HeadName), default="class", help="(default: class)"
    )
    parser.add_argument(
        "--domain",
        choices=get_args(Domain),
        default="target",
        help="the domain that INPUT comes from (default: target)",
    )


def _predict(folder: Path, data: str, out: Path | None, head: HeadName, domain: Domain) -> None:
    if out is not None:
        _check_output(out)
    predictor = load(folder)
    dataset = predictor.read(data)
    predictions = predictor.predict(dataset, domain=domain, head=head)
    if out is None:
        sys.stdout.write(_table(predictions))
    else:
        write_atomically(out.resolve(), _table(predictions))
        print(f"Wrote {len(dataset):,} predictions from step {predictor.step} to {out}")
    for note in dataset.notes:
        print(note, file=sys.stderr)
    if not predictor.finished:
        print(f"{folder} has not finished: step {predictor.step} was used", file=sys.stderr)


def _check_output(out: Path) -> None:
    """Inputs are CSV files too, so only earlier predictions are replaced."""
    if not out.exists():
        return
    if out.is_file():
        with out.open("rb") as file:
            if file.readline(100).rstrip() in (b"", ",".join(_HEADER).encode()):
                return
    raise InputError(f"{out}: exists and does not hold predictions, so it is not replaced")


def _table(predictions: Predictions) -> str:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(_HEADER)
    for row_id, label, confidence in zip(
        predictions.ids, predictions.labels.tolist(), predictions.confidence, strict=True
    ):
        writer.writerow([_cell(row_id), _cell(label), f"{confidence:.6f}"])
    return table.getvalue()


def _cell(value: Label) -> Label:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
