"""Making the views that the report shows."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from jaxts.data.arrays import sample_rows, subset
from jaxts.data.transforms.framing import Framing
from jaxts.models.parts import Variables
from jaxts.runner.inference import confidence_of, infer
from jaxts.runner.prepared import Prepared
from jaxts.selection.records import Key
from jaxts.store.views import COLORED_CLASSES, View, largest_classes

_TARGET_ROWS = 2_000
_PLOTTED_ROWS = 300  # of each domain
_MOST_CLASSES = 400  # with examples; at two thumbnails each they stay under 4 MB
_MOST_EXAMPLES = 4  # at each end of a class
_THUMBNAIL_SIDE = 64
_LONGEST_ID, _LONGEST_TEXT = 120, 300


def _plotted(labels: np.ndarray, colored: np.ndarray) -> np.ndarray:
    """Source rows, up to half of them from the coloured classes, which may be few among many."""
    order = np.random.RandomState(0).permutation(len(labels))
    first = np.flatnonzero(np.isin(labels[order], colored))[: _PLOTTED_ROWS // 2]
    return np.sort(np.concatenate([order[first], np.delete(order, first)])[:_PLOTTED_ROWS])


class Viewer:
    """Makes views, always of the same rows."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._target = prepared, prepared.inputs.target
        self._pixels = prepared.manifest.schema.target.pixels
        self._rows = sample_rows(len(self._target), _TARGET_ROWS)
        self._thumbnails: dict[int, str] = {}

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
        examples = self._examples(predicted, confidence_of(logits), counts) if step else []
        return View(
            np.asarray(source.features),
            data.source_labels[source_rows],
            features[plotted],
            predicted[plotted],
            source_counts,
            counts,
            {"step": step, "examples": examples},
        )

    def _examples(
        self, predicted: np.ndarray, confidence: np.ndarray, counts: np.ndarray
    ) -> list[dict[str, Any]]:
        def example(place: int) -> dict[str, Any]:
            row = int(self._rows[place])
            name = f"row {row}" if self._target.ids is None else str(self._target.ids[row])
            return {
                "id": name[-_LONGEST_ID:],
                "confidence": float(confidence[place]),
                "thumbnail": self._thumbnail(row),
                **self._text(row),
            }

        classes = largest_classes(counts, _MOST_CLASSES)
        each = min(_MOST_EXAMPLES, _MOST_CLASSES // len(classes))
        by_confidence, found = np.argsort(-confidence, kind="stable"), []
        for index in classes.tolist():
            places = by_confidence[predicted[by_confidence] == index].tolist()
            top = min(each, (len(places) + 1) // 2)
            most, least = places[:top], places[top:][::-1][:each]
            found.append(
                {"class": index, "most": [*map(example, most)], "least": [*map(example, least)]}
            )
        return found

    def _text(self, row: int) -> dict[str, str]:
        if (texts := self._target.texts) is None:
            return {}
        whole = " ".join(" | ".join(text[: 4 * _LONGEST_TEXT] for text in texts[row]).split())
        return {"text": whole[:_LONGEST_TEXT] + "…" * (len(whole) > _LONGEST_TEXT)}

    def _thumbnail(self, row: int) -> str | None:
        """A data URL."""
        if self._pixels is None:
            return None
        if row not in self._thumbnails:
            side = self._target.short_side
            framing = Framing(min(side, _THUMBNAIL_SIDE), 3, pad=False)
            unit = framing.apply(self._target.x, self._pixels)[np.array([row])][0]
            picture = Image.fromarray((255 * unit.clip(0, 1)).round().astype(np.uint8))
            kind, encoded = "png" if side <= 32 else "jpeg", io.BytesIO()
            picture.save(encoded, kind, quality=70)
            self._thumbnails[row] = (
                f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
            )
        return self._thumbnails[row]
