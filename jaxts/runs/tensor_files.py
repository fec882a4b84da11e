"""Trees of arrays in safetensors files. An array's name is its path, joined by dots."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from jaxts.errors import InputError
from jaxts.runs.atomic import write_atomically


def save_tensors(path: Path, tree: Any, metadata: dict[str, str] | None = None) -> None:
    named = {
        _name(place): np.array(leaf, order="C") for place, leaf in jax.tree.leaves_with_path(tree)
    }
    write_atomically(path, safetensors.numpy.save(named, metadata))


def load_tensors(path: Path, like: Any) -> Any:
    """A tree with the structure and shapes of `like`."""

    def take(place: Any, wanted: Any) -> np.ndarray:
        array = named[_name(place)]
        if array.shape != wanted.shape:
            raise KeyError(_name(place))
        return array

    try:
        named = safetensors.numpy.load_file(path)
        return jax.tree.map_with_path(take, like)
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: is missing or damaged") from error


def _name(place: Any) -> str:
    return jax.tree_util.keystr(place, simple=True, separator=".")
