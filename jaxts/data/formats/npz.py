"""NumPy's `.npz` and `.npy` files. Nothing is ever unpickled."""

import contextlib
import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.arrays import LazyRows, on_disk
from jaxts.data.dataset import Dataset
from jaxts.data.faults import blamed_on
from jaxts.data.formats.array_files import from_named
from jaxts.data.labels import LabelUse
from jaxts.data.layouts import check_loaded_size
from jaxts.errors import InputError

_KIND = "an .npz of plain arrays"
_OBJECTS = "it holds Python objects; save text labels as y.astype(str)"


class Archive:
    """An `.npz` file, whose arrays can be sized up before they are read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with blamed_on(path, _KIND), zipfile.ZipFile(path) as archive:
            self.names = [name.removesuffix(".npy") for name in archive.namelist()]

    def size_in_bytes(self, name: str) -> int:
        with self._opened(name) as member:
            old = np.lib.format.read_magic(member) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = read(member)
            if dtype.hasobject:
                raise ValueError(_OBJECTS)
        return math.prod(shape) * dtype.itemsize

    def load(self, name: str) -> np.ndarray:
        check_loaded_size(str(self._path), self.size_in_bytes(name))
        with self._opened(name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    @contextlib.contextmanager
    def _opened(self, name: str) -> Iterator[Any]:
        with (
            blamed_on(self._path, _KIND),
            zipfile.ZipFile(self._path) as archive,
            archive.open(f"{name}.npy") as member,
        ):
            yield member


def read_npz(path: Path, use: LabelUse = "required", chosen: Sequence[str] = ()) -> Dataset:
    archive = Archive(path)
    if {"data", "indptr", "format"} <= set(archive.names):
        raise InputError(f"{path}: holds a SciPy sparse matrix; save it as svmlight or .mat")
    return from_named(path, archive.names, chosen, use, archive.load, archive.load)


def open_npy(path: Path) -> LazyRows:
    with blamed_on(path, "an .npy of plain numbers or text"):
        return on_disk(path)
