"""Time an RCA step inside jaxts's scanned loop beside the same work in PyTorch."""

import argparse
import dataclasses
import functools
import importlib.util
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks import reporting
from benchmarks.race import Contender, Work, race
from benchmarks.training import scan_of
from jaxts.config.resolving import resolve
from jaxts.runtime import platform
from jaxts.training.recipe import Recipe

_ROWS = 1_000
PEERS = {
    "eager": "PyTorch, 4 passes, eager",
    "compiled": "PyTorch, 4 passes, torch.compile (on a GPU, one CUDA graph)",
    "released": "PyTorch, released schedule",
}


@dataclasses.dataclass(frozen=True)
class Case:
    preset: str | None
    channels: int
    steps: int  # in one timed call on CPU

    def config(self, **settings: Any) -> Recipe:
        return resolve("rca", self.preset, settings)

    def contender(self, form: str, on: platform.Platform, **settings: Any) -> Contender:
        """`form` is "jaxts" or one of `PEERS`. This starts neither JAX nor PyTorch."""
        config = self.config(precision=_precision(on), **settings)
        steps = self.steps if on == platform.CPU else 25 * self.steps
        sizes = self.channels, _ROWS, steps
        if form == "jaxts":
            return Contender(functools.partial(scan_of, config, *sizes), steps)
        peer = functools.partial(_prepare_peer, form, config.settings(), *sizes, on.name)
        return Contender(peer, steps)


CASES = {
    "quick": Case(None, channels=1, steps=20),
    "small": Case("svhn-mnist", channels=3, steps=2),
    "large": Case("syndigits-svhn", channels=3, steps=2),
}


def measure(network: str, peers: Sequence[str], rounds: int, **settings: Any) -> dict[str, Any]:
    from benchmarks.baselines import torch_steps

    case, on = CASES[network], platform.current()
    config, precision = case.config(**settings), _precision(on)
    side = 2048 if on == platform.CPU else 16_384
    contenders = {
        "jaxts": case.contender("jaxts", on, **settings),
        **{PEERS[peer]: case.contender(peer, on, **settings) for peer in peers},
        "product": Contender(functools.partial(_prepare_product, side, precision)),
    }
    timings = race(contenders, rounds)
    return {
        "network": network,
        "batch_size": config.plan.batch_size,
        "precision": precision,
        "flops": torch_steps.four_pass_flops(config.settings(), case.channels),
        "product_flops_per_second": 2 * side**3 / timings.pop("product").median,
        "timings": timings,
        "speedups": {name: t.median / timings["jaxts"].median for name, t in timings.items()},
    }


def print_results(results: Sequence[dict[str, Any]]) -> None:
    for result in results:
        rate = result["product_flops_per_second"]
        print(
            f"{result['network']} network, batch {result['batch_size']}, {result['precision']}: "
            f"{result['flops'] / 1e9:,.1f} GFLOP a step; matrix product {rate / 1e9:,.0f} GFLOP/s"
        )
        reporting.print_table(
            ["Step", *reporting.TIMING_COLUMNS, "Useful FLOP rate ÷ product's", "Time ÷ jaxts's"],
            (
                [
                    name,
                    *reporting.timing_cells(timing),
                    f"{result['flops'] / timing.median / rate:.0%}",
                    f"{result['speedups'][name]:.2f}",
                ]
                for name, timing in result["timings"].items()
            ),
        )


def _precision(on: platform.Platform) -> str:
    return "bfloat16" if on.bfloat16 else "float32"


def _prepare_peer(*arguments: Any) -> Work:
    from benchmarks.baselines import torch_steps

    return torch_steps.prepare(*arguments)


def _prepare_product(side: int, precision: str) -> Work:
    matrix = jax.random.normal(jax.random.key(0), (side, side), jnp.dtype(precision))
    return lambda: (matrix @ matrix).block_until_ready()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=CASES, default=["small"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=3, help="timed calls of each contender")
    parser.add_argument("--batch-size", type=int, help="in place of each preset's own")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    if importlib.util.find_spec("torch") is None:
        parser.error('this needs PyTorch: run pip install ".[torch]" in the clone')
    settings = {"batch_size": options.batch_size} if options.batch_size else {}
    results = [measure(n, options.peers, options.rounds, **settings) for n in options.networks]
    if options.json:
        reporting.print_json({"step": results})
    else:
        print_results(results)
        reporting.print_environment()


if __name__ == "__main__":
    main()
