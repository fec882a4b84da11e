"""Measuring a folder's model on labelled data."""

import collections
import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.api.labelling import DataAgain, Labelling
from jaxts.api.predictor import Inputs, stored_model
from jaxts.data.dataset import Dataset, Label
from jaxts.data.forms import Data
from jaxts.errors import InputError
from jaxts.refining.measures import Measures
from jaxts.report.trust import unadapted_name
from jaxts.runner.baseline import baseline_logits
from jaxts.runner.inference import confidence_of, infer


@dataclasses.dataclass(frozen=True)
class Evaluation:
    rows: int
    classes: tuple[Label, ...]  # in the order of each model's figures
    model: Measures
    unadapted: Measures | None  # None for a run of format 1 that was not given its data again
    unadapted_name: str
    notes: list[str]  # on rows that were left out

    def to_json(self) -> dict[str, Any]:
        return _plain(vars(self))


def evaluate(
    folder: str | os.PathLike[str],
    data: Data,
    *,
    source: Data | None = None,
    target: Data | None = None,
    **options: Any,
) -> Evaluation:
    """Measure the folder's model, and the one that did not adapt. Nothing changes.

    Args:
        folder: of a run or a search that has finished.
        data: labelled rows of the target's domain, in any form that `fit` takes as a source.
            Any whose labels `refine` was given are left out.
        source, target: the data that training had, to compare with in a run of format 1.
        **options: `encoder`, as for `load`; `pixel_range`; and how to read it, as for `fit`.
    """
    pixels, again = options.pop("pixel_range", None), DataAgain.of(source, target, options)
    labelling = Labelling(Path(folder), again)
    predictor = stored_model(labelling.folder, labelling.runnable, labelling.summary)
    dataset = labelling.manifest.schema.read(data, again.options, "required")
    dataset, notes = _measurable(labelling, dataset)
    dataset = dataset if pixels is None else dataset.with_pixel_range(*pixels)
    labels, inputs = dataset.class_indices(predictor.classes), predictor.inputs(dataset, "target")

    def measures(logits: np.ndarray) -> Measures:
        return Measures.of(labels, logits.argmax(axis=1), confidence_of(logits), logits.shape[1])

    unadapted = _unadapted_logits(labelling, inputs)
    if unadapted is None:
        notes.append("to compare with not adapting, give the --source and --target of training")
    return Evaluation(
        len(dataset),
        predictor.classes,
        measures(predictor.logits(inputs)),
        None if unadapted is None else measures(unadapted),
        unadapted_name(labelling.manifest, labelling.candidates[1]),
        notes,
    )


def _measurable(labelling: Labelling, dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Without rows that the model has seen the labels of, or has no class for."""
    notes = []
    if seen := _seen_rows(labelling, dataset):
        dataset = dataset.take(np.delete(np.arange(len(dataset)), seen))
        notes.append(f"{dataset.name}: left out {len(seen):,} rows that refined the model")
    elif labelling.ledger.current and not labelling.has_rows:
        notes.append("without its excerpt, the folder cannot leave out rows that refined the model")
    if not len(dataset):
        raise InputError(f"{dataset.name}: every one of its labels was given to refine")
    dataset = dataset.within(labelling.manifest.schema.classes)
    return dataset, [*dataset.notes, *notes]


def _seen_rows(labelling: Labelling, dataset: Dataset) -> list[int]:
    """One of the same content for each that refined the model. More are equal by chance."""
    if not ((step := labelling.ledger.current) and labelling.has_rows):
        return []
    excerpt = labelling.excerpt()
    left = collections.Counter(excerpt.digests[np.isin(excerpt.rows, step.labelled_rows)].tolist())
    found = []
    for row, content in enumerate(dataset.row_digests().tolist()):
        if left[content]:
            left[content] -= 1
            found.append(row)
    return found


def _unadapted_logits(labelling: Labelling, inputs: Inputs) -> np.ndarray | None:
    if key := labelling.candidates[1]:
        manifest = labelling.runnable
        model = manifest.network(key[0]), labelling.folder.weights(manifest, key)
        return np.asarray(infer(*model, inputs(False), features=False).logits)
    if not labelling.has_rows:
        return None
    return baseline_logits(labelling.excerpt().baseline, inputs(False))


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: _plain(own) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
