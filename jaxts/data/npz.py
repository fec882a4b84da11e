"""NumPy's `.npz` and `.npy` files. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxts.data.array_files import from_named
from jaxts.data.arrays import LazyRows, on_disk
from jaxts.data.dataset import Dataset
from jaxts.data.faults import blamed_on
from jaxts.data.labels import LabelUse
from jaxts.data.layouts import check_loaded_size
from jaxts.errors import InputError

_OBJECTS = "it holds Python objects; save text labels as y.astype(str)"


def read_npz(path: Path, use: LabelUse = "required", chosen: Sequence[str] = ()) -> Dataset:
    kind = "an .npz of plain arrays"

    def load(name: str) -> np.ndarray:
        with blamed_on(path, kind), zipfile.ZipFile(file).open(f"{name}.npy") as member:
            old = np.lib.format.read_magic(member) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = read(member)
            if dtype.hasobject:
                raise InputError(f"{path}: cannot be read as {kind} ({_OBJECTS})")
            check_loaded_size(str(path), math.prod(shape) * dtype.itemsize)
            return archive[name]

    with path.open("rb") as file:
        with blamed_on(path, kind):
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
        if {"data", "indptr", "format"} <= set(archive.files):
            raise InputError(f"{path}: holds a SciPy sparse matrix; save it as svmlight or .mat")
        return from_named(path, archive.files, chosen, use, load, load)


def open_npy(path: Path) -> LazyRows:
    with blamed_on(path, "an .npy of plain numbers or text"):
        return on_disk(path)
