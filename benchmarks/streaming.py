"""Peak memory as a folder of images grows, and how long a ResNet's steps wait for data."""

import argparse
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import reporting
from benchmarks.accuracy import run_training
from benchmarks.training import trainer_for
from jaxts.data.inputs import read_inputs

_SIDE = 64


def _folder(path: Path, count: int) -> Path:
    """Different JPEG files in two classes."""
    for index in range(count):
        file = path / f"{index % 2}" / f"{index}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(index).integers(0, 256, (4, 4, 3), np.uint8)
        Image.fromarray(pixels).resize((_SIDE, _SIDE)).save(file)
    return path


def waiting_share(images: Path, image_size: int, steps: int) -> float:
    """Fine-tuning source-only, whose step is the shortest and so hides reading the least."""
    settings = {
        "backbone": "resnet18",
        "frozen": False,
        "stream": "always",
        "image_size": image_size,
    }
    trainer, _ = trainer_for("source-only", read_inputs(images, images), **settings)
    assert trainer.stream is not None
    trainer.advance(steps)  # compiles
    started, trainer.stream.seconds_waited = time.perf_counter(), 0.0
    trainer.advance(steps)
    return trainer.stream.seconds_waited / (time.perf_counter() - started)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--image-size", type=int, default=224, help="of the ResNet")
    parser.add_argument("--steps", type=int, default=3, help="of the ResNet")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["JAXTS_CACHE"] = str(scratch / "cache")
        target, peaks = _folder(scratch / "target", 1_000), []
        for count in options.counts:
            data = [f"--source={_folder(scratch / str(count), count)}", f"--target={target}"]
            flags = ["--network=quick", f"--image-size={_SIDE}", "--steps=40", *data]
            run = run_training("source-only", scratch / f"run-{count}", flags, scratch / "cache")
            peaks.append({"images": f"{count:,}", "peak_mib": f"{run['peak_mib']:,.0f}"})
        share = waiting_share(target, options.image_size, options.steps)
    reporting.print_records(peaks)
    print(f"Share of ResNet-18's training spent waiting for data: {share:.1%}")
    reporting.print_environment()


if __name__ == "__main__":
    main()
