"""RCA with `--no-frozen` at its defaults, beside the frozen backbone, on Office-31.

Only the images are smaller than by default, so that a CPU can finish. Runs are kept and resumed.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jaxts
from benchmarks import reporting
from benchmarks.accuracy import plain_accuracy
from jaxts.data.inputs import read_inputs
from jaxts.models.backbones import PICTURES


def measure(source: Path, target: Path, out: Path, settings: dict[str, Any]) -> dict[str, Any]:
    row = {"shift": f"{source.name}→{target.name}", **settings}
    title = "-".join(map(str, [source.name, target.name, *settings.values()]))
    for name, frozen in {"frozen": True, "fine_tuned": False}.items():
        folder = out / f"{title}-{name}"
        accuracy = jaxts.fit(source, target, frozen=frozen, out=folder, **settings).oracle_accuracy
        row[name] = accuracy and 100 * accuracy
    return row | {"plain": 100 * plain_accuracy(read_inputs(source, target), **settings)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/accuracy.md")
    parser.add_argument("--shift", nargs=2, default=["amazon", "webcam"], metavar="DOMAIN")
    parser.add_argument("--backbone", choices=PICTURES, default="dinov2-small")
    parser.add_argument("--image-size", type=int, default=56)
    parser.add_argument("--out", type=Path, default=Path("runs/fine-tuning"))
    options = parser.parse_args(arguments)
    source, target = (options.data / "office31/images" / domain for domain in options.shift)
    settings = {"backbone": options.backbone, "image_size": options.image_size}
    try:
        row = measure(source, target, options.out, settings)
    except jaxts.InputError as error:
        parser.error(str(error))
    print("Oracle accuracy in percent")
    reporting.print_records([row])
    print("Office-31: Saenko et al. 2010.")
    reporting.print_environment()


if __name__ == "__main__":
    main()
