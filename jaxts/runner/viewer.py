"""Making the views that the report shows."""

import functools

import numpy as np

from jaxts.data.arrays import sample_rows, subset
from jaxts.models.parts import Variables
from jaxts.refining.correction import softmax
from jaxts.runner.columns import in_table_order, telling_columns
from jaxts.runner.exhibits import exhibits
from jaxts.runner.inference import infer
from jaxts.runner.prepared import Prepared
from jaxts.selection.records import Key
from jaxts.store.exhibits import Exhibit, examples_by_class
from jaxts.store.views import COLORED_CLASSES, View, largest_classes

_TARGET_ROWS = 2_000
_PLOTTED_ROWS = 300  # of each domain


def _plotted(labels: np.ndarray, colored: np.ndarray) -> np.ndarray:
    """Source rows, up to half of them from the coloured classes, which may be few among many."""
    order = np.random.RandomState(0).permutation(len(labels))
    first = np.flatnonzero(np.isin(labels[order], colored))[: _PLOTTED_ROWS // 2]
    return np.sort(np.concatenate([order[first], np.delete(order, first)])[:_PLOTTED_ROWS])


class Viewer:
    """Makes views, always of the same rows."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._target = prepared, prepared.inputs.target
        self._rows = sample_rows(len(self._target), _TARGET_ROWS)
        self._shown: dict[int, Exhibit] = {}  # so that no photo is decoded for two views

    def view(self, key: Key, variables: Variables) -> View:
        (trial, step), manifest = key, self._prepared.manifest
        network = manifest.network(trial)
        data = self._prepared.data(manifest.trials[trial].sees_target)
        source_counts = np.bincount(data.source_labels, minlength=network.classes)
        source_rows = _plotted(data.source_labels, largest_classes(source_counts, COLORED_CLASSES))
        source = infer(network, variables, subset(data.source, source_rows), "source")
        features, logits = map(
            np.asarray, infer(network, variables, subset(data.target, self._rows))
        )
        predicted = logits.argmax(axis=1)
        counts = np.bincount(predicted, minlength=network.classes)
        plotted = sample_rows(len(predicted), _PLOTTED_ROWS)
        examples = examples_by_class(softmax(logits), self._show) if step else []
        return View(
            np.asarray(source.features),
            data.source_labels[source_rows],
            features[plotted],
            predicted[plotted],
            source_counts,
            counts,
            {"step": step, "examples": examples, **self._columns},
        )

    @functools.cached_property
    def _columns(self) -> dict[str, list[str]]:
        """The columns of the examples' cells, as an excerpt names them."""
        schema = self._prepared.manifest.schema
        telling = telling_columns(schema, self._prepared.inputs.source)
        return {"columns": in_table_order(schema, telling), "telling": telling}

    def _show(self, places: np.ndarray) -> list[Exhibit]:
        if new := [place for place in places.tolist() if place not in self._shown]:
            schema, columns = self._prepared.manifest.schema, self._columns["columns"]
            made = exhibits(schema, "target", self._target, self._rows[new], columns=columns)
            self._shown.update(zip(new, made, strict=True))
        return [self._shown[place] for place in places.tolist()]
