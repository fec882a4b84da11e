"""`jaxts adapt` and `jaxts select DIR`."""

import argparse
import shlex
import textwrap
from pathlib import Path
from typing import Any

from jaxts.api.adapt import adapt
from jaxts.api.results import SearchResult
from jaxts.api.select import select
from jaxts.cli.flags import add_inputs, add_settings, dry_run, join_labels
from jaxts.cli.tables import table
from jaxts.cli.train import show_run
from jaxts.config.request import SEARCH_SCORE_ROWS
from jaxts.config.space import trial_title
from jaxts.methods import RCA
from jaxts.selection.rules import AVERAGE, RULES, table_columns


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_adapt)
    parser.argument_default = argparse.SUPPRESS
    parser.usage = "%(prog)s [--source DATA --target DATA] [--out DIR] [--trials N] [options]"
    parser.description = (
        "Train a pool of methods and settings, and choose among their checkpoints without target "
        f"labels, on {SEARCH_SCORE_ROWS:,} target rows unless --score-rows is given. All trials "
        "start from the settings below."
    )
    add_inputs(parser)
    parser.add_argument(
        "--trials", type=int, metavar="N", help="how many, with source-only (default: the pool)"
    )
    parser.add_argument("--space", type=Path, metavar="FILE.json", help="your own pool")
    parser.add_argument(
        "--no-prune", dest="prune", action="store_false", help="finish hopeless trials too"
    )
    add_settings(parser, RCA)


def add_select_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_select)
    parser.description = "Choose again from a search's records, and make that the folder's model."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a search folder")
    parser.add_argument(
        "--by",
        metavar="NAME",
        help=f"{', '.join([AVERAGE, *RULES])} (default: the first that the pool allows)",
    )


def _adapt(**options: Any) -> None:
    if options.pop("dry_run", False):
        dry_run(RCA, join_labels(options))
    else:
        _show(adapt(**join_labels(options)))


def _select(folder: Path, by: str | None) -> None:
    result = select(folder, by=by)
    _show(result) if isinstance(result, SearchResult) else show_run(result)


def _show(result: SearchResult) -> None:
    columns = table_columns(result.rule, oracle="oracle_accuracy" in result.ranking[0])
    titles = (t.removesuffix(" accuracy").removeprefix("Transfer ") for t in columns.values())
    rows = [
        [
            *(str(row[name]) for name in ("trial", "step")),
            *("" if row.get(name) is None else f"{row[name]:.3f}" for name in columns),
            trial_title(row["settings"]),
        ]
        for row in result.ranking
    ]
    print(table(["Trial", "Step", *titles, "Settings"], rows, ends_in_text=True))
    for row in result.rejected:
        print(f"{row['trial']:5}  rejected: {trial_title(row['settings'])}: {row['reason']}")
    print(f"\nVerdict: {result.verdict}.")
    for reason in result.reasons:
        print(textwrap.fill(reason, 80, initial_indent="- ", subsequent_indent="  "))
    folder = shlex.quote(str(result.folder))
    holds = f"trial {result.selected_trial}, step {result.selected_step}"
    if len(result.members) > 1:
        holds = f"the average of trials {', '.join(str(m['trial']) for m in result.members)}"
    print(f"\nThe folder holds {holds}.")
    if result.oracle_accuracy is not None:
        print(f"Its accuracy (oracle): {result.oracle_accuracy:.1%}")
    if result.model and result.model.refined:
        print(f"{result.model.refined.step.labels:,} labels have since refined it.")
    print(f"Report:       {result.folder / 'report.html'}")
    print(f"Label a few:  jaxts query {folder}")
    print(f"Predict with: jaxts predict {folder} INPUT --out FILE.csv")
