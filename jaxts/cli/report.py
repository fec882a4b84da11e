"""`jaxts report DIR`."""

import argparse
from pathlib import Path

from jaxts.report.page import write_report


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=lambda folder: print(f"Wrote {write_report(folder)}"))
    parser.description = "Make DIR/report.html again from the records, finished or not."
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of a run or a search")
