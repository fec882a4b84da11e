"""The share of the default run's loop that goes to scoring."""

import argparse
import functools
from collections.abc import Sequence

import jax

from benchmarks import reporting
from benchmarks.race import Contender, Work, race
from benchmarks.training import trainer_for
from jaxts.data.inputs import read_inputs
from jaxts.runner.compilation import compiled
from jaxts.runner.trainer import fresh_state
from jaxts.training.loop import score_state


def _prepare(with_training: bool) -> Work:
    trainer, prepared = trainer_for("rca", read_inputs(None, None))
    network, recipe = prepared.manifest.network(0), prepared.manifest.recipe(0)
    if with_training:
        return lambda: trainer.advance(recipe.plan.eval_every, scored=True)
    arrays = jax.device_put((fresh_state(network, recipe).variables, prepared.data(True).scored))
    return lambda: jax.block_until_ready(compiled(score_state, network, recipe.plan)(*arrays))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    contenders = {
        "steps and score": Contender(functools.partial(_prepare, with_training=True)),
        "score, with its forward pass": Contender(functools.partial(_prepare, with_training=False)),
    }
    timings = race(contenders, options.rounds)
    whole, scoring = (timing.median for timing in timings.values())
    if options.json:
        reporting.print_json({"timings": timings, "scoring_share": scoring / whole})
        return
    reporting.print_table(
        ["Between two evaluations", *reporting.TIMING_COLUMNS],
        ([name, *reporting.timing_cells(timing)] for name, timing in timings.items()),
    )
    print(f"Share of the loop spent scoring: {scoring / whole:.1%}")
    reporting.print_environment()


if __name__ == "__main__":
    main()
