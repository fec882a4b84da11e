"""Training from start to finish, in a run folder that survives a kill."""

import dataclasses
import os
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxts.errors import DivergedError
from jaxts.models.model import Model
from jaxts.runs.config import Config
from jaxts.runs.folder import RunFolder
from jaxts.runs.inputs import Data, Inputs, read_inputs
from jaxts.runs.manifest import Manifest
from jaxts.runs.oracle import Oracle
from jaxts.runs.progress import announce, show_progress
from jaxts.runs.selection import select
from jaxts.training.loop import Metrics, Trainer, TrainingData
from jaxts.training.step import abstract_state


@dataclasses.dataclass(frozen=True)
class Result:
    """A finished run. `jaxts.load(result.folder)` predicts with its chosen checkpoint."""

    folder: Path
    selected_step: int
    last_step: int
    transfer_score: float
    oracle_accuracy: float | None  # a fraction, when target labels were given


def fit(
    source: Data | None = None,
    target: Data | None = None,
    *,
    target_test: Data | None = None,
    method: str = "rca",
    preset: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Result:
    """Train on a labelled source and an unlabelled target, and choose a checkpoint by its score.

    The same call resumes a run that was cut short, and returns the result of a finished one.

    Args:
        source: an `.npz` file with images `x` and labels `y`, or an `(x, y)` pair.
        target: the same, or images alone. Its labels only give `oracle_accuracy`. With no source
            and no target, MNIST is adapted to the UCI digits.
        target_test: labelled target images on which to measure `oracle_accuracy`.
        method: "rca" or "source-only".
        preset: the name of a set of published settings.
        out: the run folder; by default one under `runs/` that is named for the configuration.
        progress: whether to show progress on standard error.
        **settings: any flag of `jaxts train METHOD`, such as `steps=2000` or `vat_radius=1.0`.

    Raises:
        InputError: before anything is compiled or written, if an input cannot be used.
        DivergedError: if training stops being finite. Earlier checkpoints are kept.
    """
    config = Config.resolve(method, preset, settings)
    inputs = read_inputs(source, target, target_test)
    manifest = Manifest.describe(config, preset, inputs.source, inputs.target)
    model = manifest.model()
    oracle = None if inputs.oracle is None else Oracle(manifest, model, inputs.oracle)
    folder = RunFolder(Path("runs", manifest.folder_name()) if out is None else Path(out))

    with folder.claim(manifest):
        summary = folder.summary()
        if summary is None:
            _train(folder, manifest, model, inputs, oracle, progress)
        if summary is None or (oracle and summary.get("oracle_sha256") != oracle.sha256):
            summary = _summarize(folder, config, model, oracle)
            folder.write_summary(summary)
    return Result(
        folder.path,
        summary["selected_step"],
        summary["last_step"],
        summary["transfer_score"],
        summary.get("oracle_accuracy"),
    )


def _train(
    folder: RunFolder,
    manifest: Manifest,
    model: Model,
    inputs: Inputs,
    oracle: Oracle | None,
    progress: bool,
) -> None:
    config, plan = manifest.config, manifest.config.plan
    evaluations = folder.evaluations()
    step, seconds = (evaluations[-1]["step"], evaluations[-1]["seconds"]) if evaluations else (0, 0)
    started = time.monotonic() - seconds
    announce(
        f"{'Resuming' if step else 'Training'} in {folder.path}: {manifest.source.name} "
        f"({manifest.source.rows:,} images, {len(manifest.classes)} classes) to "
        f"{manifest.target.name} ({manifest.target.rows:,} images) on {jax.default_backend()}",
        enabled=progress,
    )

    data = _training_data(manifest, inputs)
    trainer = Trainer(model, config.method, config.optimization, plan, data)
    if step:
        like = abstract_state(model, config.optimization)
        state = jax.device_put(folder.checkpoints.restore(step, like))
    else:
        state = trainer.initial_state()

    with show_progress(config.method.name, step, plan.steps, enabled=progress) as report:
        while True:
            selection = select(evaluations, config)
            folder.checkpoints.keep_only({step, *selection.contenders})
            if step == plan.steps or selection.settled:
                return
            count = min(plan.eval_every, plan.steps - step)
            state, metrics = trainer.advance(state, count)
            _require_finite(metrics, step, count, folder)
            step += count
            evaluation = _evaluation(step, time.monotonic() - started, metrics)
            if oracle:
                rows = _sample_rows(len(oracle), plan.score_rows)
                evaluation["oracle_accuracy"] = oracle.accuracy(state, rows)
            evaluations.append(evaluation)
            folder.write_evaluations(evaluations)
            folder.checkpoints.save(step, state)
            report(evaluation)


def _training_data(manifest: Manifest, inputs: Inputs) -> TrainingData:
    target_images = manifest.frame(inputs.target.images, "target")
    return TrainingData(
        manifest.frame(inputs.source.images, "source"),
        inputs.source.class_indices(manifest.classes),
        target_images,
        target_images[_sample_rows(len(target_images), manifest.config.plan.score_rows)],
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


def _summarize(
    folder: RunFolder, config: Config, model: Model, oracle: Oracle | None
) -> dict[str, Any]:
    evaluations = folder.evaluations()
    best = folder.chosen(config)
    summary = {
        "selected_step": best["step"],
        "transfer_score": best["transfer_score"],
        "last_step": evaluations[-1]["step"],
        "seconds": evaluations[-1]["seconds"],
    }
    if oracle:
        like = abstract_state(model, config.optimization)
        state = folder.checkpoints.restore(best["step"], like)
        summary |= {"oracle_accuracy": oracle.accuracy(state), "oracle_sha256": oracle.sha256}
    return summary
