"""Training from start to finish, in a run folder that survives a kill."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

from jaxts.runs import driver, hosts
from jaxts.runs.config import Config
from jaxts.runs.folder import RunFolder
from jaxts.runs.inputs import Data, read_inputs
from jaxts.runs.manifest import Manifest
from jaxts.runs.oracle import Oracle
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
    require_divisible(config.plan.batch_size)
    inputs = read_inputs(source, target, target_test)
    manifest = Manifest.describe(config, preset, inputs.source, inputs.target)
    oracle = None if inputs.oracle is None else Oracle(manifest, inputs.oracle)
    folder = RunFolder(Path("runs", manifest.folder_name()) if out is None else Path(out))
    hosts.require_same_run(manifest.sha256())

    with contextlib.ExitStack() as held:
        hosts.from_first(lambda: held.enter_context(folder.claim(manifest)))
        if hosts.from_first(folder.summary) is None:
            driver.train(folder, manifest, inputs, oracle, progress and hosts.is_first())
        summary = hosts.from_first(lambda: _summarize(folder, manifest, oracle))
    return Result(
        folder.path,
        summary["selected_step"],
        summary["last_step"],
        summary["transfer_score"],
        summary.get("oracle_accuracy"),
    )


def _summarize(folder: RunFolder, manifest: Manifest, oracle: Oracle | None) -> dict[str, Any]:
    """The summary of a finished run, written anew only if it is missing or the labels are new."""
    summary = folder.summary()
    if summary is not None and (oracle is None or summary.get("oracle_sha256") == oracle.sha256):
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
        summary |= {"oracle_accuracy": oracle.accuracy(state), "oracle_sha256": oracle.sha256}
    folder.write_summary(summary)
    return summary
