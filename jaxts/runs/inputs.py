"""The forms in which `fit` takes its data."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxts.data import bundled
from jaxts.data.dataset import Dataset, UnknownLabelError, from_arrays
from jaxts.data.npz import read_npz
from jaxts.errors import InputError

_log = logging.getLogger(__name__)

Data = str | os.PathLike[str] | np.ndarray | tuple[ArrayLike, ArrayLike] | Mapping[str, ArrayLike]
"""The path of an `.npz` file, images alone, an `(x, y)` pair, or a mapping with those keys."""


class Inputs(NamedTuple):
    source: Dataset
    target: Dataset  # never has labels
    oracle: Dataset | None


def read_inputs(source: Data | None, target: Data | None, target_test: Data | None) -> Inputs:
    """With no source and no target, the bundled digits."""
    if source is None and target is None:
        source_set, target_set = bundled.mnist_sample(), bundled.uci_digits()
    elif source is None or target is None:
        raise InputError("give both a source and a target, or neither for the bundled digits")
    else:
        source_set = _read("source", source)
        target_set = _read("target", target, with_labels=target_test is None)

    oracle = None if target_test is None else _read("target_test", target_test)
    if target_set.labels is not None and oracle is None:
        try:
            target_set.class_indices(source_set.classes())
            oracle = target_set
        except UnknownLabelError as error:  # placeholders such as −1 must not prevent training
            _log.warning("No oracle accuracy will be measured. %s", error)
    return Inputs(source_set, Dataset(target_set.name, target_set.images, None), oracle)


def _read(name: str, data: Data, *, with_labels: bool = True) -> Dataset:
    if isinstance(data, str | os.PathLike):
        return read_npz(Path(data), with_labels=with_labels)
    if isinstance(data, Mapping):
        if "x" not in data:
            raise InputError(f"{name}: has no array named x")
        x, y = data["x"], data.get("y")
    elif isinstance(data, tuple) and len(data) == 2:
        x, y = data
    else:
        x, y = data, None
    return from_arrays(name, x, y if with_labels else None)
