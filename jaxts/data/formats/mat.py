"""MATLAB files: version 7.3, which is HDF5, and those before it."""

import dataclasses
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.dataset import Dataset
from jaxts.data.faults import blamed_on
from jaxts.data.formats.array_files import find_arrays, labelled
from jaxts.data.formats.header import Known
from jaxts.data.labels import LabelUse
from jaxts.data.layouts import check_loaded_size, checked

_KIND = "a MATLAB file"
_SVHN = re.compile(r"svhn|^(synth_)?(train|test|extra)_32x32", re.IGNORECASE)


def read_mat(path: Path, use: LabelUse, chosen: Sequence[str], known: Known) -> Dataset:
    with blamed_on(path, _KIND):
        variables = _variables(path)

    def load(name: str) -> Any:
        with blamed_on(path, _KIND):
            return _as_array(path, variables[name])

    x_name, y_names = find_arrays(path, [*variables], chosen)
    x, notes = load(x_name), []
    if x.ndim == 2:
        # A source's labels count its samples, and its width counts the features of other inputs.
        samples = load(y_names[0]).size if use == "required" and len(y_names) == 1 else None
        rows, columns = x.shape
        if rows != columns and (columns == samples if samples else rows == known.features):
            x, notes = x.T, [f"{path}: each column of {x_name!r} is read as a sample"]
    elif x.shape[2] in (1, 3) if x.ndim == 4 else x.shape[0] == x.shape[1] != x.shape[-1]:
        # MATLAB's habit is [H, W, C, N] or [H, W, N], but files from Python put N first.
        x = np.ascontiguousarray(np.moveaxis(x, -1, 0))
    found = labelled(path, checked(str(path), x, expects_images=known.images), y_names, use, load)
    if x.shape[1:] == (32, 32, 3) and [x_name, *y_names] == ["X", "y"]:
        if _SVHN.search(path.name):
            return as_svhn(found)
        if as_svhn(found) is not found:
            notes = [f"{path}: the label 10 is read as 0 only with --task, or svhn in the name"]
    return dataclasses.replace(found, notes=(*found.notes, *notes))


def as_svhn(digits: Dataset) -> Dataset:
    """SVHN's own files have labels from 1 to 10, of which the last stands for the digit 0."""
    if digits.labels is None or not {10} <= {*digits.labels.tolist()} <= {*range(1, 11)}:
        return digits
    renamed = dataclasses.replace(digits, labels=digits.labels % 10)
    return renamed.noted("is taken as SVHN, so the label 10 is read as 0")


def _variables(path: Path) -> dict[str, Any]:
    """Those of version 7.3 are yet to be read. MATLAB's strings and objects are left out."""
    import h5py
    from scipy.io import loadmat, matlab

    with warnings.catch_warnings(action="ignore", category=matlab.MatReadWarning):  # on objects
        stored = h5py.File(path, "r") if h5py.is_hdf5(path) else loadmat(path)
    named = ((name, value) for name, value in stored.items() if not name.startswith(("#", "__")))
    return {name: value for name, value in named if not isinstance(value, matlab.MatlabOpaque)}


def _as_array(path: Path, variable: Any) -> Any:
    array = _from_hdf5(path, variable) if hasattr(variable, "attrs") else variable
    if array.dtype.kind == "O":  # a cell array
        cells = [_as_array(path, cell) for cell in array.flat]
        return np.reshape([cell.item() if cell.size else "" for cell in cells], array.shape)
    return array.toarray() if hasattr(array, "toarray") and 1 in array.shape else array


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
        return np.vectorize(node.file.__getitem__, [object])(array)
    return array
