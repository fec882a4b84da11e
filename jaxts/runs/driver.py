"""The host's side of the loop: resume, then advance, record and save until the run is over."""

import time
from typing import Any

import jax
import numpy as np

from jaxts.errors import DivergedError
from jaxts.runs import hosts
from jaxts.runs.folder import RunFolder
from jaxts.runs.inputs import Inputs
from jaxts.runs.manifest import Manifest
from jaxts.runs.oracle import Oracle
from jaxts.runs.progress import announce, show_progress
from jaxts.runs.selection import select
from jaxts.training.loop import Metrics, Trainer, TrainingData
from jaxts.training.step import TrainState


def train(
    folder: RunFolder, manifest: Manifest, inputs: Inputs, oracle: Oracle | None, progress: bool
) -> None:
    config, plan = manifest.config, manifest.config.plan
    evaluations = hosts.from_first(folder.evaluations)
    step, seconds = (evaluations[-1]["step"], evaluations[-1]["seconds"]) if evaluations else (0, 0)
    started = time.monotonic() - seconds
    announce(
        f"{'Resuming' if step else 'Training'} in {folder.path}: {manifest.source.name} "
        f"({manifest.source.rows:,} images, {len(manifest.classes)} classes) to "
        f"{manifest.target.name} ({manifest.target.rows:,} images) "
        f"on {jax.device_count()} × {jax.default_backend()}",
        enabled=progress,
    )

    data = training_data(manifest, inputs)
    trainer = Trainer(manifest.model, config.method, config.optimization, plan, data)
    state = trainer.place(_restore(folder, manifest, step)) if step else trainer.initial_state()

    with show_progress(config.method.name, step, plan.steps, enabled=progress) as report:
        while True:
            selection = select(evaluations, config)
            if hosts.is_first():
                folder.checkpoints.keep_only({step, *selection.contenders})
            if step == plan.steps or selection.settled:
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
                    rows = _sample_rows(len(oracle), plan.score_rows)
                    evaluation["oracle_accuracy"] = oracle.accuracy(on_host, rows)
                folder.write_evaluations(evaluations)
                folder.checkpoints.save(step, on_host)
            report(evaluation)


def _restore(folder: RunFolder, manifest: Manifest, step: int) -> TrainState:
    like = manifest.abstract_state()
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), like)

    def read() -> None:
        nonlocal state
        state = folder.checkpoints.restore(step, like)

    hosts.from_first(read)
    return hosts.broadcast(state)


def training_data(manifest: Manifest, inputs: Inputs) -> TrainingData:
    target = manifest.frame(inputs.target.images, "target")
    return TrainingData(
        manifest.frame(inputs.source.images, "source"),
        inputs.source.class_indices(manifest.classes),
        target,
        target[_sample_rows(len(target), manifest.config.plan.score_rows)],
    )


def _sample_rows(total: int, most: int) -> np.ndarray:
    """Drawn at random, since files are often sorted by class, but the same in every run."""
    return np.sort(np.random.RandomState(0).permutation(total)[:most])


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
