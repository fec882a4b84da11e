"""MATLAB files: version 7.3, which is HDF5, and those before it."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.dataset import Dataset
from jaxts.data.faults import blamed_on
from jaxts.data.formats.array_files import from_named
from jaxts.data.labels import LabelUse
from jaxts.data.layouts import check_loaded_size

_KIND = "a MATLAB file"
_SVHN = re.compile(r"svhn|^(synth_)?(train|test|extra)_32x32", re.IGNORECASE)
_BYTES = {"single": 4, "logical": 1, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "sparse": 0}


def read_mat(path: Path, use: LabelUse, chosen: Sequence[str] = ()) -> Dataset:
    import h5py
    import scipy.io

    with blamed_on(path, _KIND):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                names = [name for name in file if not name.startswith("#")]
                return _read(path, names, chosen, use, lambda name: _from_hdf5(path, file[name]))

        sizes = {
            name: math.prod(shape) * _BYTES.get(kind, 8) for name, shape, kind in _variables(path)
        }

    def load(name: str) -> Any:
        check_loaded_size(str(path), sizes[name])
        value = scipy.io.loadmat(path, variable_names=[name])[name]
        if value.dtype.kind != "O":
            return value
        return np.reshape([cell.item() if cell.size else "" for cell in value.flat], value.shape)

    return _read(path, list(sizes), chosen, use, load)


def _variables(path: Path) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """Each on its own, since SciPy cannot list an object such as a MATLAB string."""
    from scipy.io import matlab

    with path.open("rb") as file:
        is_version_4 = matlab.matfile_version(file)[0] == 0
        for name, own in [("", file)] if is_version_4 else matlab.varmats_from_mat(file):
            if is_version_4 or name not in ("None", ""):  # an object, and where its content is
                yield from matlab.whosmat(own)


def _read(
    path: Path, names: list[str], chosen: Sequence[str], use: LabelUse, load: Callable[[str], Any]
) -> Dataset:
    stored_shape: tuple[int, ...] = ()

    def load_x(name: str) -> Any:
        nonlocal stored_shape
        with blamed_on(path, _KIND):
            x = load(name)
        stored_shape = shape = x.shape
        # MATLAB's habit is [H, W, C, N] or [H, W, N], but files from Python put N first.
        last = (
            shape[2] in (1, 3) if x.ndim == 4 else x.ndim == 3 and shape[0] == shape[1] != shape[2]
        )
        return np.ascontiguousarray(np.moveaxis(x, -1, 0)) if last else x

    def load_y(name: str) -> Any:
        with blamed_on(path, _KIND):
            y = load(name)
            return y.toarray() if hasattr(y, "toarray") and 1 in y.shape else y

    dataset = from_named(path, names, chosen, use, load_x, load_y)
    labels = dataset.labels
    like_svhn = (
        len(stored_shape) == 4 and stored_shape[:3] == (32, 32, 3) and {"X", "y"} <= set(names)
    )
    if like_svhn and labels is not None and {10} <= set(labels.tolist()) <= set(range(1, 11)):
        note = f"{path}: its label 10 stays 10; if it is SVHN, put svhn in its name"
        if _SVHN.search(path.name) or _like_house_numbers(labels):
            labels, note = labels % 10, f"{path}: is SVHN, so the label 10 is read as 0"
        return dataclasses.replace(dataset, labels=labels, notes=(*dataset.notes, note))
    return dataset


def _like_house_numbers(labels: np.ndarray) -> bool:
    """Their digits follow Benford's law: in SVHN, about 19% are ones and 15% twos."""
    shares = np.bincount(labels) / len(labels)
    return bool(len(labels) >= 1_000 and 0.22 > shares[1] > shares[2] > max(0.13, *shares[3:]))


def _from_hdf5(path: Path, node: Any) -> Any:
    """The variable as MATLAB shows it. HDF5 holds its axes in reverse."""
    import scipy.sparse

    def whole(array: Any) -> np.ndarray:
        check_loaded_size(str(path), array.size * array.dtype.itemsize)
        return array[()]

    if "MATLAB_sparse" in node.attrs:
        values, rows, starts = (whole(node[part]) for part in ("data", "ir", "jc"))
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        matrix = scipy.sparse.csc_matrix((values, rows, starts), shape)
        matrix.check_format()
        return matrix
    if not hasattr(node, "dtype"):
        raise ValueError(f"{node.name[1:]} is a struct or an object; save its arrays on their own")
    if node.attrs.get("MATLAB_empty"):  # then it holds its shape
        return np.empty((0, 0))
    array, kind = whole(node).T, node.attrs.get("MATLAB_class")
    if kind == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    if kind == b"cell":
        cells = [_from_hdf5(path, node.file[reference]) for reference in array.flat]
        return np.reshape([cell.item() if cell.size else "" for cell in cells], array.shape)
    return array
