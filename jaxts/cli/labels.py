"""`jaxts query DIR` and `jaxts refine DIR`."""

import argparse
import shlex
import textwrap
from pathlib import Path
from typing import Any

from jaxts.api.labelling import DataAgain
from jaxts.api.query import ask
from jaxts.api.refine import refine, undo_refine
from jaxts.cli.flags import add_data_again, join_labels
from jaxts.cli.tables import table
from jaxts.errors import InputError
from jaxts.report.trust import METRIC_NAMES, advice, headline


def add_query_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_query)
    parser.description = (
        "Choose the target rows whose labels are worth most, and write a page to label them on "
        "and a CSV file to fill in."
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a finished run or search")
    parser.add_argument("--count", type=int, default=20, metavar="N", help="(default: 20)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add_data_again(parser)


def add_refine_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_refine)
    parser.description = "Improve the folder's model with target labels, and estimate its accuracy."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a finished run or search")
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument(
        "--labels", action="extend", nargs="+", metavar="FILE", help="tables of id and label"
    )
    either.add_argument("--undo", action="store_true", help="go back to the model before")
    parser.add_argument(
        "--force",
        action="store_true",
        help="use labels that seem to be on the wrong rows, or to be the model's own predictions",
    )
    add_data_again(parser)


def _query(folder: Path, count: int, seed: int, **options: Any) -> None:
    options = join_labels(options)
    again = DataAgain.of(options.pop("source", None), options.pop("target", None), options)
    asked = ask(folder, count, seed, again)
    print(f"Label {len(asked.ids):,} rows on this page, and save the answers: {asked.page}")
    print(f"Or fill in the column 'label' of {asked.csv}")
    print(f"Then: jaxts refine {shlex.quote(str(folder))} --labels FILE")


def _refine(
    folder: Path, labels: list[str] | None, undo: bool, force: bool, **options: Any
) -> None:
    if undo:
        if force or any(value is not None for value in options.values()):
            raise InputError("--undo takes no other flag")
        left = undo_refine(folder)
        print(f"{folder} now holds the model {f'with {left:,}' if left else 'without'} labels")
        return
    result = refine(folder, labels, force=force, **join_labels(options))
    counts = {
        "used": result.labels,
        "blank": result.blank,
        "not sure": result.not_sure,
        "none of these": result.none_of_these,
        "changed from an earlier answer": result.changed,
    }
    print("Labels:", ", ".join(f"{count:,} {name}" for name, count in counts.items() if count))
    print(f"Report: {folder / 'report.html'}")
    print(f"To go back: jaxts refine {shlex.quote(str(folder))} --undo\n")
    models = {
        f"{result.unadapted_name}, which did not adapt": result.unadapted,
        "the model without labels": result.before,
        "the refined model": result.accuracy,
    }
    rows = [[f"{e.value:.0%}", f"{e.low:.0%} to {e.high:.0%}", name] for name, e in models.items()]
    titles = [METRIC_NAMES[result.metric].capitalize(), "90% interval", "Of"]
    print(table(titles, rows, ends_in_text=True), end="\n\n")
    for note in result.notes:
        print(textwrap.fill(note, 80, initial_indent="- ", subsequent_indent="  "))
    print(
        f"\n{headline(result.metric, result.accuracy, result.none_of_these)}, with a 90% interval."
    )
    print(advice(result.labels_to_halve, result.rows_left))
