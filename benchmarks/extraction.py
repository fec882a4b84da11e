"""A frozen backbone beside transformers in eager PyTorch, and a large JPEG beside Pillow.

Each side goes from the files or the strings to the features. `on_device` times the network alone.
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
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from benchmarks import reporting
from benchmarks.race import Contender, Work, fresh_process, race
from jaxts.runtime import platform

_PHOTOS, _SENTENCES = {"cpu": 64, "cuda": 2_048}, 1_000
_TORCH_BATCHES: dict[str, dict[str, tuple[int, ...]]] = {
    "cpu": {"dinov2-small": (1, 8, 32), "minilm": (32, 128)},
    "cuda": {"dinov2-small": (64, 256), "minilm": (128, 512)},
}
_LARGE = 4000, 3000
_DINOV2 = "dinov2-small"


class _Setting(NamedTuple):
    """What jaxts chooses on this machine, which PyTorch is given too."""

    device: str
    precision: str
    batch: int
    devices: int


def _setting() -> _Setting:
    with fresh_process() as process:  # so that this one does not hold the GPU
        return process.submit(_own_setting).result()


def _own_setting() -> _Setting:
    import jax

    from jaxts.runner.extraction import full_batch

    platform.share_memory()
    network, own = _network(_DINOV2), platform.current()
    return _Setting(
        "cuda" if own.name == "cuda" else "cpu",
        "bfloat16" if own.bfloat16 else "float32",
        full_batch(network, (224, 224, 3)),
        jax.local_device_count(),
    )


def _network(name: str) -> Any:
    from jaxts.models.architecture import Architecture
    from jaxts.models.network import Network

    return Network(Architecture(backbone=name), 3, 2)


def on_device(
    rounds: int, batch: int | None = None, *, small: bool = False
) -> list[dict[str, Any]]:
    """Race DINOv2-small with random weights, on pixels that are already on the device.

    The times are for each image on one device. `small` rehearses with two blocks and small images.
    """
    setting = _setting()
    setting = setting._replace(batch=batch or (2 if small else setting.batch))
    depth, side = (2, 112) if small else (12, 224)
    calls = 1 if setting.device == "cpu" else 20
    sides = {"jaxts": _ours_on_device, "transformers in eager PyTorch": _pytorch_on_device}
    contenders = {
        name: Contender(functools.partial(f, setting, depth, side, calls), calls * setting.batch)
        for name, f in sides.items()
    }
    timings = race(contenders, rounds)
    own = timings["jaxts"].median
    return [
        {"contender": name, "microseconds_each": 1e6 * t.median, "ratio": t.median / own}
        for name, t in timings.items()
    ]


def _ours_on_device(setting: _Setting, depth: int, side: int, calls: int) -> Work:
    import jax

    from jaxts.models.backbones import BACKBONES, Pretrained
    from jaxts.runner.extraction import Extractor

    platform.share_memory()
    row = BACKBONES[_DINOV2]  # the table is this process's own
    BACKBONES[_DINOV2] = row._replace(arguments={**row.arguments, "depth": depth})
    network, rng = _network(_DINOV2), np.random.default_rng(0)
    variables = jax.tree.map(
        lambda leaf: 0.02 * rng.standard_normal(leaf.shape, np.float32), network.backbone.shapes
    )
    extractor = Extractor(network, Pretrained(variables))
    shape = setting.devices * setting.batch, side, side, 3
    pixels = extractor.placed(rng.integers(0, 256, shape, np.uint8))
    return lambda: jax.block_until_ready([extractor.run(pixels) for _ in range(calls)])


def _pytorch_on_device(setting: _Setting, depth: int, side: int, calls: int) -> Work:
    import torch
    import transformers

    where: Any = {"device": setting.device, "dtype": getattr(torch, setting.precision)}
    sizes: Any = {"hidden_size": 384, "num_attention_heads": 6, "num_hidden_layers": depth}
    model: Any = transformers.Dinov2Model(transformers.Dinov2Config(image_size=518, **sizes))
    model, pixels = model.to(**where).eval(), torch.randn(setting.batch, 3, side, side, **where)

    def work() -> None:
        with torch.inference_mode():
            for _ in range(calls):
                model(pixels)
        if setting.device == "cuda":
            torch.cuda.synchronize()

    return work


def ours(name: str, inputs: Any) -> Work:
    from jaxts.data.image_files import ImageFiles
    from jaxts.data.transforms.pixels import PixelRange
    from jaxts.models.backbones import TEXTS, pretrained
    from jaxts.runner.extraction import Extractor

    platform.share_memory()
    extractor = Extractor(_network(name), pretrained(name))
    if name in TEXTS:
        return lambda: extractor.of_texts(np.array(inputs, object)[:, None])[:]
    return lambda: extractor.of_rows(_framing().apply(ImageFiles(inputs), PixelRange(0, 255)))[:]


def in_pytorch(name: str, inputs: Any, batch_size: int, setting: _Setting) -> Work:
    """Photos are decoded on threads. Sentences are sorted by length, to save on padding."""
    import torch
    import transformers

    from jaxts.models.backbones import BACKBONES, TEXTS

    row = BACKBONES[name]
    model = transformers.AutoModel.from_pretrained(row.repository, revision=row.revision).eval()
    model.to(setting.device, getattr(torch, setting.precision))
    kind: Any = transformers.AutoTokenizer if name in TEXTS else transformers.BitImageProcessorPil
    process = functools.partial(
        kind.from_pretrained(row.repository, revision=row.revision), return_tensors="pt"
    )

    def of_sentences(batch: list[str]) -> Any:
        tokens = process(batch, padding=True, truncation=True).to(setting.device)
        states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
        return torch.nn.functional.normalize(states.sum(dim=1)).cpu()

    def of_photos(pixels: Any) -> Any:
        return model(pixels["pixel_values"].to(model.device, model.dtype)).pooler_output.cpu()

    def work() -> list[Any]:
        items = sorted(inputs, key=len) if name in TEXTS else inputs
        batches = [items[start : start + batch_size] for start in range(0, len(items), batch_size)]
        with torch.inference_mode(), ThreadPoolExecutor(platform.cores()) as pool:
            if name in TEXTS:
                return [*map(of_sentences, batches)]
            decoded = pool.map(lambda batch: process([*map(Image.open, batch)]), batches)
            return [*map(of_photos, decoded)]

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
    setting = _setting()
    count = _PHOTOS[setting.device]
    inputs: dict[str, Any] = {
        "dinov2-small": photos[:: max(1, len(photos) // count)][:count],
        "minilm": sentences[:_SENTENCES],
    }
    rows = []
    for name in (name for name in inputs if name in options.parts):
        works = {"jaxts": functools.partial(ours, name, inputs[name])}
        for size in _TORCH_BATCHES[setting.device][name]:
            works[f"PyTorch, by {size}"] = functools.partial(
                in_pytorch, name, inputs[name], size, setting
            )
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
