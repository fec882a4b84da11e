"""The one way in: any form of data, as a `Dataset`."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from jaxts.data.dataset import Dataset, from_arrays
from jaxts.data.faults import blamed_on
from jaxts.data.folders import read_folder
from jaxts.data.image_files import ImageFiles, is_image
from jaxts.data.labels import LabelUse
from jaxts.data.npz import open_npy, read_npz
from jaxts.errors import InputError

Data = str | os.PathLike[str] | ArrayLike | tuple[Any, Any] | Mapping[str, Any] | Dataset


def read(
    data: Data,
    *,
    name: str,
    labels: LabelUse,
    label_column: str | None = None,
    id_column: str | None = None,
    columns: tuple[str, ...] | None = None,
) -> Dataset:
    if isinstance(data, Dataset):
        return dataclasses.replace(data, labels=None) if labels == "ignored" else data
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        with blamed_on(path, "data"):
            if path.is_dir():
                return read_folder(path, labels)
            if is_image(path):
                return Dataset(str(path), ImageFiles([path]), None, ids=[path.name])
            if path.suffix.lower() == ".npy":
                return from_arrays(str(path), open_npy(path))
            return read_npz(path, labels)
    if isinstance(data, Mapping):
        if "x" not in data:
            raise InputError(f"{name}: has no array named x")
        data = data["x"], data.get("y")
    x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    return from_arrays(name, x, y, labels=labels)
