"""Flags that the commands which train have in common."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from jaxts.api.describe import describe
from jaxts.config.defaults import FEATURE_ROWS
from jaxts.config.presets import PRESETS
from jaxts.config.resolving import SECTIONS, MethodLike, checked_settings, fields_of, method_class
from jaxts.data.options import OPTION_NAMES
from jaxts.errors import InputError
from jaxts.settings import choices, value_type

_FORMS = (
    "DATA is a folder of images, a list of 'path label' lines, tfds:NAME[:SPLIT], or an .npz, "
    ".npy, .mat, .svmlight, .csv, .xlsx or .parquet file. All that are given are used. A COLUMN is "
    "a name, or a number counted from 1."
)
_DATA = ("source", "target", "target_test", "task")


class _SourceLabels(argparse.Action):
    """Notes how many sources came before each file."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        before = len(getattr(namespace, "source", None) or ())
        setattr(
            namespace, self.dest, [*(getattr(namespace, self.dest, None) or ()), (before, value)]
        )


def add_inputs(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("data", _FORMS)
    for flag, metavar, description in (
        ("--source", "DATA", "labelled images or rows"),
        ("--target", "DATA", "the domain to adapt to; labels, if any, only give oracle_accuracy"),
        ("--target-test", "DATA", "labelled target data on which to measure oracle_accuracy"),
        ("--ignore-column", "COLUMN", "leave these columns out of the features"),
        ("--keep-column", "COLUMN", "use these columns, though jaxts would drop them or ask"),
        ("--categorical", "COLUMN", "its numbers are codes, and not amounts"),
        ("--text-column", "COLUMN", "it holds free text, to embed (default: judged by its cells)"),
    ):
        group.add_argument(flag, action="extend", nargs="+", metavar=metavar, help=description)
    group.add_argument(
        "--source-labels",
        action=_SourceLabels,
        metavar="FILE",
        help="a source's labels, if apart: a table with ids or file names, a list, or an .npy",
    )
    group.add_argument("--label-column", metavar="COLUMN", help="it holds the labels")
    add_table_flags(group)
    group.add_argument(
        "--class-level", type=int, metavar="N", help="how far down the class folders are, from 1"
    )
    group.add_argument(
        "--task", metavar="NAME", help=f"a published task's data and settings: {', '.join(PRESETS)}"
    )
    group.add_argument(
        "--dry-run", action="store_true", help="say what was understood of the data, and stop"
    )
    command.add_argument(
        "--out", type=Path, metavar="DIR", help="the run folder (default: one under runs/)"
    )
    command.add_argument("--preset", metavar="NAME", help="a published task's settings alone")
    command.add_argument(
        "--backbone-weights",
        type=Path,
        metavar="FOLDER",
        help="holds model.safetensors and any tokenizer.json (default: the Hugging Face hub)",
    )


def add_table_flags(group: Any) -> None:
    """Those that `predict` has too."""
    group.add_argument("--id-column", metavar="COLUMN", help="it names the rows, and is no feature")
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a table's first row names its columns (default: judged by the rows)",
    )
    group.add_argument("--decimal", metavar=".|,", help="the mark, where a file leaves it in doubt")
    group.add_argument(
        "--day-first",
        action=argparse.BooleanOptionalAction,
        help="whether 01/02/2024 is in February, where a file leaves it in doubt",
    )
    group.add_argument(
        "--charset", metavar="NAME", help="of text that is not Unicode (default: cp1252)"
    )


def add_pixel_range(group: Any) -> None:
    group.add_argument(
        "--pixel-range",
        nargs=2,
        type=float,
        metavar=("BLACK", "WHITE"),
        help="the values that the images have for those (default: by their type and by training)",
    )


def add_unrefined(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--no-refined", dest="refined", action="store_false", help="the model without any labels"
    )


def add_data_again(command: argparse.ArgumentParser) -> None:
    """How to read files, and the training data for a folder that keeps too little of it."""
    group = command.add_argument_group("reading")
    group.add_argument("--label-column", metavar="COLUMN", help="it holds the labels")
    add_table_flags(group)
    group.add_argument("--class-level", type=int, metavar="N", help="as for training")
    group = command.add_argument_group("the data that training had, for a folder of format 1")
    for flag in ("--source", "--target"):
        group.add_argument(flag, action="extend", nargs="+", metavar="DATA")
    group.add_argument("--source-labels", action=_SourceLabels, metavar="FILE")
    group.add_argument("--task", metavar="NAME")


def join_labels(options: dict[str, Any]) -> dict[str, Any]:
    """In Python, a source and its labels are a pair.

    With a file for each source they pair up in order. If not, each goes with the source before it.
    """
    options = dict(options)
    if not (files := options.pop("source_labels", None)):
        return options
    if not (sources := options.get("source")):
        raise InputError("source-labels needs a source")
    places = range(len(files)) if len(files) == len(sources) else [n - 1 for n, _ in files]
    if len(labels := dict(zip(places, files, strict=True))) < len(files) or -1 in labels:
        raise InputError("give each source-labels after its own source")
    pairs = [(x, labels[place][1]) if place in labels else x for place, x in enumerate(sources)]
    return options | {"source": pairs}


def dry_run(method: MethodLike, options: dict[str, Any]) -> None:
    reading = {*_DATA, *OPTION_NAMES}
    fields = fields_of(method_class(method))
    settings = {name: value for name, value in options.items() if name in fields}
    checked_settings(method, options.get("preset") or options.get("task"), settings)
    print(describe(**{name: value for name, value in options.items() if name in reading}))


def add_settings(command: argparse.ArgumentParser, method: type) -> None:
    for title, section in (SECTIONS | {"method": method}).items():
        group = command.add_argument_group(title)
        for field in dataclasses.fields(section):
            group.add_argument(f"--{field.name.replace('_', '-')}", **_flag_options(field))


def _flag_options(field: dataclasses.Field[Any]) -> dict[str, Any]:
    default = f"{field.default}"
    if field.name in FEATURE_ROWS:
        default += f"; {FEATURE_ROWS[field.name]} for feature rows"
    elif field.name in ("backbone", "frozen", "image_size", "framing"):
        default = "chosen for the data"
    description = f"{field.metadata['description']} (default: {default})"
    if value_type(field) is bool:
        return {"help": description, "action": argparse.BooleanOptionalAction}
    metavar = "|".join(choices(field)) or {int: "N", str: "TEXT"}.get(value_type(field), "X")
    return {"help": description, "type": value_type(field), "metavar": metavar}
