"""Trees of arrays in safetensors files. An array's name is its path, joined by dots."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from jaxts.errors import InputError
from jaxts.files import write_atomically

Tensors = dict[str, np.ndarray]


def save_tensors(path: Path, tree: Any, **metadata: Any) -> None:
    write_atomically(path, serialized(tree, **metadata))


def serialized(tree: Any, **metadata: Any) -> bytes:
    named = {
        _name(place): np.asarray(leaf, order="C") for place, leaf in jax.tree.leaves_with_path(tree)
    }
    texts = {name: json.dumps(value) for name, value in metadata.items()}
    return safetensors.numpy.save(named, texts or None)


def read_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    """The arrays by name, and the metadata."""
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = {name: json.loads(text) for name, text in (file.metadata() or {}).items()}
            return {name: file.get_tensor(name) for name in file.keys()}, metadata  # noqa: SIM118
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: is missing or damaged") from error


def as_tree(tensors: Tensors, like: Any, path: Path) -> Any:
    """The tensors that came from `path`, in a tree with the structure and shapes of `like`."""

    def take(place: Any, wanted: Any) -> np.ndarray:
        name = _name(place)
        if name not in tensors or tensors[name].shape != wanted.shape:
            raise InputError(f"{path}: is damaged: it has no {name} of shape {list(wanted.shape)}")
        return tensors[name]

    return jax.tree.map_with_path(take, like)


def _name(place: Any) -> str:
    # Without places in tuples, which would tie the format to how optax nests its state.
    named = tuple(step for step in place if not isinstance(step, jax.tree_util.SequenceKey))
    return jax.tree_util.keystr(named, simple=True, separator=".")
