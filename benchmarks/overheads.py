"""What the default run spends outside its training steps: launching, and scoring."""

import argparse
import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import jax

from benchmarks import reporting
from benchmarks.race import Contender, Work, race
from benchmarks.training import trainer_for
from jaxts import score
from jaxts.data.inputs import read_inputs
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner.compilation import compiled
from jaxts.runner.trainer import fresh_state
from jaxts.training.inference import infer_all


def launch_seconds() -> float:
    """From starting the command until the scout has trained, and two steps are on record."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "train.rca", "--eval-every=2", f"--out={folder}"]
        start = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while not Path(folder, "metrics.jsonl").exists():
                if process.poll() is not None:
                    sys.exit(f"{' '.join(command)} failed")
                time.sleep(0.05)
            seconds = time.perf_counter() - start
            process.kill()
    return seconds


def _score(network: Network, variables: Variables, rows: jax.Array) -> object:
    return score(*infer_all(network, variables, rows), network.class_weights(variables.params))


def _prepare(with_training: bool) -> Work:
    trainer, prepared = trainer_for("rca", read_inputs(None, None))
    network, recipe = prepared.manifest.network(0), prepared.manifest.recipe(0)
    if with_training:
        return lambda: trainer.advance(recipe.plan.eval_every, scored=True)
    arrays = jax.device_put((fresh_state(network, recipe).variables, prepared.data(True).scored))
    return lambda: jax.block_until_ready(compiled(_score, network)(*arrays))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    launches = [launch_seconds() for _ in range(options.rounds)]
    contenders = {
        "steps and score": Contender(functools.partial(_prepare, with_training=True)),
        "score, with its forward pass": Contender(functools.partial(_prepare, with_training=False)),
    }
    timings = race(contenders, options.rounds)
    whole, scoring = (timing.median for timing in timings.values())
    if options.json:
        reporting.print_json(
            {"launch_seconds": launches, "timings": timings, "scoring_share": scoring / whole}
        )
        return
    reporting.print_table(
        ["Between two evaluations", *reporting.TIMING_COLUMNS],
        ([name, *reporting.timing_cells(timing)] for name, timing in timings.items()),
    )
    print(f"Share of the loop spent scoring: {scoring / whole:.1%}")
    print(f"Launch: {statistics.median(launches):.1f} s ({min(launches):.1f}–{max(launches):.1f})")
    reporting.print_environment()


if __name__ == "__main__":
    main()
