"""`jaxts predict DIR INPUT`."""

import argparse
import contextlib
import hashlib
import itertools
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from jaxts.api.predictor import Predictions, load
from jaxts.cli.flags import add_pixel_range, add_table_flags, add_unrefined
from jaxts.data import cache
from jaxts.data.answer_lines import PREDICTED_COLUMNS
from jaxts.data.dataset import Label
from jaxts.data.formats.npz import Archive, open_npy
from jaxts.data.spreadsheets import as_csv
from jaxts.errors import InputError, warn_of
from jaxts.files import replacing, write_atomically
from jaxts.models.network import Domain, HeadName
from jaxts.runner import program_cache

_FEW_ROWS = 100  # take no time worth showing


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_predict)
    parser.description = "Write id,label,confidence for each row, with the chosen checkpoint."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument(
        "data", nargs="+", metavar="INPUT", help="an image, or anything that --target takes"
    )
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="(default: standard output)")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    parser.add_argument(
        "--features", type=Path, metavar="FILE", help="save the embeddings, as an .npy or an .npz"
    )
    parser.add_argument(
        "--head", choices=get_args(HeadName), default="class", help="(default: class)"
    )
    parser.add_argument(
        "--domain",
        choices=get_args(Domain),
        default="target",
        help="the domain that INPUT comes from (default: target)",
    )
    add_unrefined(parser)
    group = parser.add_argument_group("reading")
    add_table_flags(group)
    add_pixel_range(group)


@program_cache.writing()
def _predict(
    folder: Path,
    data: list[str],
    out: Path | None,
    probabilities: bool,
    features: Path | None,
    head: HeadName,
    domain: Domain,
    refined: bool,
    **options: Any,
) -> None:
    if out is not None:
        _check_output(out)
    if features is not None and features.suffix not in (".npy", ".npz"):
        raise InputError(f"{features}: features are saved as an .npy or an .npz")
    predictor = load(folder, refined=refined)
    dataset = predictor.read(data, **options)
    predictor.progress = len(dataset) > _FEW_ROWS
    if features is None:
        predictions = predictor.predict(dataset, domain=domain, head=head)
    else:
        width = len(predictor.network.class_weights(predictor.variables.params))
        _check_features(features, (len(dataset), width), [*data, *filter(None, [out])])
        predictions, rows = predictor.predict_with_features(dataset, domain=domain, head=head)
        _save_features(features, rows, predictions)
    classes = predictor.classes if probabilities else ()
    if out is None:  # Windows adds the carriage returns itself
        sys.stdout.write(_table(predictions, classes, "\n"))
    else:
        _replace(out.resolve(), _table(predictions, classes, "\r\n"))
        by = "the refined model" if predictor.refined and domain == "target" else None
        print(f"Wrote {len(dataset):,} predictions from {by or f'step {predictor.step}'} to {out}")
    if not predictor.finished:
        print(f"{folder} has not finished: step {predictor.step} was used", file=sys.stderr)


def _check_output(out: Path) -> None:
    """Inputs are CSV files too, so only earlier predictions are replaced."""
    if not out.exists():
        return
    if out.is_file():
        with out.open("rb") as file:
            header = ",".join(PREDICTED_COLUMNS).encode()
            if re.fullmatch(rb'|%s(,"?p_.*)?' % header, file.readline(100).rstrip()):
                return
    raise InputError(f"{out}: exists and does not hold predictions, so it is not replaced")


def _replace(out: Path, table: str) -> None:
    """Write the predictions, and keep a copy of earlier ones that a person may have corrected.

    The cache remembers the digest of each file as it was written, so an unedited one needs none.
    """

    def receipt(content: bytes) -> Path:
        return cache.folder() / "predictions" / hashlib.sha256(content).hexdigest()

    new = table.encode(errors="backslashreplace")
    if out.exists() and (old := out.read_bytes()) not in (b"", new) and not receipt(old).exists():
        names = (out.with_stem(f"{out.stem}.edited-{number}") for number in itertools.count(1))
        write_atomically(copy := next(name for name in names if not name.exists()), old)
        warn_of([f"{out}: may have been edited since it was written, so it is kept as {copy.name}"])
    write_atomically(out, new)
    with contextlib.suppress(OSError):  # without the receipt, the next call keeps a copy
        cache.private_folder("predictions")
        write_atomically(receipt(new), b"")


def _check_features(path: Path, shape: tuple[int, int], others: Sequence[str | Path]) -> None:
    """Inputs are arrays too, so only what looks like these rows' features is replaced."""
    if any(path.resolve() == Path(other).resolve() for other in others):
        raise InputError(f"{path}: is given twice; save the features in a file of their own")
    if not path.exists():
        return
    if path.suffix == ".npz":
        same = [*Archive(path).sizes] == ["features", "ids"]
    else:
        same = (held := open_npy(path)).shape == shape and held.dtype == np.float32
    if not same:
        raise InputError(f"{path}: exists and does not hold these features, so it is not replaced")


def _save_features(path: Path, rows: np.ndarray, predictions: Predictions) -> None:
    with replacing(path.resolve()) as file:
        if path.suffix == ".npy":
            np.save(file, rows)
        else:
            np.savez(file, features=rows, ids=np.array(predictions.ids))


def _table(predictions: Predictions, classes: Sequence[Label], line_ending: str) -> str:
    """With the probabilities of `classes`, which are all or none."""
    header, figures = (
        [*PREDICTED_COLUMNS, *(f"p_{label}" for label in classes)],
        predictions.confidence[:, None],
    )
    if classes:
        figures = np.hstack([figures, predictions.probabilities])
    rows = zip(predictions.ids, predictions.labels.tolist(), figures, strict=True)
    lines = ([row_id, label, *(f"{figure:.6f}" for figure in own)] for row_id, label, own in rows)
    return as_csv(itertools.chain([header], lines), line_ending)
