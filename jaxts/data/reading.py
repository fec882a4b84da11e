"""The one way in: any form of data, as a `Dataset`."""

import dataclasses
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxts.data.dataset import Dataset, from_arrays
from jaxts.data.formats.delimited import read_delimited
from jaxts.data.formats.folders import read_folder
from jaxts.data.formats.frames import read_frame, read_parquet
from jaxts.data.formats.image_lists import is_listed_image, read_image_list
from jaxts.data.formats.lines import numbered_lines, read_label_file
from jaxts.data.formats.mat import read_mat
from jaxts.data.formats.npz import open_npy, read_npz
from jaxts.data.formats.roles import Wanted
from jaxts.data.formats.svmlight import is_svmlight, read_svmlight
from jaxts.data.formats.tfds import read_tfds
from jaxts.data.image_files import ImageFiles, is_image
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.errors import InputError

Data = str | os.PathLike[str] | ArrayLike | tuple[Any, Any] | Mapping[str, Any] | Dataset
"""A path, `tfds:NAME[:SPLIT]`, an array, a DataFrame, `(x, y)`, a mapping of both, a `Dataset`."""

_NAMED_ARRAYS = re.compile(r"(.+\.(?:npz|mat)):([^,]+)(?:,([^,]+))?", re.IGNORECASE)
_KINDS = (
    "a folder of images, an image, an image list (.txt), .npz, .npy, .mat, .csv, .tsv, .parquet, "
    ".svmlight or tfds:NAME"
)


def read(
    data: Data,
    *,
    name: str,
    labels: LabelUse,
    label_column: str | None = None,
    id_column: str | None = None,
    columns: tuple[str, ...] | None = None,
) -> Dataset:
    """Check `data`, which messages call `name` unless it is a file.

    `labels` is "required" for a source, "optional" for a target, whose labels may be absent or
    faulty, and "ignored" for an input to predict. `columns` are the only features that are needed
    from a table with a header.
    """
    wanted = Wanted(labels, label_column, id_column, columns)
    if isinstance(data, Mapping):
        if "x" not in data:
            raise InputError(f"{name}: has no array named x")
        data = data["x"], data.get("y")
    x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)

    if y is None:
        dataset = _read_one(x, name, wanted)
        if labels == "required":
            dataset.require_labels()
        return dataclasses.replace(dataset, labels=None) if labels == "ignored" else dataset

    def read_labels() -> np.ndarray:
        if isinstance(y, str | os.PathLike):
            return read_label_file(Path(y), len(dataset))
        return checked_labels(dataset.name, y, len(dataset))

    dataset = _read_one(x, name, dataclasses.replace(wanted, labels="ignored"))
    found, notes = labels_for(labels, read_labels)
    return dataclasses.replace(dataset, labels=found, notes=dataset.notes + notes)


def _read_one(data: Any, name: str, wanted: Wanted) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if not isinstance(data, str | os.PathLike):
        is_frame = hasattr(data, "iloc") and hasattr(data, "columns")  # without importing pandas
        return read_frame(name, data, wanted) if is_frame else from_arrays(name, data)
    if (text := os.fspath(data)).startswith("tfds:"):
        return read_tfds(text, wanted.labels)
    try:
        return _read_path(text, wanted)
    except OSError as error:
        raise InputError(f"{error.filename or text}: {error.strerror or error}") from None


def _read_path(text: str, wanted: Wanted) -> Dataset:
    path, chosen, use = Path(text), [], wanted.labels
    if (named := _NAMED_ARRAYS.fullmatch(text)) and not path.exists():
        path, chosen = Path(named[1]), [name for name in named.groups()[1:] if name]
    if text and path.is_dir():
        return read_folder(path, use)
    if not path.is_file():
        raise InputError(f"{path if text else repr(text)}: no such file or folder")
    if is_image(path):
        return Dataset(str(path), ImageFiles([path]), None, ids=[path.name])
    match path.suffix.lower():
        case ".npz":
            return read_npz(path, use, chosen)
        case ".mat":
            return read_mat(path, use, chosen)
        case ".npy":
            return from_arrays(str(path), open_npy(path))
        case ".csv" | ".tsv":
            return read_delimited(path, wanted)
        case ".parquet" | ".pq":
            return read_parquet(path, wanted)
        case ".svmlight" | ".libsvm" | ".svm":
            return read_svmlight(path, use)
        case ".txt" | ".list" | ".lst" | ".dat" | "":
            return _read_text(path, use)
    raise InputError(f"{path}: is not a kind of file that jaxts reads; give {_KINDS}")


def _read_text(path: Path, use: LabelUse) -> Dataset:
    """The two forms share no line, and each reader refuses a line of the other."""
    for _, line in itertools.islice(numbered_lines(path), 100):
        if is_svmlight(line):
            return read_svmlight(path, use)
        if is_listed_image(line) and not line.startswith("# "):
            return read_image_list(path, use)
    raise InputError(
        f"{path}: is neither an image list (path label) nor svmlight (label index:value ...); "
        "if it is a table, name it .csv or .tsv"
    )
