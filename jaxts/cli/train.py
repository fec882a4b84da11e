"""`jaxts train METHOD`."""

import argparse
import shlex
from typing import Any

from jaxts.api.fit import fit
from jaxts.api.results import Result
from jaxts.cli.flags import add_inputs, add_settings, dry_run, join_labels
from jaxts.config.resolving import fields_of
from jaxts.methods import METHODS, SourceOnly
from jaxts.runner import hosts


def add_command(parser: argparse.ArgumentParser) -> None:
    methods = parser.add_subparsers(required=True)
    for name, method in METHODS.items():
        command = methods.add_parser(
            name,
            help=method.__doc__,
            description=f"{method.__doc__} With no data, it trains from MNIST to the UCI digits.",
            usage="%(prog)s [--source DATA --target DATA] [options]",
            argument_default=argparse.SUPPRESS,  # only the flags given override a preset
        )
        command.set_defaults(run=_train, method=name)
        add_inputs(command)
        command.add_argument(
            "--tensorboard", action="store_true", help="also log the metrics to DIR/tensorboard"
        )
        _add_hosts(command)
        add_settings(command, method)


def _add_hosts(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("several hosts (all three flags, on every host)")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    group.add_argument("--processes", type=int, metavar="N", help="how many take part")
    group.add_argument("--process-id", type=int, metavar="N", help="this one, counted from 0")


def _train(
    method: str,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    **options: Any,
) -> None:
    if options.pop("dry_run", False):
        dry_run(method, join_labels(options))
        return
    if (coordinator, processes, process_id) != (None, None, None):
        hosts.join(coordinator, processes, process_id)
    result, baseline = fit(method=method, **join_labels(options)), None
    if not options.keys() & {"source", "task"} and method != SourceOnly.name:
        flags = {name: value for name, value in options.items() if name not in result.settings}
        settings = {name: result.settings[name] for name in fields_of(SourceOnly)}
        flags["out"] = result.folder / SourceOnly.name
        baseline = fit(method=SourceOnly, **flags, **settings).oracle_accuracy
    if hosts.is_first():
        show_run(result, baseline)


def show_run(result: Result, source_only_accuracy: float | None = None) -> None:
    lines = {
        "Chosen step": f"{result.selected_step} of {result.last_step}",
        "Transfer Score": f"{result.transfer_score:.4f}",
    }
    if result.oracle_accuracy is not None:
        lines["Target accuracy (oracle)"] = f"{result.oracle_accuracy:.1%}"
    if source_only_accuracy is not None:
        lines["Target accuracy (oracle)"] += f" (source-only: {source_only_accuracy:.1%})"
    if result.model and result.model.refined:
        lines["Since then"] = f"{result.model.refined.step.labels:,} labels have refined it"
    lines["Report"] = str(result.folder / "report.html")
    lines["Label a few"] = f"jaxts query {shlex.quote(str(result.folder))}"
    lines["Predict with"] = f"jaxts predict {shlex.quote(str(result.folder))} INPUT --out FILE.csv"
    for title, value in lines.items():
        print(f"{title + ':':26}{value}")
