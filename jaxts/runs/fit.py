"""Training from start to finish, in a run folder that survives a kill."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

from flax import nnx

from jaxts.data.reading import Data
from jaxts.errors import DivergedError
from jaxts.runs import driver, hosts
from jaxts.runs.config import Config
from jaxts.runs.defaults import configure
from jaxts.runs.folder import RunFolder
from jaxts.runs.inputs import read_inputs
from jaxts.runs.manifest import Manifest
from jaxts.runs.oracle import Oracle
from jaxts.runs.progress import announce
from jaxts.runs.report.page import write_report
from jaxts.runs.setup import prepare, with_backbone
from jaxts.runs.tensorboard_log import require_tensorboard, tensorboard_log
from jaxts.runs.views import Viewer
from jaxts.training.devices import require_divisible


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
    label_column: str | None = None,
    id_column: str | None = None,
    task: str | None = None,
    method: str = "rca",
    preset: str | None = None,
    encoder: nnx.Module | None = None,
    backbone_weights: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    tensorboard: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Result:
    """Train on a labelled source and an unlabelled target, and choose a checkpoint by its score.

    The same call resumes a run that was cut short, and returns the result of a finished one.

    Args:
        source: labelled images or feature rows: a file, a folder, `tfds:NAME[:SPLIT]`, a
            DataFrame or an `(x, y)` pair.
        target: the same, or `x` alone. Its labels only give `oracle_accuracy`. With no source
            and no target, MNIST is adapted to the UCI digits.
        target_test: labelled target data on which to measure `oracle_accuracy`.
        label_column: the column of a table that holds the labels.
        id_column: a column that names the rows, and is no feature.
        task: one of the RCA paper's tasks, which sets the data and the preset.
        method: a name from `jaxts train --help`.
        preset: the name of a set of published settings.
        encoder: your own Flax module, from a batch to [N, ..., D], to use as the backbone.
        backbone_weights: a folder with timm's `model.safetensors`, in place of the hub.
        out: the run folder; by default one under `runs/` that is named for the configuration.
        tensorboard: whether to log the metrics to `tensorboard/` in that folder.
        progress: whether to show progress on standard error.
        **settings: any flag of `jaxts train METHOD`, such as `steps=2000` or `vat_radius=1.0`.

    Raises:
        InputError: before the run folder is made, if an input cannot be used.
        DivergedError: if training stops being finite. Earlier checkpoints are kept.
    """
    Config.resolve(method, preset, settings)  # a bad setting should not wait for the data
    if tensorboard:
        require_tensorboard()
    progress = progress and hosts.is_first()
    inputs = read_inputs(
        source, target, target_test, task=task, label_column=label_column, id_column=id_column
    )
    preset, datasets = preset or task, (inputs.source, inputs.target)
    config = configure(method, preset, settings, *datasets, own_encoder=encoder is not None)
    require_divisible(config.plan.batch_size)
    manifest = Manifest.describe(config, preset, inputs)
    manifest, backbone = with_backbone(manifest, encoder, backbone_weights)
    folder = RunFolder(Path("runs", manifest.folder_name()) if out is None else Path(out))
    hosts.require_same_run(manifest.sha256())
    hosts.from_first(lambda: folder.require_free_for(manifest))
    announce("\n".join(inputs.describe()), enabled=progress)
    setup = prepare(manifest, backbone, inputs, progress=progress)

    with contextlib.ExitStack() as held:
        hosts.from_first(lambda: held.enter_context(folder.claim(manifest)))
        hosts.from_first(lambda: folder.write_preprocessing(setup.preprocessing))
        log = None
        if tensorboard and hosts.is_first():
            log = held.enter_context(tensorboard_log(folder.tensorboard, folder.evaluations()))
        if hosts.from_first(folder.summary) is None:
            try:
                driver.train(folder, setup, Viewer(setup, inputs.target), log, progress)
            except DivergedError as error:
                if hosts.is_first():
                    write_report(folder.path, failure=str(error))
                raise
        summary = hosts.from_first(lambda: _summarize(folder, manifest, setup.oracle))
    return Result(
        folder.path,
        summary["selected_step"],
        summary["last_step"],
        summary["transfer_score"],
        summary.get("oracle_accuracy"),
    )


def _summarize(folder: RunFolder, manifest: Manifest, oracle: Oracle | None) -> dict[str, Any]:
    """The summary and report of a finished run, written if missing or if the labels are new."""
    summary = folder.summary()
    if summary is not None and (oracle is None or summary.get("oracle_sha256") == oracle.sha256):
        if not folder.report.exists():
            write_report(folder.path)
        return summary
    best, last = folder.chosen(manifest.config), folder.evaluations()[-1]
    summary = {
        "selected_step": best["step"],
        "transfer_score": best["transfer_score"],
        "last_step": last["step"],
        "seconds": last["seconds"],
    }
    if oracle:
        state = folder.checkpoints.restore(best["step"], manifest.abstract_state())
        accuracy = oracle.accuracy(manifest.model, state.variables, whole=True)
        summary |= {"oracle_accuracy": accuracy, "oracle_sha256": oracle.sha256}
    folder.report.unlink(missing_ok=True)  # or a kill would leave an outdated one for good
    folder.write_summary(summary)
    write_report(folder.path)
    return summary
