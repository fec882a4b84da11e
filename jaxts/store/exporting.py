"""A model that runs without jaxts. docs/export.md gives the format."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from jaxts.data.schema import Schema
from jaxts.data.tables.cells import LOWER_BLANKS
from jaxts.errors import InputError
from jaxts.files import partial_path, write_atomically, write_json
from jaxts.models.network import Domain
from jaxts.store.tensors import save_tensors

FORMAT_VERSION = 2
_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
_FILES = ("model.json", "model.jaxexport", "weights.safetensors")


def trace_export(
    schema: Schema, domain: Domain, logits_of: Callable[[jax.Array], jax.Array]
) -> jax.export.Exported:
    """`logits_of` takes raw rows of `domain`."""
    axes = jax.export.symbolic_shape("N" if schema.is_table else "N, H, W")
    inputs = jax.ShapeDtypeStruct((*axes, schema.domain(domain).width), jnp.float32)
    return jax.export.export(jax.jit(logits_of), platforms=_PLATFORMS)(inputs)


def write_export(
    folder: Path, schema: Schema, domain: Domain, program: jax.export.Exported, tensors: Any
) -> None:
    """`tensors` is the tree of arrays that the program uses."""
    description_path, program_path, weights_path = (folder / name for name in _FILES)
    _require_free(folder)
    *axes, width = program.in_avals[0].shape
    pixels = schema.domain(domain).pixels
    description = {
        "format_version": FORMAT_VERSION,
        "requires": f"jax>={jax.__version__}",  # an older one may not read the program
        "classes": schema.classes,
        "domain": domain,
        "input_shape": [*map(str, axes), width],
        "columns": schema.columns,
        "encoding": schema.encoding and [*map(dataclasses.asdict, schema.encoding.columns)],
        "blanks": schema.encoding and LOWER_BLANKS,
        "pixels": pixels and [pixels.low, pixels.high],
    }
    # The description vouches for the other two, so it must not outlast them.
    description_path.unlink(missing_ok=True)
    write_atomically(program_path, bytes(program.serialize()))
    save_tensors(weights_path, tensors, classes=schema.classes)
    write_json(description_path, description)


def _require_free(folder: Path) -> None:
    """Only an earlier export is replaced. Other tools also name files model.json."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder")
    description, program, weights = (folder / name for name in _FILES)
    if not (program.exists() or partial_path(program).exists()):
        for path in (description, weights):
            if path.exists():
                raise InputError(f"{path}: is not part of an export; choose another folder")
