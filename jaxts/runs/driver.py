"""The host's side of the loop: resume, then advance, record and save until the run is over."""

import math
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxts.errors import DivergedError
from jaxts.runs import hosts
from jaxts.runs.folder import RunFolder
from jaxts.runs.manifest import Manifest
from jaxts.runs.progress import announce, show_progress
from jaxts.runs.selection import Evaluation, select
from jaxts.runs.setup import Setup
from jaxts.runs.views import View, Viewer
from jaxts.training.loop import Metrics
from jaxts.training.step import TrainState
from jaxts.training.trainer import Trainer

_SECONDS_BETWEEN_VIEWS = 120  # they serve the report of an unfinished run


def train(
    folder: RunFolder,
    setup: Setup,
    viewer: Viewer,
    log: Callable[[Evaluation], None] | None,
    progress: bool,
) -> None:
    manifest, oracle = setup.manifest, setup.oracle
    config, plan = manifest.config, manifest.config.plan
    evaluations = hosts.from_first(folder.evaluations)
    step, seconds = (evaluations[-1]["step"], evaluations[-1]["seconds"]) if evaluations else (0, 0)
    started = time.monotonic() - seconds
    trainer = Trainer(manifest.model, plan, config.recipe(), setup.data)
    announce(
        f"{'Resuming' if step else 'Training'} {config.architecture.describe()} in {folder.path}, "
        f"on {jax.device_count()} × {jax.default_backend()}"
        + (", streaming" if trainer.stream else ""),
        enabled=progress,
    )
    state = trainer.initial_state(setup.pretrained)
    untrained = jax.tree.map(np.array, state.variables)
    if step:
        state = trainer.place(_restore(folder, manifest, step))

    viewed = -math.inf

    def record_views() -> None:
        nonlocal viewed
        if not (path := folder.view("start")).exists():
            viewer.view(manifest.model, untrained, 0, examples=False).save(path)
        path, chosen = folder.view("chosen"), folder.chosen(config)["step"]
        if (view := View.load(path)) is None or view.details["step"] != chosen:
            variables = folder.checkpoints.restore(chosen, manifest.abstract_state()).variables
            viewer.view(manifest.model, variables, chosen).save(path)
        viewed = time.monotonic()

    with show_progress(config.method.name, step, plan.steps, enabled=progress) as report:
        while True:
            selection = select(evaluations, config)
            over = step == plan.steps or selection.settled
            if hosts.is_first():
                folder.checkpoints.keep_only({step, *selection.contenders})
                if step and (over or time.monotonic() - viewed > _SECONDS_BETWEEN_VIEWS):
                    record_views()
            if over:
                return
            count = min(plan.eval_every, plan.steps - step)
            state, metrics = trainer.advance(state, count)
            _require_finite(metrics, step, count, folder)
            step += count
            evaluation = _evaluation(step, time.monotonic() - started, metrics)
            evaluations.append(evaluation)
            if hosts.is_first():
                on_host = jax.device_get(state)
                if oracle:
                    evaluation["oracle_accuracy"] = oracle.accuracy(
                        manifest.model, on_host.variables
                    )
                folder.write_evaluations(evaluations)
                folder.checkpoints.save(step, on_host)
            if log:
                log(evaluation)
            report(evaluation)


def _restore(folder: RunFolder, manifest: Manifest, step: int) -> TrainState:
    like = manifest.abstract_state()
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), like)

    def read() -> None:
        nonlocal state
        state = folder.checkpoints.restore(step, like)

    hosts.from_first(read)
    return hosts.broadcast(state)


def _require_finite(metrics: Metrics, step: int, count: int, folder: RunFolder) -> None:
    if metrics.state_is_finite and np.isfinite([*metrics.losses.values(), *metrics.score]).all():
        return
    kept = f"step {step} is kept in {folder.path}" if step else "no checkpoint had been saved"
    raise DivergedError(
        f"training diverged between steps {step} and {step + count} (a loss, weight or score is "
        f"not finite); {kept}. Try a lower learning-rate"
    )


def _evaluation(step: int, seconds: float, metrics: Metrics) -> dict[str, Any]:
    return {
        "step": step,
        "seconds": round(seconds, 3),
        **{f"loss_{name}": float(value) for name, value in metrics.losses.items()},
        "transfer_score": float(metrics.score.value),
        "uniformity": float(metrics.score.uniformity),
        "hopkins": float(metrics.score.hopkins),
        "mutual_information": float(metrics.score.mutual_information),
    }
