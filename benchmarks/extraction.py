"""A frozen backbone beside transformers in eager PyTorch, and a large JPEG beside Pillow.

Each side goes from the files or the strings to the features.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import reporting
from benchmarks.race import Contender, Work, race

_PHOTOS, _SENTENCES = 64, 1_000
_TORCH_BATCHES = {"dinov2-small": (1, 8, 32), "minilm": (32, 128)}
_LARGE = 4000, 3000


def ours(name: str, inputs: Any) -> Work:
    from jaxts.data.image_files import ImageFiles
    from jaxts.data.transforms.pixels import PixelRange
    from jaxts.models.architecture import Architecture
    from jaxts.models.backbones import TEXTS, pretrained
    from jaxts.models.network import Network
    from jaxts.runner.extraction import Extractor

    extractor = Extractor(Network(Architecture(backbone=name), 3, 2), pretrained(name))
    if name in TEXTS:
        return lambda: extractor.of_texts(np.array(inputs, object)[:, None])[:]
    return lambda: extractor.of_rows(_framing().apply(ImageFiles(inputs), PixelRange(0, 255)))[:]


def in_pytorch(name: str, inputs: Any, batch_size: int) -> Work:
    """Photos are decoded on threads. Sentences are sorted by length, to save on padding."""
    import torch
    import transformers

    from jaxts.models.backbones import BACKBONES, TEXTS

    row = BACKBONES[name]
    model = transformers.AutoModel.from_pretrained(row.repository, revision=row.revision).eval()
    kind: Any = transformers.AutoTokenizer if name in TEXTS else transformers.BitImageProcessorPil
    process = functools.partial(
        kind.from_pretrained(row.repository, revision=row.revision), return_tensors="pt"
    )

    def of_sentences(batch: list[str]) -> Any:
        tokens = process(batch, padding=True, truncation=True)
        states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
        return torch.nn.functional.normalize(states.sum(dim=1))

    def work() -> list[Any]:
        items = sorted(inputs, key=len) if name in TEXTS else inputs
        batches = [items[start : start + batch_size] for start in range(0, len(items), batch_size)]
        with torch.inference_mode(), ThreadPoolExecutor(2) as pool:
            if name in TEXTS:
                return [*map(of_sentences, batches)]
            decoded = pool.map(lambda batch: process([*map(Image.open, batch)]), batches)
            return [model(**pixels).pooler_output for pixels in decoded]

    return work


def our_decoding(path: Path) -> Work:
    from jaxts.data.image_files import ImageFiles
    from jaxts.data.transforms.pixels import PixelRange

    rows = _framing().apply(ImageFiles([path]), PixelRange(0, 255))
    return lambda: rows[:]


def pillows_decoding(path: Path) -> Work:
    def work() -> np.ndarray:
        with Image.open(path) as image:
            image.draft("RGB", (224, 224))
            return np.asarray(image.resize((224, 224), Image.Resampling.BICUBIC))

    return work


def _framing() -> Any:
    from jaxts.data.transforms.cropping import Crop
    from jaxts.data.transforms.framing import Framing

    return Framing(224, 3, crop=Crop(224, 256))


def _mosaic(photos: Sequence[Path], path: Path) -> Path:
    """12 megapixels with a photo's detail, which enlarging one would lack."""
    whole, side = Image.new("RGB", _LARGE), 250
    for number, (x, y) in enumerate(np.ndindex(*(length // side for length in _LARGE))):
        with Image.open(photos[number % len(photos)]) as photo:
            whole.paste(photo.resize((side, side)), (side * x, side * y))
    whole.save(path, quality=92)
    return path


def _raced(title: str, contenders: dict[str, Contender], rounds: int) -> list[dict[str, Any]]:
    timings = race(contenders, rounds)
    own = timings["jaxts"].median
    return [
        {"task": title, "contender": name, "ms_each": 1e3 * t.median, "ratio": t.median / own}
        for name, t in timings.items()
    ]


def _whole_search(images: Path) -> dict[str, Any]:
    """The real command, in a fresh process with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = {"source": images / "amazon", "target": images / "webcam", "out": f"{scratch}/run"}
        command = [
            sys.executable,
            "-m",
            "jaxts",
            "adapt",
            *(f"--{k}={v}" for k, v in flags.items()),
        ]
        start = time.perf_counter()
        environment = os.environ | {"JAXTS_CACHE": f"{scratch}/cache"}
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
        return {"task": "amazon→webcam, to the report", "seconds": time.perf_counter() - start}


def main(arguments: Sequence[str] | None = None) -> None:
    parts = ("dinov2-small", "minilm", "jpeg", "search")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/accuracy.md")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(arguments)
    images, lines = options.data / "office31/images", options.data / "text/yelp_labelled.txt"
    if not (photos := sorted(images.glob("*/*/*.jpg"))) or not lines.exists():
        parser.error(f"it needs {images} and {lines}; see --data")
    sentences = [line.split("\t")[0] for line in lines.read_text("utf-8").splitlines()]
    inputs: dict[str, Any] = {
        "dinov2-small": photos[:: max(1, len(photos) // _PHOTOS)][:_PHOTOS],
        "minilm": sentences[:_SENTENCES],
    }
    rows = []
    for name in (name for name in inputs if name in options.parts):
        works = {"jaxts": functools.partial(ours, name, inputs[name])}
        for size in _TORCH_BATCHES[name]:
            works[f"PyTorch, by {size}"] = functools.partial(in_pytorch, name, inputs[name], size)
        contenders = {k: Contender(work, len(inputs[name])) for k, work in works.items()}
        rows += _raced(name, contenders, options.rounds)
    if "jpeg" in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            path = _mosaic(photos, Path(scratch, "large.jpg"))
            sides = {"jaxts": our_decoding, "Pillow's draft and resize": pillows_decoding}
            contenders = {k: Contender(functools.partial(f, path)) for k, f in sides.items()}
            rows += _raced("a 12-megapixel JPEG", contenders, 10 * options.rounds)
    if rows:
        reporting.print_records(rows)
    if "search" in options.parts:
        reporting.print_records([_whole_search(images)])
    reporting.print_environment()


if __name__ == "__main__":
    main()
