"""Reading a network's weights from a safetensors file that PyTorch wrote."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxts.errors import InputError
from jaxts.models.parts import Variables

_FIELDS = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "variance": "running_var"}


class Layout(NamedTuple):
    """How a family's files name their arrays."""

    renamed: Mapping[str, Any]  # substitutions, as for `re.sub`, from our dotted names to theirs
    unused: str  # a pattern for the arrays that we have no place for

    def key(self, place: list[str]) -> str:
        name = ".".join([*place[:-1], _FIELDS.get(place[-1], place[-1])])
        for ours, theirs in self.renamed.items():
            name = re.sub(ours, theirs, name)
        return name


def read_weights(name: str, path: Path, layout: Layout, like: Variables) -> Variables:
    """The variables of the network `name`, as float32 NumPy arrays of the shapes in `like`."""
    tensors = _read_tensors(path, layout.unused)

    def take(place: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        key = layout.key([step.key for step in place[1:]])
        if key not in tensors:
            raise InputError(f"{path}: not {name}, since it lacks {key}")
        tensor, axes = tensors.pop(key), list(range(wanted.ndim))
        if place[-1].key.endswith("kernel"):  # PyTorch's are [F, C] or [F, C, k, k]
            axes = [*axes[2:], 1, 0]
        if tensor.shape != (shape := tuple(wanted.shape[axis] for axis in np.argsort(axes))):
            raise InputError(f"{path}: not {name}, since {key} is {tensor.shape}, not {shape}")
        if not jax.dtypes.issubdtype(tensor.dtype, np.floating):
            raise InputError(f"{path}: {key} holds {tensor.dtype}, not floating-point numbers")
        with np.errstate(over="ignore"):
            tensor = np.ascontiguousarray(tensor.transpose(axes), np.float32)
        if not np.isfinite(tensor).all():
            raise InputError(f"{path}: {key} holds a value that is not finite")
        if key.endswith("running_var") and tensor.min() < 0:
            raise InputError(f"{path}: {key} holds a negative variance")
        return tensor

    variables = jax.tree.map_with_path(take, like)
    if tensors:
        raise InputError(f"{path}: not {name}, since it also has {min(tensors)}")
    return variables


def _read_tensors(path: Path, unused: str) -> dict[str, np.ndarray]:
    import safetensors

    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            return {
                key: file.get_tensor(key)
                for key in file.keys()  # noqa: SIM118 (it is no mapping)
                if not re.fullmatch(unused, key)
            }
    # The last two are for number types that NumPy lacks.
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a readable safetensors file ({error})") from error
