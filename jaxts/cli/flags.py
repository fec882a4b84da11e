"""Flags that the commands which train have in common."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from jaxts.config.defaults import FEATURE_ROWS
from jaxts.config.presets import PRESETS
from jaxts.config.resolving import SECTIONS
from jaxts.errors import InputError
from jaxts.settings import choices, value_type

_FORMS = (
    "DATA is a folder of images, a list of 'path label' lines, tfds:NAME[:SPLIT], or an .npz, "
    ".npy, .mat, .svmlight, .csv or .parquet file."
)


def add_inputs(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("data", _FORMS)
    for flag, metavar, description in (
        ("--source", "DATA", "labelled images or feature rows"),
        ("--target", "DATA", "the domain to adapt to; labels, if any, only give oracle_accuracy"),
        ("--target-test", "DATA", "labelled target data on which to measure oracle_accuracy"),
        ("--source-labels", "FILE", "the source's labels, if apart: an .npy, or one on each line"),
        ("--label-column", "NAME", "the column of a table that holds the labels"),
        ("--id-column", "NAME", "a column that names the rows, and is no feature"),
        ("--task", "NAME", f"a published task's data and settings: {', '.join(PRESETS)}"),
    ):
        group.add_argument(flag, metavar=metavar, help=description)
    command.add_argument(
        "--out", type=Path, metavar="DIR", help="the run folder (default: one under runs/)"
    )
    command.add_argument("--preset", metavar="NAME", help="a published task's settings alone")
    command.add_argument(
        "--backbone-weights",
        type=Path,
        metavar="FOLDER",
        help="holds timm's model.safetensors (default: the Hugging Face hub)",
    )


def join_labels(options: dict[str, Any]) -> dict[str, Any]:
    """In Python, a source and its labels are a pair."""
    options = dict(options)
    if "source_labels" in options:
        if "source" not in options:
            raise InputError("source-labels needs a source")
        options["source"] = options["source"], options.pop("source_labels")
    return options


def add_settings(command: argparse.ArgumentParser, method: type) -> None:
    for title, section in (SECTIONS | {"method": method}).items():
        group = command.add_argument_group(title)
        for field in dataclasses.fields(section):
            group.add_argument(f"--{field.name.replace('_', '-')}", **_flag_options(field))


def _flag_options(field: dataclasses.Field[Any]) -> dict[str, Any]:
    default = f"{field.default}"
    if field.name in FEATURE_ROWS:
        default += f"; {FEATURE_ROWS[field.name]} for feature rows"
    elif field.name in ("backbone", "frozen", "image_size"):
        default = "chosen for the data"
    description = f"{field.metadata['description']} (default: {default})"
    if value_type(field) is bool:
        return {"help": description, "action": argparse.BooleanOptionalAction}
    metavar = "|".join(choices(field)) or {int: "N", str: "TEXT"}.get(value_type(field), "X")
    return {"help": description, "type": value_type(field), "metavar": metavar}
