"""Reading ResNet weights in timm's layout."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxts.errors import InputError
from jaxts.models.parts import Variables

_FIELDS = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}


def read_weights(name: str, path: Path, like: Variables) -> Variables:
    """The variables of the ResNet `name`, as float32 NumPy arrays of the shapes in `like`."""
    tensors = _read_tensors(path)

    def take(place: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        key = _timm_key([step.key for step in place[1:]])
        if key not in tensors:
            raise InputError(f"{path}: not timm's {name}, since it lacks {key}")
        tensor = tensors.pop(key)
        # PyTorch's kernels are [F, C, k, k].
        shape = wanted.shape[:1:-1] + wanted.shape[:2] if wanted.ndim == 4 else wanted.shape
        if tensor.shape != shape:
            raise InputError(
                f"{path}: not timm's {name}, since {key} is {tensor.shape}, not {shape}"
            )
        if not jax.dtypes.issubdtype(tensor.dtype, np.floating):
            raise InputError(f"{path}: {key} holds {tensor.dtype}, not floating-point numbers")
        with np.errstate(over="ignore"):
            tensor = tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor
            tensor = np.ascontiguousarray(tensor, np.float32)
        if not np.isfinite(tensor).all():
            raise InputError(f"{path}: {key} holds a value that is not finite")
        if key.endswith("running_var") and tensor.min() < 0:
            raise InputError(f"{path}: {key} holds a negative variance")
        return tensor

    variables = jax.tree.map_with_path(take, like)
    if tensors:
        raise InputError(f"{path}: not timm's {name}, since it also has {min(tensors)}")
    return variables


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    """All but ImageNet's classifier and PyTorch's step counters."""
    import safetensors

    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            return {
                key: file.get_tensor(key)
                for key in file.keys()  # noqa: SIM118 (it is no mapping)
                if not key.startswith("fc.") and not key.endswith(".num_batches_tracked")
            }
    # The last two are for number types that NumPy lacks.
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a readable safetensors file ({error})") from error


def _timm_key(place: list[Any]) -> str:
    """timm's name for the array at `place` in a ResNet's state."""
    match place:
        case ["stages", stage, block, unit, kernel, *_]:
            prefix = f"layer{stage.removeprefix('stage')}.{int(block.removeprefix('block')) - 1}."
            norm = kernel.replace("conv", "bn")
            if unit == "shortcut":
                prefix, kernel, norm = f"{prefix}downsample.", "0", "1"
        case _:
            prefix, kernel, norm = "", "conv1", "bn1"
    field = place[-1]
    return f"{prefix}{kernel}.weight" if field == "kernel" else f"{prefix}{norm}.{_FIELDS[field]}"
