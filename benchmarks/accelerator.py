"""Everything for one GPU: agreement with the CPU, the step and score tables, and digit accuracy.

It needs no network and no TensorFlow Datasets.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

import jaxts
from benchmarks import accuracy, reporting, score, step
from benchmarks.race import fresh_process
from jaxts.config.resolving import resolve
from jaxts.methods.forward import Batch
from jaxts.models.network import Network, Params
from jaxts.runner.compilation import compiled
from jaxts.training.step import loss_terms


def agreement() -> list[dict[str, Any]]:
    """Relative differences from float32 on the CPU, for the same weights, batch and keys."""
    with fresh_process() as worker:
        worker.submit(_use_only_the_cpu).result()
        reference = worker.submit(_results, "float32").result()
    return [
        {
            "precision": precision,
            **{
                name: float(
                    np.linalg.norm(values - reference[name]) / np.linalg.norm(reference[name])
                )
                for name, values in _results(precision).items()
            },
        }
        for precision in ("float32", "bfloat16")
    ]


def _use_only_the_cpu() -> None:
    jax.config.update("jax_platforms", "cpu")


def _results(precision: str) -> dict[str, np.ndarray]:
    config = resolve("rca", None, {"precision": precision, "dropout": 0.1})
    model, method = Network(config.architecture, 1, 10), config.method
    source, target = jax.device_put(np.random.default_rng(0).random((2, 32, 16, 16, 1), "f"))
    batch, key = Batch(source, jax.numpy.arange(32) % 10, target), jax.random.key(0)

    def objective(params: Params) -> tuple[jax.Array, jax.Array]:
        terms = ravel_pytree(loss_terms(model, method, params, batch, key)[0])[0]
        return terms.sum(), terms

    def run() -> dict[str, jax.Array]:
        gradients, terms = jax.grad(objective, has_aux=True)(model.init(key)[0])
        return {"losses": terms, "gradients": ravel_pytree(gradients)[0]}

    with jax.default_matmul_precision("highest"):  # or a GPU would round float32 products
        results = jax.device_get(compiled(run)())
    arrays = score.candidate(5_000)
    return results | {
        "score_faiss": np.array(jaxts.score(*arrays, neighbors="faiss")),
        "score_xla": np.array(jaxts.score(*arrays, neighbors="xla")),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Any other flag goes to `jaxts train`.", allow_abbrev=False
    )
    parser.add_argument("--data", type=Path, help="as for benchmarks.accuracy")
    parser.add_argument("--networks", nargs="+", choices=step.CASES, default=["small"])
    parser.add_argument("--peers", nargs="*", choices=step.PEERS, default=list(step.PEERS))
    parser.add_argument("--rows", type=int, default=score.VISDA_ROWS, help="of the score table")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options, flags = parser.parse_known_args(arguments)
    step.require_torch(parser)
    tasks = accuracy.require_data(parser, options.data, options.data and accuracy.DIGIT_TASKS)
    if jax.default_backend() == "cpu":
        print("No accelerator was found: these are CPU figures.", file=sys.stderr)

    start = time.perf_counter()
    results: dict[str, Any] = {
        "agreement": agreement(),
        "step": [step.measure(name, options.peers, options.rounds) for name in options.networks],
        "score": [score.measure(options.rows, options.rounds, with_peer=True)],
        "accuracy": accuracy.measure(tasks, options.data, [0], flags),
        "seconds": time.perf_counter() - start,
    }
    if options.json:
        reporting.print_json(results)
        return
    print("Relative difference from float32 on the CPU")
    reporting.print_records(results["agreement"])
    step.print_results(results["step"])
    score.print_results(results["score"])
    accuracy.print_results(results["accuracy"])
    print(f"Took {results['seconds']:.0f} s")
    reporting.print_environment()


if __name__ == "__main__":
    main()
