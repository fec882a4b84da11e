"""Choosing again from a folder's records."""

import os
from pathlib import Path

from jaxts.api.job import conclude
from jaxts.api.predictor import stored_model
from jaxts.api.results import Result, SearchResult
from jaxts.errors import InputError
from jaxts.selection.selector import Selector
from jaxts.selection.summary import summarize
from jaxts.store.ledger import Ledger
from jaxts.store.opening import locked_run, migrated, open_folder


def select(folder: str | os.PathLike[str], *, by: str | None = None) -> SearchResult | Result:
    """Choose again from the records, without training, and make that the folder's model.

    Args:
        folder: of a search or a run that has finished.
        by: "average" if the pool has the teacher, "combined", or a name in
            `jaxts.validators.VALIDATORS`; by default the first. A run has only "transfer_score".

    Returns:
        What `adapt` or `fit` would. Its `model` is None if that needs your own encoder.
    """
    with locked_run(path := Path(folder)):
        held = open_folder(path)
        manifest, records, before = held.manifest(), held.records(), held.summary()
        selector = Selector(manifest, records)
        if len(selector.ended) < len(manifest.trials) or not (before or manifest.is_search):
            raise InputError(f"{path}: the {manifest.kind} has not finished; repeat its command")
        if Ledger.of(held).current:
            raise InputError(f"{path}: labels have refined its model; first give refine --undo")
        summary = summarize(manifest, records, selector.decide(by))
        if before and before.get("members") == summary.get("members"):
            summary = before | summary  # the same model, so its oracle accuracy stands
        needs_code = manifest.backbone and manifest.backbone.layout
        model = None if needs_code else stored_model(held, manifest, summary)
        conclude(migrated(path), summary)
    if manifest.is_search:
        return SearchResult(path, **summary, model=model)
    return Result.of(path, manifest.settings, summary, model)
