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
from jaxts.models.compilation import jit_network
from jaxts.runs.config import Config
from jaxts.runs.inputs import read_inputs
from jaxts.runs.manifest import Manifest
from jaxts.runs.setup import prepare
from jaxts.training.loop import score_state
from jaxts.training.trainer import Trainer


def launch_seconds() -> float:
    """From starting the command until it has recorded two steps and scored them."""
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


def _prepare(with_training: bool) -> Work:
    config, inputs = Config.resolve("rca", None, {}), read_inputs(None, None, None)
    manifest = Manifest.describe(config, None, inputs)
    data = prepare(manifest, None, inputs).data
    scored = jax.device_put(data.scored[:])
    trainer = Trainer(manifest.model, config.plan, config.recipe(), data)
    state = trainer.initial_state()

    def train_and_score() -> None:
        nonlocal state
        state, _ = trainer.advance(state, config.plan.eval_every)

    def only_score() -> None:
        score = jit_network(score_state, static_argnums=(0, 1))
        jax.block_until_ready(score(manifest.model, config.plan, state, scored))

    return train_and_score if with_training else only_score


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
