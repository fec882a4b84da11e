"""What `.npz` and `.mat` files share: finding x and y among named arrays."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.arrays import Rows
from jaxts.data.dataset import Dataset, listed
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.errors import InputError

_X_NAMES = {"x", "data", "images", "imgs", "features", "feats", "feat", "fts", "fea", "feas"}
_Y_NAMES = {"y", "labels", "label", "gnd", "targets", "target"}


def find_arrays(path: Path, names: Sequence[str], chosen: Sequence[str]) -> tuple[str, list[str]]:
    """The name of x, and all that could be y's. The user may have `chosen` x's, or both."""
    if absent := [name for name in chosen if name not in names]:
        raise InputError(f"{path}: has no array {absent[0]!r}; it holds {listed(names)}")
    y_names = [*chosen[1:]] or [n for n in names if n.lower() in _Y_NAMES and n not in chosen]
    others = [name for name in names if name not in y_names]
    x_names = chosen[:1] or [name for name in others if name.lower() in _X_NAMES]
    if not (x_names or y_names) and len(names) == 2:  # a pair such as X_src and Y_src
        x_name, y_name = sorted(names, key=str.lower)
        if x_name.lower().replace("x", "y", 1) == y_name.lower():
            return x_name, [y_name]
    if len(x_names) > 1:
        raise _unclear(path, f"any of {listed(x_names)} could be the data")
    if not x_names and len(others) != 1:
        raise _unclear(path, f"has no array named x; it holds {listed(names)}")
    return (x_names or others)[0], y_names


def labelled(
    path: Path, x: Rows, y_names: list[str], use: LabelUse, load: Callable[[str], Any]
) -> Dataset:
    def read_labels() -> np.ndarray | None:
        if len(y_names) > 1:
            raise _unclear(path, f"any of {listed(y_names)} could be the labels")
        if use == "required" and not y_names:
            raise _unclear(path, "needs labels, but has no array named y")
        return checked_labels(str(path), load(y_names[0]), len(x)) if y_names else None

    labels, notes = labels_for(use, read_labels)
    return Dataset(str(path), x, labels, notes=notes)


def _unclear(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}; name the arrays as {path.name}:X_NAME,Y_NAME")
