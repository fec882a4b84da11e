"""Searching over methods and settings."""

import functools
import os
from typing import Any

from flax import nnx

from jaxts.api.job import train_in_folder
from jaxts.api.results import SearchResult
from jaxts.config.request import Request, Search
from jaxts.config.space import Space
from jaxts.data.forms import Data
from jaxts.data.inputs import read_inputs
from jaxts.data.options import ReadOptions
from jaxts.methods import RCA


def adapt(
    source: Data | None = None,
    target: Data | None = None,
    *,
    target_test: Data | None = None,
    label_column: str | int | None = None,
    id_column: str | int | None = None,
    task: str | None = None,
    trials: int | None = None,
    space: Space | None = None,
    prune: bool | None = None,
    preset: str | None = None,
    encoder: nnx.Module | None = None,
    backbone_weights: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> SearchResult:
    """Choose the method, its settings and the checkpoint without target labels.

    The same call resumes a search that was cut short, and returns the result of a finished one.

    Args:
        trials: how many to run, source-only included; by default the usual pool or all of `space`.
        space: your own trials, such as `[{"method": "rca", "vat_radius": [1, 3]}]`, or a JSON file.
            In place of a method's name, or of a whole entry, may stand your own `jaxts.Method`.
        prune: whether to stop hopeless trials early, which a new search does by default.
        **settings: those of `jaxts train rca`, which all trials start from.

    The other arguments are those of `fit`.

    >>> import tempfile
    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> with tempfile.TemporaryDirectory() as out:
    ...     options = {"space": [{"method": "adabn"}], "steps": 50, "progress": False}
    ...     result = adapt((rows, rows[:, 0] > 0), rows + 5, out=out, **options)
    >>> sorted(row["settings"]["method"] for row in result.ranking + result.rejected)
    ['adabn', 'source-only']
    """
    search = Search(trials, space, prune)
    columns = {"label_column": label_column, "id_column": id_column}
    options, settings = ReadOptions.split(settings | columns)
    request = Request(RCA, settings, preset or task, encoder, backbone_weights, search)
    read = functools.partial(read_inputs, source, target, target_test, task=task, options=options)
    folder, (_, summary, model) = train_in_folder(request, read, out, progress=progress)
    return SearchResult(folder, **summary, model=model)
