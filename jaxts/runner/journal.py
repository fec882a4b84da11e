"""The folder as a watcher of the loop, and the way back from it to a `History`."""

import functools
import math
import time
from collections.abc import Callable, Collection

import jax
import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.models.parts import Variables
from jaxts.runner.excerpting import candidates_of, make_excerpt
from jaxts.runner.history import History
from jaxts.runner.prepared import Prepared
from jaxts.runner.trainer import fresh_state
from jaxts.runner.viewer import Viewer
from jaxts.selection.records import BASELINE, Key, all_evaluations
from jaxts.selection.selector import Selector
from jaxts.store.folder import Folder, named
from jaxts.store.tensors import save_tensors
from jaxts.training.step import TrainState, initial_state

_SECONDS_BETWEEN_VIEWS = 120  # they serve the report of an unfinished run
UNTRAINED: Key = (BASELINE, 0)


def restore(folder: Folder, manifest: Manifest) -> History:
    records = folder.records()
    selector = Selector(manifest, records)
    kept = selector.worth_keeping(all_evaluations(records), selector.rules[:1])
    history = History(records, kept, {e.key: folder.weights(manifest, e.key) for e in kept})
    for trial, record in records.items():
        if not record.has_ended:
            variables = history.weights[trial, record.step]
            start = functools.partial(initial_state, manifest.network(trial), seed=0)
            like = {
                "optimizer": jax.eval_shape(start, manifest.recipe(trial).optimization).optimizer
            }
            optimizer = folder.tree(f"progress/{trial}", like)["optimizer"]
            history.cut_short[trial] = TrainState(np.int32(record.step), *variables, optimizer)
    return history


class Journal:
    """Keeps in the folder what resuming, every rule and the report need."""

    def __init__(self, folder: Folder, prepared: Prepared, history: History) -> None:
        self._folder, self._prepared, self._manifest = folder, prepared, prepared.manifest
        self._viewer, self._viewed = Viewer(prepared), -math.inf
        selector = Selector(self._manifest, history.records)
        self._kept = selector.worth_keeping(all_evaluations(history.records), selector.rules)

    def start(self, history: History) -> None:
        folder, preprocessing = self._folder, self._prepared.preprocessing
        if self._manifest.takes_rows and not (path := folder.file("preprocessing")).exists():
            save_tensors(path, preprocessing.tensors())
        folder.write_notes(self._prepared.inputs.notes)
        if folder.metrics.exists():
            folder.write_metrics(history.records)

    def __call__(self, history: History, trial: int, state: TrainState | None) -> None:
        folder, record = self._folder, history.records[trial]
        selector = Selector(self._manifest, history.records)
        latest = record.evaluations[-1:] if state else ()
        self._kept = selector.worth_keeping([*self._kept, *latest], selector.rules)
        keys = {evaluation.key for evaluation in self._kept}
        if state:
            if (trial, record.step) in keys:
                save_tensors(folder.file(named("checkpoints", latest[0].key)), state.variables)
            folder.add_metrics(latest[0])
        folder.write_progress(
            trial, record, state.optimizer if state and not record.has_ended else None
        )
        folder.keep_only("checkpoints", keys)

        overdue = time.monotonic() - self._viewed > _SECONDS_BETWEEN_VIEWS
        if history.kept and (record.has_ended or (overdue and not self._manifest.is_search)):
            leaders = selector.leaders(history.kept, selector.rules[0])
            self._record_views(history, {leader.key for leader in leaders})

    def finish(self, history: History, conclude: Callable[[], None]) -> None:
        """Leave each rule's choice with its view, the excerpt, and a run's last weights."""
        selector = Selector(self._manifest, history.records)
        choices, weights = selector.choices(), functools.partial(self._weights, history)
        self._record_views(history, choices)
        candidates = candidates_of(selector, [e.key for e in selector.decide().members], choices)
        make_excerpt(self._prepared, *candidates, weights).save(self._folder)
        conclude()  # until then, resuming needs the other weights
        last = () if self._manifest.is_search else [(BASELINE, history.records[BASELINE].step)]
        self._folder.keep_only("checkpoints", {*choices, *last})

    def _record_views(self, history: History, keys: Collection[Key]) -> None:
        keys = keys if self._manifest.is_search else {UNTRAINED, *keys}
        for key in keys:
            if not (path := self._folder.file(named("views", key))).exists():
                self._viewer.view(key, self._weights(history, key)).save(path)
        self._folder.keep_only("views", keys)
        self._viewed = time.monotonic()

    def _weights(self, history: History, key: Key) -> Variables:
        manifest = self._manifest
        if key == UNTRAINED:
            start = manifest.network(BASELINE), manifest.recipe(BASELINE), self._prepared.pretrained
            return fresh_state(*start).variables
        return history.weights.get(key) or self._folder.weights(manifest, key)
