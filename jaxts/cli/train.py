"""`jaxts train METHOD`."""

import argparse
import dataclasses
import shlex
from pathlib import Path
from typing import Any

from jaxts.methods import METHODS, SourceOnly
from jaxts.runs import hosts
from jaxts.runs.config import sections
from jaxts.runs.fit import fit
from jaxts.runs.presets import PRESETS
from jaxts.settings import choices, value_type


def add_command(parser: argparse.ArgumentParser) -> None:
    methods = parser.add_subparsers(required=True)
    for name, method in METHODS.items():
        command = methods.add_parser(
            name,
            help=method.__doc__,
            description=f"{method.__doc__} With no data, it trains from MNIST to the UCI digits.",
            usage="%(prog)s [--source FILE --target FILE] [options]",
            argument_default=argparse.SUPPRESS,  # only the flags given override a preset
        )
        command.set_defaults(run=_train, method=name)
        _add_inputs(command)
        _add_hosts(command)
        for title, section in sections(name).items():
            group = command.add_argument_group(title)
            for field in dataclasses.fields(section):
                group.add_argument(f"--{field.name.replace('_', '-')}", **_flag_options(field))


def _add_inputs(command: argparse.ArgumentParser) -> None:
    for flag, description in {
        "--source": ".npz file with images x and labels y",
        "--target": ".npz file with images x; labels y, if any, only give oracle_accuracy",
        "--target-test": ".npz file with x and y on which to measure oracle_accuracy",
    }.items():
        command.add_argument(flag, type=Path, metavar="FILE", help=description)
    command.add_argument(
        "--out", type=Path, metavar="DIR", help="the run folder (default: one under runs/)"
    )
    command.add_argument(
        "--preset", metavar="NAME", help=f"published settings: {', '.join(PRESETS)}"
    )


def _add_hosts(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("several hosts (all three flags, on every host)")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    group.add_argument("--processes", type=int, metavar="N", help="how many take part")
    group.add_argument("--process-id", type=int, metavar="N", help="this one, counted from 0")


def _flag_options(field: dataclasses.Field[Any]) -> dict[str, Any]:
    description = f"{field.metadata['description']} (default: {field.default})"
    if value_type(field) is bool:
        return {"help": description, "action": argparse.BooleanOptionalAction}
    metavar = "|".join(choices(field)) or ("N" if value_type(field) is int else "X")
    return {"help": description, "type": value_type(field), "metavar": metavar}


def _train(
    method: str,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    **options: Any,
) -> None:
    if (coordinator, processes, process_id) != (None, None, None):
        hosts.join(coordinator, processes, process_id)
    result = fit(method=method, **options)
    accuracy = result.oracle_accuracy
    lines = {
        "Chosen step": f"{result.selected_step} of {result.last_step}",
        "Transfer Score": f"{result.transfer_score:.4f}",
    }
    if accuracy is not None:
        lines["Target accuracy (oracle)"] = f"{accuracy:.1%}"
    if "source" not in options and method != SourceOnly.name:
        own = {field.name for field in dataclasses.fields(METHODS[method])}
        shared = {name: value for name, value in options.items() if name not in own}
        shared["out"] = result.folder / SourceOnly.name
        baseline = fit(method=SourceOnly.name, **shared)
        lines["Target accuracy (oracle)"] += f" (source-only: {baseline.oracle_accuracy:.1%})"
    lines["Predict with"] = f"jaxts predict {shlex.quote(str(result.folder))} INPUT --out FILE.csv"
    if hosts.is_first():
        for title, value in lines.items():
            print(f"{title + ':':26}{value}")
