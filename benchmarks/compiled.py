"""Compile jaxts's programs for an H100, which need not be there, and count what they hold.

These are counts, not timings. It needs the cuda extra.
"""

import argparse
import functools
import importlib.util
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

import jaxts
from benchmarks import h100, hlo, reporting
from benchmarks.score import CLASSES, VISDA_ROWS, WIDTH
from jaxts.config.defaults import FEATURE_ROWS, PHOTO_SIDE
from jaxts.config.request import Request, Search
from jaxts.config.resolving import resolve
from jaxts.data.inputs import read_inputs
from jaxts.data.schema import Schema
from jaxts.models.backbones import PICTURES
from jaxts.models.network import Network
from jaxts.runner.compilation import Program, compiled
from jaxts.runner.extraction import extract, full_batch, weights_for
from jaxts.runner.history import History
from jaxts.runner.intervals import Intervals
from jaxts.runner.loop import Loop
from jaxts.runner.prepared import Prepared
from jaxts.runtime import platform

_ROWS, _CLASSES, _FEATURES, _TRIALS = 1_000, 10, 1_024, 8
_BACKBONE = "dinov2-small"
_PHOTOS: dict[str, Any] = {"backbone": _BACKBONE, "image_size": PICTURES[_BACKBONE].size}


class _Call(NamedTuple):
    program: Program
    arguments: tuple[Any, ...]
    steps: int | None = None  # of its scan, of which one is counted


def _training(request: Request, row_shape: tuple[int, ...], _mesh: Mesh) -> _Call:
    """The call that a run makes on made-up data, or that a search makes for its last trials."""
    draws, labels = np.random.default_rng(0), np.arange(_ROWS) % _CLASSES
    centres = draws.random((_CLASSES, *row_shape), "f")
    source, target = ((centres[labels] + draws.random((_ROWS, *row_shape), "f")) / 2 for _ in "st")
    inputs = read_inputs((source, labels), target)
    manifest, backbone = request.fresh(inputs, Schema.of(inputs))
    prepared = Prepared(manifest, inputs, backbone, use_cache=False)
    trials = Loop(prepared, History()).groups(range(len(manifest.trials)))[-1]
    trainer = Intervals(prepared, History()).likely_trainer(trials, jax.devices()[:1])
    steps = manifest.trials[trials[0]].plan.eval_every
    return _Call(*trainer.next_call(steps, scored=not manifest.is_search), steps)


def _run(preset: str | None = None, side: int = 32, **settings: Any) -> Callable[[Mesh], _Call]:
    return functools.partial(_training, Request("rca", settings, preset), (side, side, 3))


def _search() -> Callable[[Mesh], _Call]:
    space = [{"method": "rca", "vat_radius": np.linspace(0.1, 0.8, _TRIALS)}]
    return functools.partial(
        _training, Request("rca", {}, search=Search(space=space)), (_FEATURES,)
    )


def _extraction(mesh: Mesh) -> _Call:
    architecture = resolve("rca", None, _PHOTOS | {"frozen": True}, FEATURE_ROWS).architecture
    network, shape = Network(architecture, 3, _CLASSES), (*[architecture.image_size] * 2, 3)
    weights = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), network.backbone.shapes)
    batch = np.zeros((full_batch(network, shape), *shape), np.uint8)
    return _Call(compiled(extract, network, mesh), (weights_for(network, weights), batch))


def _score(_mesh: Mesh) -> _Call:
    shapes = (VISDA_ROWS, WIDTH), (VISDA_ROWS, CLASSES), (WIDTH, CLASSES)
    arrays = tuple(np.zeros(shape, "f") for shape in shapes)
    return _Call(compiled(functools.partial(jaxts.score, neighbors="xla")), arrays)


CASES: dict[str, tuple[Callable[[Mesh], _Call], int]] = {  # and how many devices each has
    "svhn-mnist": (_run("svhn-mnist"), 1),
    "default": (_run(), 1),
    "default-xla": (_run(neighbors="xla"), 1),
    "large": (_run("syndigits-svhn"), 1),
    "fine-tuning": (_run(side=PHOTO_SIDE, frozen=False), 1),
    "extraction": (_extraction, 1),
    "search": (_search(), 1),
    "score": (_score, 1),
    "8-devices": (_run("svhn-mnist", batch_size=8 * 100), 8),
}


@platform.using(platform.CUDA)
def count(name: str) -> dict[str, Any]:
    print(f"Compiling {name}", file=sys.stderr)
    prepare, devices = CASES[name]
    call = prepare(mesh := h100.stand_ins(devices))
    compilation = h100.compile_for(mesh, call.program, *call.arguments)
    program, launches = hlo.Program(compilation.text), compilation.launches
    kernels = program.kernels_of_a_trip(call.steps) if call.steps else program.kernels()
    return {
        "kernels": len(kernels),
        "bytes": sum(kernel.bytes for kernel in kernels),
        "peak_bytes": compilation.peak_bytes,
        "launches": h100.launches_of_a_call(launches),
        "launches_in_loops": h100.launches_in_host_loops(launches),
        "collectives": sum(kernel.kind == "collective" for kernel in kernels),
        "by_kind": hlo.by_kind(kernels),
    }


def print_counts(name: str, counts: dict[str, Any]) -> None:
    print(f"{name}: peak memory {counts['peak_bytes'] / 1e6:,.0f} MB")
    in_loops = f"{counts['launches_in_loops']} for a trip through the host's loops"
    print(f"Launches from the host: {counts['launches']} for a call, and {in_loops}")
    reporting.print_table(
        ["Operation", "Kernels", "MB moved"],
        (
            [kind, f"{own['kernels']:,}", f"{own['bytes'] / 1e6:,.1f}"]
            for kind, own in (counts["by_kind"] | {"all": counts}).items()
        ),
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    if not any(importlib.util.find_spec(f"jax_cuda{n}_plugin") for n in (12, 13)):
        parser.error('this needs XLA\'s GPU compiler: run pip install ".[cuda]" in the clone')
    jax.config.update("jax_platforms", "cpu")
    if "extraction" in options.only and jax.__version_info__ >= (0, 12):
        print("Leaving out extraction: this jax needs a GPU for cuDNN's attention", file=sys.stderr)
        options.only.remove("extraction")
    if options.json:
        print(json.dumps({name: count(name) for name in options.only}, indent=2))
        return
    for name in options.only:
        print_counts(name, count(name))
    print(f"Counts for an H100 by jax {jax.__version__}, not timings.")


if __name__ == "__main__":
    main()
