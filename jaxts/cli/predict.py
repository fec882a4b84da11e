"""`jaxts predict DIR INPUT`."""

import argparse
import csv
import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from jaxts.data.dataset import Label
from jaxts.data.image_files import is_image, list_files
from jaxts.data.npz import read_npz
from jaxts.errors import InputError
from jaxts.models.model import Domain, HeadName
from jaxts.runs.atomic import write_atomically
from jaxts.runs.predictor import Predictions, load

_FORMULA = re.compile(r"(?![+-]\d+\Z) *[=+\-@\t\r\n]")  # but "-1" stays a number


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_predict)
    parser.description = "Write id,label,confidence for each image, with the chosen checkpoint."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument(
        "images", type=Path, metavar="INPUT", help=".npz file with x, an image or a folder of them"
    )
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


def _predict(folder: Path, images: Path, out: Path | None, head: HeadName, domain: Domain) -> None:
    if out is not None:
        _check_output(out)
    predictor = load(folder)

    ids: Sequence[Label]
    skipped: list[Path] = []
    if images.is_dir() or is_image(images):
        root, files = (images, list_files(images)) if images.is_dir() else (images.parent, [images])
        paths = [path for path in files if is_image(path)]
        skipped = [path for path in files if not is_image(path)]
        if not paths:
            raise InputError(f"{images}: holds no image files")
        ids = [path.relative_to(root).as_posix() for path in paths]
        predictions = predictor.predict_files(paths, domain=domain, head=head)
    else:
        rows = read_npz(images, with_labels=False).images
        ids = range(len(rows))
        predictions = predictor.predict(rows, domain=domain, head=head, name=str(images))

    if out is None:
        sys.stdout.write(_table(ids, predictions))
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out.resolve(), _table(ids, predictions))
        print(f"Wrote {len(ids):,} predictions from step {predictor.step} to {out}")
    if skipped:
        print(f"Files left out as not images: {len(skipped)}, first {skipped[0]}", file=sys.stderr)
    if not predictor.finished:
        print(f"{folder} has not finished: step {predictor.step} was used", file=sys.stderr)


def _check_output(out: Path) -> None:
    if out.exists() and not (out.is_file() and out.suffix.lower() == ".csv"):
        raise InputError(f"{out}: exists and is not a .csv file, so it is not replaced")


def _table(ids: Sequence[Label], predictions: Predictions) -> str:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["id", "label", "confidence"])
    for row_id, label, confidence in zip(
        ids, predictions.labels.tolist(), predictions.confidence, strict=True
    ):
        writer.writerow([_cell(row_id), _cell(label), f"{confidence:.6f}"])
    return table.getvalue()


def _cell(value: Label) -> Label:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
