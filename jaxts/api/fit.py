"""Training one method."""

import functools
import os
from typing import Any

from flax import nnx

from jaxts.api.job import train_in_folder
from jaxts.api.results import Result
from jaxts.config.request import Request
from jaxts.config.resolving import MethodLike
from jaxts.data.forms import Data
from jaxts.data.inputs import read_inputs
from jaxts.data.options import ReadOptions
from jaxts.runner.tensorboard_log import require_tensorboard


def fit(
    source: Data | None = None,
    target: Data | None = None,
    *,
    target_test: Data | None = None,
    label_column: str | int | None = None,
    id_column: str | int | None = None,
    task: str | None = None,
    method: MethodLike = "rca",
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
        source: labelled images, rows or texts: a file, a folder, `tfds:NAME[:SPLIT]`, a
            DataFrame or an `(x, y)` pair, where `x` may be a Series of texts; or a list of those.
        target: the same, or `x` alone. Its labels only give `oracle_accuracy`. With no source
            and no target, MNIST is adapted to the UCI digits.
        target_test: labelled target data on which to measure `oracle_accuracy`.
        label_column: the column of a table that holds the labels, by name or by number.
        id_column: a column that names the rows, and is no feature.
        task: one of the RCA paper's tasks, which sets the data and the preset.
        method: a name from `jaxts train --help`, or your own `jaxts.Method`.
        preset: the name of a set of published settings.
        encoder: your own Flax module, from a batch to [N, ..., D], to use as the backbone.
        backbone_weights: a folder with the backbone's files, in place of the hub.
        out: the run folder; by default one under `runs/` that is named for the configuration.
            If it holds this run already, its stored settings take the place of the defaults.
        tensorboard: whether to log the metrics to `tensorboard/` in that folder.
        progress: whether to show progress on standard error.
        **settings: any flag of `jaxts train METHOD`, such as `steps=2000`,
            `vat_radius=1.0` or `ignore_column=["notes"]`.

    Raises:
        InputError: before the run folder is made, if an input cannot be used.
        DivergedError: if training stops being finite. Earlier checkpoints are kept.

    >>> import tempfile
    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> labels = rows[:, 0] > 0
    >>> with tempfile.TemporaryDirectory() as out:
    ...     result = fit((rows, labels), rows + 5, steps=50, out=out, progress=False)
    >>> result.model.predict([[3.0, 5.0], [7.0, 5.0]]).labels.tolist()
    [0, 1]
    """
    columns = {"label_column": label_column, "id_column": id_column}
    options, settings = ReadOptions.split(settings | columns)
    request = Request(method, settings, preset or task, encoder, backbone_weights)
    if tensorboard:
        require_tensorboard()
    read = functools.partial(read_inputs, source, target, target_test, task=task, options=options)
    folder, (manifest, summary, model) = train_in_folder(
        request, read, out, progress=progress, tensorboard=tensorboard
    )
    return Result.of(folder, manifest.settings, summary, model)
