"""The command: subcommands, and one line for each failure."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import jax

from jaxts import __version__
from jaxts.cli import adapt, export, predict, report, score, train
from jaxts.errors import InputError, JaxtsError


class _Once(argparse.Action):
    """argparse would keep a repeated flag's last value, and drop the others in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        if (first := parser.given.setdefault(self.dest, value)) != value:
            parser.error(f"{flag} takes one value, but is given both {first} and {value}")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation would change its meaning whenever a flag is added.
        super().__init__(allow_abbrev=False, **options)
        self.register("action", None, _Once)
        self.given: dict[str, Any] = {}

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.given.clear()
        flags = set(sys.argv[1:] if args is None else args)
        if both := sorted(
            flag for flag in flags if flag.replace("--", "--no-", 1) in flags - {flag}
        ):
            self.error(f"{both[0]} is given both with and without no-")
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="jaxts", description="Unsupervised domain adaptation in JAX.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True)
    for name, summary, add_command in (
        ("adapt", "train a pool of methods and choose the best", adapt.add_command),
        ("train", "train one method and choose a checkpoint", train.add_command),
        ("predict", "classify with the chosen model", predict.add_command),
        ("export", "write a model that needs no jaxts", export.add_command),
        ("report", "make a folder's report.html again", report.add_command),
        ("select", "choose again from a search's records", adapt.add_select_command),
        ("score", "rank checkpoints from any framework", score.add_command),
    ):
        add_command(commands.add_parser(name, help=summary))
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 2 for bad input, 1 for a run that failed."""
    try:
        options = vars(make_parser().parse_args(arguments))
        options.pop("run")(**options)
    except (JaxtsError, OSError, MemoryError) as error:
        print("jaxts: error:", *str(error).splitlines(), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except jax.errors.JaxRuntimeError as error:
        if "out of memory" not in str(error).lower() and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        print("jaxts: error: out of memory; lower batch-size or image-size", file=sys.stderr)
        return 1
    return 0
