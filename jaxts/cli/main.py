"""The command: subcommands, and one line for each failure."""

import argparse
import contextlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Container, Iterator, Sequence
from typing import Any, NoReturn

import jax

from jaxts import __version__
from jaxts.data.options import OPTION_NAMES
from jaxts.errors import DataWarning, InputError, JaxtsError

_ABOUT_DATA = {"task", *OPTION_NAMES}
_COMMANDS = {
    "adapt": ("train a pool of methods and choose the best", "adapt:add_command"),
    "train": ("train one method and choose a checkpoint", "train:add_command"),
    "query": ("choose a few target rows to label", "labels:add_query_command"),
    "refine": ("improve the model with those labels", "labels:add_refine_command"),
    "evaluate": ("measure the model on labelled data", "evaluate:add_command"),
    "predict": ("classify with the chosen model", "predict:add_command"),
    "export": ("write a model that needs no jaxts", "export:add_command"),
    "report": ("make a folder's report.html again", "report:add_command"),
    "select": ("choose again from a search's records", "adapt:add_select_command"),
    "score": ("rank checkpoints from any framework", "score:add_command"),
}


class _Once(argparse.Action):
    """argparse would keep a repeated flag's last value, and drop the others in silence.

    Scripts override a setting that way. Two values about the data may be meant for two inputs.
    """

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        if (before := parser.given.get(self.dest, value)) != value:
            if self.dest in _ABOUT_DATA:
                parser.error(f"{flag} takes one value, but is given both {before} and {value}")
            print(f"Note:    {flag} {value} replaces the earlier {before}", file=sys.stderr)
        parser.given[self.dest] = value
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation would change its meaning whenever a flag is added.
        super().__init__(allow_abbrev=False, **options)
        self.register("action", None, _Once)
        self.given: dict[str, Any] = {}

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.given.clear()
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def make_parser(wanted: Container[str] = _COMMANDS) -> argparse.ArgumentParser:
    """Only the `wanted` commands are imported, and get their flags."""
    parser = _Parser(prog="jaxts", description="Unsupervised domain adaptation in JAX.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True)
    for name, (summary, adder) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in wanted:
            pkgutil.resolve_name(f"jaxts.cli.{adder}")(command)
    return parser


@contextlib.contextmanager
def _warnings_as_notes() -> Iterator[None]:
    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is DataWarning:
            print(f"Note:    {message}", file=sys.stderr)
        else:
            usual(message, category, *where)

    with warnings.catch_warnings(action="always", category=DataWarning):
        usual, warnings.showwarning = warnings.showwarning, show  # type: ignore[assignment]
        yield


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 2 for bad input, 1 for a run that failed."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        options = vars(make_parser(arguments).parse_args(arguments))
        with _warnings_as_notes():
            options.pop("run")(**options)
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 1
    except (JaxtsError, OSError, MemoryError) as error:
        print("jaxts: error:", *str(error).splitlines(), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except jax.errors.JaxRuntimeError as error:
        if "out of memory" not in str(error).lower() and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        print("jaxts: error: out of memory; lower batch-size or image-size", file=sys.stderr)
        return 1
    return 0
