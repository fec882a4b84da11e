"""`jaxts export DIR`."""

import argparse
import sys
from pathlib import Path
from typing import get_args

import jax

from jaxts.api.predictor import load
from jaxts.models.network import Domain


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_export)
    parser.description = "Write safetensors weights and a jax.export program that need no jaxts."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="(default: DIR/export)")
    parser.add_argument(
        "--domain",
        choices=get_args(Domain),
        default="target",
        help="the domain that the program's inputs will come from (default: target)",
    )


def _export(folder: Path, out: Path | None, domain: Domain) -> None:
    predictor, out = load(folder), out or folder / "export"
    predictor.export(out, domain=domain)
    print(f"Wrote model.jaxexport, weights.safetensors and model.json to {out}")
    print(f"The program needs jax {jax.__version__} or later")
    if not predictor.finished:
        print(f"{folder} has not finished: step {predictor.step} was used", file=sys.stderr)
