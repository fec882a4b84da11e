"""Compile jaxts's programs for an H100, which need not be there, and count what they hold.

These are counts, not timings. It needs the cuda extra.
"""

import argparse
import functools
import importlib.util
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

import jaxts
from benchmarks import h100, hlo, reporting
from benchmarks.score import CLASSES, VISDA_ROWS, WIDTH
from jaxts.config.defaults import FEATURE_ROWS, FINE_TUNING
from jaxts.config.resolving import resolve
from jaxts.models.backbones import PICTURES
from jaxts.models.network import Network
from jaxts.runner.extraction import extract
from jaxts.training.balance import Guessed, Guide, Strata
from jaxts.training.inference import rows_at_once
from jaxts.training.loop import TrainingData, train_stacked, train_steps
from jaxts.training.step import initial_state

_ROWS, _CLASSES, _FEATURES, _TRIALS = 1_024, 10, 1_024, 8
_BACKBONE = "dinov2-small"
_PHOTOS: dict[str, Any] = {"backbone": _BACKBONE, "image_size": PICTURES[_BACKBONE].size}


class _Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    steps: int | None = None  # of its scan, of which one is counted


def _scan(
    preset: str | None, defaults: Mapping[str, Any], _mesh: Mesh, trials: int = 1, **settings: Any
) -> _Call:
    """What `Trainer` compiles for RCA, with the guide that a run of these settings gets."""
    recipe = resolve("rca", preset, settings, defaults)
    architecture, plan = recipe.architecture, recipe.plan
    takes_rows = architecture.is_dense() and architecture.backbone == "none"
    shape = (_FEATURES,) if takes_rows else (architecture.image_size, architecture.image_size, 3)
    network, rows = (
        Network(architecture, shape[-1], _CLASSES),
        np.zeros((_ROWS, *shape), "f4" if takes_rows else "f2"),
    )
    labels, guide = np.arange(_ROWS, dtype="i") % _CLASSES, Guide()
    if plan.target_balance != "source":
        strata = Strata.of(labels, np.ones(_CLASSES))
        guide = Guide(strata, strata, Guessed(labels, np.arange(_CLASSES, dtype="i")))
    state = jax.eval_shape(functools.partial(initial_state, network), recipe.optimization, 0)
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), state)
    if trials > 1:
        stacked, recipe = jax.tree.map(lambda leaf: np.stack([leaf] * trials), (state, recipe))
        state = stacked._replace(step=state.step)
    data = TrainingData(rows, labels, rows, None, (_ROWS, _ROWS))
    scan = functools.partial(train_stacked if trials > 1 else train_steps, network, plan.eval_every)
    return _Call(scan, (state, data, recipe, guide), plan.eval_every)


def _extraction(mesh: Mesh) -> _Call:
    architecture = resolve("rca", None, _PHOTOS | {"frozen": True}, FEATURE_ROWS).architecture
    network, shape = Network(architecture, 3, _CLASSES), (*[architecture.image_size] * 2, 3)
    weights = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), network.backbone.shapes)
    batch = np.zeros((rows_at_once((_ROWS, *shape)), *shape), "f")
    return _Call(functools.partial(extract, network, mesh), (weights, batch))


def _score(_mesh: Mesh) -> _Call:
    shapes = (VISDA_ROWS, WIDTH), (VISDA_ROWS, CLASSES), (WIDTH, CLASSES)
    arrays = tuple(np.zeros(shape, "f") for shape in shapes)
    return _Call(functools.partial(jaxts.score, neighbors="xla"), arrays)


CASES: dict[str, tuple[Callable[[Mesh], _Call], int]] = {  # and how many devices each has
    "svhn-mnist": (functools.partial(_scan, "svhn-mnist", {}), 1),
    "default": (functools.partial(_scan, None, {}), 1),
    "large": (functools.partial(_scan, "syndigits-svhn", {}), 1),
    "fine-tuning": (functools.partial(_scan, None, FINE_TUNING, **_PHOTOS), 1),
    "extraction": (_extraction, 1),
    "search": (functools.partial(_scan, None, FEATURE_ROWS, trials=_TRIALS), 1),
    "score": (_score, 1),
    "8-devices": (functools.partial(_scan, "svhn-mnist", {}, batch_size=8 * 100), 8),
}


def count(name: str) -> dict[str, Any]:
    print(f"Compiling {name}", file=sys.stderr)
    prepare, devices = CASES[name]
    with h100.standing_in(devices) as mesh:
        function, arguments, steps = prepare(mesh)
        compilation = h100.compile_for(mesh, function, *arguments, donate=bool(steps))
    program = hlo.Program(compilation.text)
    kernels = program.kernels_of_a_trip(steps) if steps else program.kernels()
    return {
        "kernels": len(kernels),
        "bytes": sum(kernel.bytes for kernel in kernels),
        "peak_bytes": compilation.peak_bytes,
        "launches": h100.launches_in_the_loop(compilation.launches) if steps else None,
        "collectives": sum(kernel.kind == "collective" for kernel in kernels),
        "by_kind": hlo.by_kind(kernels),
    }


def print_counts(name: str, counts: dict[str, Any]) -> None:
    launches = f"; {counts['launches']} launches from the host" if counts["launches"] else ""
    print(f"{name}: peak memory {counts['peak_bytes'] / 1e6:,.0f} MB{launches}")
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
    if options.json:
        print(json.dumps({name: count(name) for name in options.only}, indent=2))
        return
    for name in options.only:
        print_counts(name, count(name))
    print(f"Counts for an H100 by jax {jax.__version__}, not timings.")


if __name__ == "__main__":
    main()
