"""NumPy's `.npz` and `.npy` files. Nothing is ever unpickled."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxts.data.arrays import LazyRows, on_disk
from jaxts.data.dataset import Dataset
from jaxts.data.faults import blamed_on
from jaxts.data.formats.array_files import find_arrays, labelled
from jaxts.data.formats.header import Known
from jaxts.data.labels import LabelUse
from jaxts.data.layouts import check_loaded_size, checked
from jaxts.errors import InputError

_KIND = "an .npz of plain arrays"


class Archive:
    """An `.npz` file, whose arrays can be sized up before they are read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with blamed_on(path, _KIND), zipfile.ZipFile(path) as archive:
            self._members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
        self.sizes = {name: member.file_size for name, member in self._members.items()}  # in bytes

    def load(self, name: str) -> np.ndarray:
        check_loaded_size(str(self._path), self.sizes[name])
        with blamed_on(self._path, _KIND), zipfile.ZipFile(self._path) as archive:
            if b"'descr': '|O'" in archive.open(self._members[name]).read(64):
                raise ValueError("it holds Python objects; save text labels as y.astype(str)")
            return np.lib.format.read_array(archive.open(self._members[name]), allow_pickle=False)


def read_npz(path: Path, use: LabelUse, chosen: Sequence[str], known: Known) -> Dataset:
    archive = Archive(path)
    if {"data", "indptr", "format"} <= archive.sizes.keys():
        raise InputError(f"{path}: holds a SciPy sparse matrix; save it as svmlight or .mat")
    x_name, y_names = find_arrays(path, [*archive.sizes], chosen)
    x = checked(str(path), archive.load(x_name), expects_images=known.images)
    return labelled(path, x, y_names, use, archive.load)


def open_npy(path: Path) -> LazyRows:
    with blamed_on(path, "an .npy of plain numbers or text"):
        return on_disk(path)
