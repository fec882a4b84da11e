"""A finished folder as `query`, `refine` and `evaluate` see it."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from flax import nnx

from jaxts.api.predictor import runnable
from jaxts.config.manifest import Manifest
from jaxts.data.dataset import RowId, as_id
from jaxts.data.formats import bundled
from jaxts.data.forms import Data
from jaxts.data.inputs import Inputs
from jaxts.data.options import ReadOptions
from jaxts.data.tasks import task_data
from jaxts.errors import InputError
from jaxts.refining.refiner import Refiner
from jaxts.runner.excerpting import candidates_of, make_excerpt
from jaxts.runner.prepared import Prepared
from jaxts.runner.preprocessing import Preprocessing
from jaxts.selection.records import Key
from jaxts.selection.selector import Selector
from jaxts.store.excerpt import Excerpt
from jaxts.store.identity import advice_on_ids, has_ids_of, is_numbered, moves_ids, row_ids
from jaxts.store.ledger import Ledger
from jaxts.store.opening import migrated, open_folder

_LINKED_ROWS = 4_096  # besides those with labels; each is compared with every other
_MOST_OUTSIDERS = 3  # candidates besides the delivered ones


class DataAgain(NamedTuple):
    """The training data, for a folder that keeps too little of it."""

    source: Data | None = None
    target: Data | None = None
    task: str | None = None
    encoder: nnx.Module | None = None
    options: ReadOptions = ReadOptions()

    @classmethod
    def of(cls, source: Data | None, target: Data | None, keywords: dict[str, Any]) -> Self:
        task, encoder = keywords.pop("task", None), keywords.pop("encoder", None)
        if task is None and (source is None) != (target is None):
            raise InputError(
                "give both the source and the target that training had, or neither; for another "
                "batch, run jaxts adapt with that as the target"
            )
        return cls(source, target, task, encoder, ReadOptions.of(keywords))


class Work(NamedTuple):
    refiner: Refiner
    candidates: list[Key]
    rows: np.ndarray  # [N] the numbers in the target of the refiner's rows
    in_excerpt: np.ndarray  # [N] their places there
    unadapted: np.ndarray  # [N, K] probabilities

    def places(self, rows: Iterable[int]) -> np.ndarray:
        known = {row: place for place, row in enumerate(self.rows.tolist())}
        return np.array([known[row] for row in rows], int)


class Labelling:
    """Nothing is written until `save`, for which the caller holds the lock."""

    def __init__(self, path: str | os.PathLike[str], again: DataAgain) -> None:
        self.folder, self._again = open_folder(Path(path)), again
        self.manifest = self.folder.manifest()
        if (summary := self.folder.summary()) is None:
            kind = self.manifest.kind
            raise InputError(f"{path}: the {kind} has not finished; repeat its command")
        self.summary, self.ledger = summary, Ledger.of(self.folder)
        self._excerpt, self._is_new = Excerpt.load(self.folder), False
        self.inputs = self._read_again()

    def _read_again(self) -> Inputs | None:
        """Return the data if it was given again, or is bundled and needed. Other is refused."""
        source, target, task, _, options = self._again
        schema = self.manifest.schema
        if task is not None:
            source, target, _ = task_data(task, source, target, options=options)
        elif source is None and not self._excerpt and schema.target.name == bundled.TARGET:
            source, target = bundled.mnist_sample(), bundled.uci_digits()
        if source is None or target is None:
            return None
        inputs = schema.read_again(source, target, dataclasses.replace(options, header=None))
        if self._excerpt and not has_ids_of(self._excerpt, inputs.target):
            if not is_numbered(self._excerpt) or moves_ids(self._excerpt, inputs.target):
                raise InputError(
                    f"{inputs.target.name}: has the rows that training had, but under other ids "
                    f"than the folder; {advice_on_ids(self._excerpt)}"
                )
            # Its queries have given row numbers, so those are what the answers go by.
            return inputs._replace(target=dataclasses.replace(inputs.target, ids=None))
        return inputs

    @functools.cached_property
    def runnable(self) -> Manifest:
        """The manifest, with the code of any own encoder."""
        return runnable(self.folder, self._again.encoder)

    @property
    def has_rows(self) -> bool:
        return bool(self._excerpt or self.inputs)

    @functools.cached_property
    def candidates(self) -> tuple[list[Key], Key | None]:
        """The checkpoints that the excerpt has or would have, and the one that did not adapt."""
        if self._excerpt:
            return self._excerpt.notes.candidates, self._excerpt.notes.reference
        selector = Selector(self.manifest, self.folder.records())
        delivered, kept = self.folder.delivered(self.summary), self.folder.files("checkpoints")
        fitted_on = [step.features for step in self.ledger.steps[:1]]  # of an excerpt now deleted
        return candidates_of(selector, [*fitted_on, *delivered], selector.choices() & set(kept))

    def excerpt(self, with_rows: Sequence[int] = ()) -> Excerpt:
        if self._excerpt and np.isin(with_rows, self._excerpt.rows).all():
            return self._excerpt
        if self.inputs is None:
            raise InputError(
                f"{self.folder.path}: keeps no rows of its data; give the --source and the "
                "--target that training had"
            )
        manifest = self.runnable
        stored = Preprocessing.stored_in(self.folder, manifest)
        prepared = Prepared(manifest, self.inputs, None, stored)
        weights = functools.partial(self.folder.weights, manifest)
        also = [*with_rows, *(self._excerpt.rows if self._excerpt else ())]
        self._excerpt, self._is_new = make_excerpt(prepared, *self.candidates, weights, also), True
        return self._excerpt

    def ids(self) -> dict[int, RowId]:
        """Return the ids of the rows that are known, by their numbers, with the excerpt's first."""
        excerpt = self.excerpt()
        kept = dict(zip(excerpt.rows.tolist(), map(as_id, excerpt.notes.ids), strict=True))
        return kept | dict(enumerate(row_ids(self.inputs.target) if self.inputs else ()))

    def work(self, labelled_rows: Sequence[int] = ()) -> Work:
        excerpt, delivered = self.excerpt(labelled_rows), self.folder.delivered(self.summary)
        is_labelled = np.isin(excerpt.rows, labelled_rows)
        places = np.flatnonzero(is_labelled | (np.arange(len(is_labelled)) < _LINKED_ROWS))
        keys, reference = self.candidates
        by_trial = {key[0]: key for key in delivered}
        for key in filter(None, (reference, *sorted(keys, reverse=True))):
            by_trial.setdefault(key[0], key)
        candidates = list(by_trial.values())[: len(delivered) + _MOST_OUTSIDERS]
        refiner = Refiner(
            excerpt.probabilities_of(candidates, places),
            np.arange(len(candidates)) < len(delivered),
            excerpt.blocks(places),
            self.manifest.settings["metric"],
        )
        unadapted = excerpt.unadapted[places].astype("f")
        return Work(refiner, candidates, excerpt.rows[places], places, unadapted)

    def present_model(self, work: Work) -> np.ndarray:
        """Return the [N, K] probabilities that the folder's model gives the work's rows."""
        if (step := self.ledger.current) is None:
            return work.refiner.unrefined
        correction = self.ledger.correction(step)
        return self.excerpt().refined(step.candidates, correction, work.in_excerpt)

    def save(self) -> None:
        folder = migrated(self.folder.path)
        if self._excerpt and self._is_new:
            self._excerpt.save(folder)
        self.ledger.save()
