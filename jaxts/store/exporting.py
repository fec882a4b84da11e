"""The folder of a model that runs without jaxts. docs/export.md gives the format."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import jax

from jaxts.data.schema import Schema
from jaxts.data.tables.cells import LOWER_BLANKS
from jaxts.errors import InputError
from jaxts.files import remove, write_atomically, write_json
from jaxts.models.network import Domain
from jaxts.store.categories import concealed
from jaxts.store.folder import read_json
from jaxts.store.programs import inputs_of

Format = Literal["jax", "onnx"]

FORMAT_VERSION = 3
DESCRIPTION, TOKENIZER = "model.json", "tokenizer.json"
FILES: dict[Format, tuple[str, ...]] = {
    "jax": ("model.jaxexport", "weights.safetensors"),
    "onnx": ("model.onnx",),
}


def description_of(schema: Schema, domain: Domain, sha256: str) -> dict[str, Any]:
    """`sha256` tells the model from any other."""
    inputs, pixels = inputs_of(schema, domain), schema.domain(domain).pixels
    table = concealed(schema)
    return {
        "format_version": FORMAT_VERSION,
        "classes": schema.classes,
        "domain": domain,
        "sha256": sha256,
        "inputs": [own._asdict() for own in inputs],
        "input_shape": inputs[0].shape,
        "columns": table["columns"],
        "encoding": table["encoding"] and table["encoding"]["columns"],
        "blanks": schema.encoding and LOWER_BLANKS,
        "pixels": pixels and [pixels.low, pixels.high],
    }


def write_export(folder: Path, description: dict[str, Any], files: Mapping[str, bytes]) -> None:
    """An earlier export is replaced. If it is this model in the other format, it stays beside."""
    earlier = _earlier(folder, files)
    kept = [
        n for own in FILES.values() for n in own if n in earlier.get("files", ()) and n not in files
    ]
    kept = [name for name in kept if (folder / name).exists()]
    if kept and earlier.get("sha256") != description["sha256"]:
        cause = "is an export of another model or domain, which this format would not replace"
        raise InputError(f"{folder / kept[0]}: {cause}; choose another folder")
    description = description | {"files": [*kept, *files], "requires": earlier.get("requires")}
    if FILES["jax"][0] in files:  # an older one may not read the program
        description["requires"] = f"jax>={jax.__version__}"
    # After a kill, no description vouches for a mix of files, but they are known to be ours.
    ours = sorted({*earlier.get("files", ()), *files})
    known = {"format_version": FORMAT_VERSION, "unfinished": True, "files": ours}
    write_json(folder / DESCRIPTION, known | {"sha256": description["sha256"]})
    if TOKENIZER in ours and TOKENIZER not in files:
        remove(folder / TOKENIZER)
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_json(folder / DESCRIPTION, description)


def _earlier(folder: Path, files: Mapping[str, bytes]) -> dict[str, Any]:
    """The description of the export there, if any. Other tools' files have the same names."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder")
    earlier: dict[str, Any] = {}
    with contextlib.suppress(InputError):
        stored = read_json(folder / DESCRIPTION) or {}
        if "format_version" in stored and ("domain" in stored or "unfinished" in stored):
            earlier = {"files": FILES["jax"], **stored}  # format 1 did not list them
    ours = [DESCRIPTION, *earlier["files"]] if earlier else []
    for name in (DESCRIPTION, *files):
        if name not in ours and (folder / name).exists():
            raise InputError(f"{folder / name}: is not part of an export; choose another folder")
    return earlier
