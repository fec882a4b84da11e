"""What `.npz` and `.mat` files share: finding x and y among named arrays."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.dataset import Dataset, listed
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.data.layouts import checked
from jaxts.errors import InputError

_X_NAMES = {"x", "data", "images", "imgs", "features", "feats", "feat", "fts", "fea", "feas"}
_Y_NAMES = {"y", "labels", "label", "gnd", "targets", "target"}


def from_named(
    path: Path,
    names: Sequence[str],
    chosen: Sequence[str],
    use: LabelUse,
    load_x: Callable[[str], Any],
    load_y: Callable[[str], Any],
) -> Dataset:
    """`chosen` holds the names that the user gave after the path: none, x's, or x's and y's."""

    def find(role: int, usual: set[str], what: str) -> str | None:
        if len(chosen) > role:
            if chosen[role] not in names:
                raise InputError(f"{path}: has no array {chosen[role]!r}; it holds {listed(names)}")
            return chosen[role]
        found = [name for name in names if name.lower() in usual and name not in chosen]
        if len(found) > 1:
            raise InputError(f"{path}: any of {listed(found)} could be the {what}; {advice}")
        return found[0] if found else None

    def read_labels() -> np.ndarray | None:
        if y_name := find(1, _Y_NAMES, "labels"):
            return checked_labels(str(path), load_y(y_name), len(x))
        if use == "required":
            raise InputError(f"{path}: needs labels, but holds only {listed(names)}; {advice}")
        return None

    advice = f"name the arrays as {path.name}:X_NAME,Y_NAME"
    others = [name for name in names if name.lower() not in _Y_NAMES]
    x_name = find(0, _X_NAMES, "data") or (others[0] if len(others) == 1 else None)
    if x_name is None:
        raise InputError(f"{path}: has no array named x; it holds {listed(names)}; {advice}")
    x = checked(str(path), load_x(x_name))
    labels, notes = labels_for(use, read_labels)
    return Dataset(str(path), x, labels, notes=notes)
