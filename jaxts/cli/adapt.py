"""`jaxts adapt` and `jaxts select DIR`."""

import argparse
import shlex
import textwrap
from pathlib import Path
from typing import Any

from jaxts.cli.flags import add_inputs, add_settings, join_labels
from jaxts.methods import RCA
from jaxts.runs.config import sections
from jaxts.runs.search.adapt import SCORE_ROWS, SearchResult, adapt, select
from jaxts.runs.search.ranking import DEFAULT_RULE, RULES
from jaxts.runs.search.space import trial_title
from jaxts.runs.search.verdict import JURY


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_adapt)
    parser.argument_default = argparse.SUPPRESS
    parser.usage = "%(prog)s [--source DATA --target DATA] [--out DIR] [--trials N] [options]"
    parser.description = (
        "Train a pool of methods and settings, and choose among their checkpoints without target "
        f"labels, on {SCORE_ROWS:,} target rows unless --score-rows is given. All trials start "
        "from the settings below."
    )
    add_inputs(parser)
    parser.add_argument(
        "--trials", type=int, metavar="N", help="how many, with source-only (default: the pool)"
    )
    parser.add_argument("--space", type=Path, metavar="FILE.json", help="your own pool")
    parser.add_argument(
        "--no-prune", dest="prune", action="store_false", help="finish hopeless trials too"
    )
    add_settings(parser, sections(RCA.name))


def add_select_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=lambda folder, by: _show(select(folder, by=by)))
    parser.description = "Choose again from a search's records, and make that the folder's model."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a search folder")
    parser.add_argument(
        "--by",
        metavar="NAME",
        default=DEFAULT_RULE,
        help=f"{', '.join(RULES)} (default: {DEFAULT_RULE})",
    )


def _adapt(**options: Any) -> None:
    _show(adapt(**join_labels(options)))


def _show(result: SearchResult) -> None:
    columns = {name: RULES[name] for name in (result.rule, *JURY, "source_accuracy")}
    if "oracle_accuracy" in result.ranking[0]:
        columns["oracle_accuracy"] = "oracle"
    columns = {
        name: title.removesuffix(" accuracy").removeprefix("Transfer ").rjust(6)
        for name, title in columns.items()
    }
    print("Trial  Step", *columns.values(), "Settings", sep="  ")
    for row in result.ranking:
        cells = (
            ("" if row.get(name) is None else f"{row[name]:.3f}").rjust(len(title))
            for name, title in columns.items()
        )
        print(f"{row['trial']:5} {row['step']:5}", *cells, trial_title(row["settings"]), sep="  ")
    for row in result.rejected:
        print(f"{row['trial']:5}  rejected: {trial_title(row['settings'])}: {row['reason']}")
    print(f"\nVerdict: {result.verdict}.")
    for reason in result.reasons:
        print(textwrap.fill(reason, 80, initial_indent="- ", subsequent_indent="  "))
    folder = shlex.quote(str(result.folder))
    print(f"\nThe folder holds trial {result.selected_trial}, step {result.selected_step}.")
    print(f"Report:       {result.folder / 'report.html'}")
    print(f"Predict with: jaxts predict {folder} INPUT --out FILE.csv")
