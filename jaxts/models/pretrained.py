"""Finding and reading timm's ImageNet weights for the ResNets."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxts.errors import InputError
from jaxts.models.resnet import Backbone, ResNet

_FILE = "model.safetensors"
_FIELDS = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}


def locate(name: Backbone, folder: Path | None) -> Path:
    """The weights in `folder`, which may be the file itself, or else from the Hugging Face hub."""
    repository = f"timm/{name}.a1_in1k"
    if folder is not None:
        path = folder / _FILE if folder.is_dir() else folder
        if not path.is_file():
            raise InputError(f"{path}: no such file; it should be the {_FILE} of {repository}")
        return path

    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, _FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        with _discreet_hub():
            return Path(huggingface_hub.hf_hub_download(repository, _FILE, token=False))
    except Exception as error:  # its errors have no common base, and differ between versions
        raise InputError(
            f"cannot download {repository} from the Hugging Face hub ({type(error).__name__}); "
            f"put its {_FILE} in a folder and pass --backbone-weights FOLDER"
        ) from error


@contextlib.contextmanager
def _discreet_hub() -> Iterator[None]:
    """No telemetry and no warning at each retry. The client has no argument for either."""
    from huggingface_hub import constants, logging

    before = constants.HF_HUB_DISABLE_TELEMETRY, logging.get_verbosity()
    constants.HF_HUB_DISABLE_TELEMETRY = True
    logging.set_verbosity_error()
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before[0]
        logging.set_verbosity(before[1])


def read_weights(name: Backbone, path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The parameters and BatchNorm statistics of `ResNet(name)`, as float32 NumPy arrays."""
    tensors = _read_tensors(path)

    def take(place: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        key = _timm_key([step.key for step in place])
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

    network = nnx.eval_shape(lambda: ResNet(name, nnx.Rngs(0), bfloat16=False))
    params, statistics = (
        jax.tree.map_with_path(take, nnx.to_pure_dict(nnx.state(network, kind)))
        for kind in (nnx.Param, nnx.BatchStat)
    )
    if tensors:
        raise InputError(f"{path}: not timm's {name}, since it also has {min(tensors)}")
    return params, statistics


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
        case ["stages", _, stage, _, block, "body", _, unit, *_]:
            prefix, kernel, norm = f"layer{stage + 1}.{block}.", f"conv{unit + 1}", f"bn{unit + 1}"
        case ["stages", _, stage, _, block, "shortcut", *_]:
            prefix, kernel, norm = f"layer{stage + 1}.{block}.downsample.", "0", "1"
        case _:
            prefix, kernel, norm = "", "conv1", "bn1"
    field = place[-1]
    return f"{prefix}{kernel}.weight" if field == "kernel" else f"{prefix}{norm}.{_FIELDS[field]}"
