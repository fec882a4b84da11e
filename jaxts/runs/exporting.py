"""A model that runs without jaxts. docs/export.md gives the format."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from jaxts.errors import InputError
from jaxts.models.model import Domain
from jaxts.runs.atomic import partial_path, write_atomically
from jaxts.runs.manifest import Manifest
from jaxts.runs.tensor_files import save_tensors

FORMAT_VERSION = 1
_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
_FILES = ("model.json", "model.jaxexport", "weights.safetensors")


def write_export(
    folder: Path,
    manifest: Manifest,
    domain: Domain,
    logits_of: Callable[[jax.Array], jax.Array],
    tensors: Any,
) -> None:
    """`logits_of` takes raw rows of `domain`, and `tensors` is the tree of arrays that it uses."""
    description_path, program_path, weights_path = (folder / name for name in _FILES)
    _require_free(folder)
    record = manifest.domain(domain)
    axes = ["N"] if manifest.is_table else ["N", "H", "W"]
    inputs = jax.ShapeDtypeStruct(
        (*jax.export.symbolic_shape(", ".join(axes)), record.width), jnp.float32
    )
    try:
        program = jax.export.export(jax.jit(logits_of), platforms=_PLATFORMS)(inputs)
    except Exception as error:
        if manifest.own_encoder is None:
            raise
        raise InputError(f"encoder cannot be traced for any batch size: {error}") from error
    description = {
        "format_version": FORMAT_VERSION,
        "classes": manifest.classes,
        "domain": domain,
        "input_shape": [*axes, record.width],
        "columns": manifest.columns,
        "pixels": record.pixels and [record.pixels.low, record.pixels.high],
    }
    folder.mkdir(parents=True, exist_ok=True)
    # The description vouches for the other two, so it must not outlast them.
    description_path.unlink(missing_ok=True)
    write_atomically(program_path, bytes(program.serialize()))
    save_tensors(weights_path, tensors, {"classes": json.dumps(manifest.classes)})
    write_atomically(description_path, json.dumps(description, indent=2) + "\n")


def _require_free(folder: Path) -> None:
    """Only an earlier export is replaced. Other tools also name files model.json."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder")
    description, program, weights = (folder / name for name in _FILES)
    if not (program.exists() or partial_path(program).exists()):
        for path in (description, weights):
            if path.exists():
                raise InputError(f"{path}: is not part of an export; choose another folder")
