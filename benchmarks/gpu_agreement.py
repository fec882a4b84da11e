"""The part of `benchmarks.gpu` that compares the device's results with float32 on the CPU."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

import jaxts
from benchmarks import score
from benchmarks.gpu import Setup
from benchmarks.race import fresh_process
from jaxts.models.architecture import Architecture
from jaxts.models.backbones import Pretrained
from jaxts.models.network import Network
from jaxts.runner.extraction import Extractor
from jaxts.selection.records import BASELINE
from jaxts.store.folder import Folder

_TRAINING: dict[str, Any] = {
    "steps": 8,
    "eval_every": 4,  # two scans, so that a CUDA graph is captured and then replayed
    "choose_after": 1.0,
    "dropout": 0.1,
    "optimizer": "sgd",  # Adam would blow the rounding of a tiny gradient up to a whole step
    "learning_rate": 0.03,
    "target_balance": "source",  # with no teacher either, there is no warm-up model to wait for
    "teacher": 0.0,
}
# In a trial on a CPU, rounding gave under a third of each, and half the learning rate exceeded all.
_TOLERANCES = {
    "float32": {"losses": 0.003, "trained logits": 0.02},
    "bfloat16": {"losses": 0.01, "trained logits": 0.1},
}
_LEAST_COSINE = 0.999

Difference = tuple[str, float, float]
"""What was compared, its relative difference from the CPU's, and the tolerance."""


def check(setup: Setup) -> None:
    require_within(_differences(setup))


def require_within(differences: Iterable[Difference]) -> None:
    """Print each difference as it comes, and then fail if any is too large or is NaN."""
    beyond = []
    for name, found, tolerance in differences:
        print(f"Difference from the CPU in {name}: {found:.2g}, with a tolerance of {tolerance:g}.")
        if not found <= tolerance:
            beyond.append(name)
    if beyond:
        sys.exit(f"The device disagrees with the CPU in {' and '.join(beyond)}.")


def relative(values: np.ndarray, reference: np.ndarray) -> float:
    return float(np.linalg.norm(values - reference) / np.linalg.norm(reference))


def _differences(setup: Setup) -> Iterator[Difference]:
    with fresh_process() as cpu:  # it works meanwhile, and never touches the device
        cpu.submit(_use_only_the_cpu).result()
        trained = cpu.submit(_trained, setup, "float32")
        features = cpu.submit(_features, setup, "float32")
        exact = cpu.submit(_score, "xla")
        # A CPU's float32 would only be compared with itself.
        for precision in ["bfloat16"] if setup.rehearses else _TOLERANCES:
            for name, values in _trained(setup, precision).items():
                difference = relative(values, trained.result()[name])
                yield f"the {precision} {name}", difference, _TOLERANCES[precision][name]
        cosine = (_features(setup, "bfloat16") * features.result()).sum(axis=1).min()
        yield "DINOv2's bfloat16 features, as 1 − cosine", 1 - cosine, 1 - _LEAST_COSINE
        for search in dict.fromkeys(("xla", setup.neighbors)):
            yield f"the score by {search}", relative(_score(search), exact.result()), 0.002


def made_up(rows: int, shape: tuple[int, ...]) -> list[tuple[np.ndarray, np.ndarray]]:
    """A source and a brighter target, as bytes with labels. Each class is a pattern under noise."""
    rng, labels = np.random.default_rng(0), np.arange(rows) % 10
    patterns = rng.integers(128, size=(10, *shape), dtype=np.uint8)[labels]
    noise = rng.integers(96, size=(2, rows, *shape), dtype=np.uint8)
    return [(patterns + noise[0], labels), (patterns + noise[1] + 32, labels)]


def _use_only_the_cpu() -> None:
    jax.config.update("jax_platforms", "cpu")


def _trained(setup: Setup, precision: str) -> dict[str, np.ndarray]:
    """Train a few steps with the program that any run uses."""
    # Or a GPU would round float32 products. A context would not reach the runner's threads.
    jax.config.update("jax_default_matmul_precision", "highest" if precision == "float32" else None)
    source, target = made_up(100, (16, 16, 1))
    settings: Any = _TRAINING | {"precision": precision, "neighbors": setup.neighbors}
    with tempfile.TemporaryDirectory(dir=setup.scratch) as out:
        run = jaxts.fit(source, target[0], out=out, progress=False, **settings)
        evaluations = Folder(run.folder).records()[BASELINE].evaluations
    assert run.model is not None
    losses = [v for e in evaluations for k, v in sorted(e.values.items()) if k.startswith("loss_")]
    return {"losses": np.array(losses), "trained logits": run.model.predict(target[0]).logits}


def _features(setup: Setup, precision: Any) -> np.ndarray:
    """DINOv2-small's features with random weights, scaled to length 1."""
    network = Network(Architecture(backbone="dinov2-small", precision=precision), 3, 2)
    rng, side = np.random.default_rng(0), 28 if setup.rehearses else 224

    def draw(path: tuple[Any, ...], leaf: Any) -> np.ndarray:
        name, noise = path[-1].key, rng.standard_normal(leaf.shape, np.float32)
        if name.endswith("kernel"):
            return noise * (leaf.shape[-1] / leaf.size) ** 0.5
        return 0.1 * noise + np.float32(name.startswith(("scale", "gain")))

    backbone = Pretrained(jax.tree.map_with_path(draw, network.backbone.shapes))
    images = rng.random((4, side, side, 3), np.float32) * rng.random((4, 1, 1, 3), np.float32)
    features = np.asarray(Extractor(network, backbone).of_rows(images)[:], np.float64)
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def _score(neighbors: Any) -> np.ndarray:
    return np.array(jaxts.score(*score.candidate(5_000), neighbors=neighbors))
