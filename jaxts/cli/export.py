"""`jaxts export DIR`."""

import argparse
import sys
from pathlib import Path
from typing import get_args

import jax

from jaxts.api.predictor import load
from jaxts.cli.flags import add_unrefined
from jaxts.models.network import Domain
from jaxts.store.exporting import Format


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_export)
    parser.description = "Write the model, with its preprocessing, in a form that needs no jaxts."
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="(default: DIR/export)")
    parser.add_argument(
        "--format",
        choices=get_args(Format),
        default="jax",
        help="a jax.export program with safetensors weights, or an ONNX model (default: jax)",
    )
    parser.add_argument(
        "--domain",
        choices=get_args(Domain),
        default="target",
        help="the domain that the program's inputs will come from (default: target)",
    )
    add_unrefined(parser)


def _export(folder: Path, out: Path | None, format: Format, domain: Domain, refined: bool) -> None:
    predictor, out = load(folder, refined=refined), out or folder / "export"
    *files, last = predictor.export(out, domain=domain, format=format)
    print(f"Wrote {', '.join(files)} and {last} to {out}")
    if format == "jax":
        print(f"The program needs jax {jax.__version__} or later")
    elif predictor.network.architecture.uses_bfloat16():
        print("It computes in float32, so its logits differ a little from the run's bfloat16 ones")
    if not predictor.finished:
        print(f"{folder} has not finished: step {predictor.step} was used", file=sys.stderr)
