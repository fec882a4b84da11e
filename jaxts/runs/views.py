"""What a model makes of a sample of the data, recorded so that the report needs neither."""

import base64
import io
import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors
from PIL import Image

from jaxts.data.arrays import sample_rows, subset
from jaxts.data.dataset import Dataset
from jaxts.data.image_files import ImageFiles
from jaxts.data.images import Framing
from jaxts.errors import InputError
from jaxts.models.model import Model
from jaxts.models.parts import Variables
from jaxts.runs.setup import Setup
from jaxts.runs.tensor_files import save_tensors
from jaxts.training.evaluation import confidence_of, features_on_host

_TARGET_ROWS = 2_000
_PLOTTED_ROWS = 300  # of each domain
COLORED_CLASSES = 10  # more colours could not be told apart
_MOST_CLASSES = 400  # with examples; at two thumbnails each they stay under 4 MB
_MOST_EXAMPLES = 4  # at each end of a class
_THUMBNAIL_SIDE = 64
_LONGEST_ID = 120


class View(NamedTuple):
    source_features: np.ndarray
    source_labels: np.ndarray
    target_features: np.ndarray
    target_predicted: np.ndarray
    source_counts: np.ndarray  # [K] rows of each class
    target_counts: np.ndarray  # [K] predictions of each class
    details: dict[str, Any]  # "step", and the "examples" of each class

    def save(self, path: Path) -> None:
        arrays = self._asdict()
        path.parent.mkdir(exist_ok=True)
        details = json.dumps(arrays.pop("details"))
        save_tensors(path, arrays, {"details": details})

    @classmethod
    def load(cls, path: Path) -> Self | None:
        if not path.exists():
            return None
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                arrays = {name: file.get_tensor(name) for name in cls._fields[:-1]}
                return cls(**arrays, details=json.loads(file.metadata()["details"]))
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: is damaged; delete it") from error


def largest_classes(counts: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-counts, kind="stable")[:most])


def _plotted(labels: np.ndarray, colored: np.ndarray) -> np.ndarray:
    """Source rows, up to half of them from the coloured classes, which may be few among many."""
    order = np.random.RandomState(0).permutation(len(labels))
    first = np.flatnonzero(np.isin(labels[order], colored))[: _PLOTTED_ROWS // 2]
    return np.sort(np.concatenate([order[first], np.delete(order, first)])[:_PLOTTED_ROWS])


class Viewer:
    """Makes views, always of the same rows."""

    def __init__(self, setup: Setup, target: Dataset) -> None:
        self._data, self._pixels, self._target = setup.data, setup.manifest.target.pixels, target
        self._rows = sample_rows(len(target), _TARGET_ROWS)
        self._thumbnails: dict[int, str] = {}

    def view(self, model: Model, variables: Variables, step: int, *, examples: bool = True) -> View:
        source_counts = np.bincount(self._data.source_labels, minlength=model.classes)
        colored = largest_classes(source_counts, COLORED_CLASSES)
        source_rows = _plotted(self._data.source_labels, colored)
        source = features_on_host(
            model, variables, subset(self._data.source, source_rows), "source"
        )
        target = features_on_host(model, variables, subset(self._data.target, self._rows), "target")
        logits = np.asarray(target.logits)
        predicted = logits.argmax(axis=1)
        confidence = confidence_of(logits)
        counts = np.bincount(predicted, minlength=model.classes)
        plotted = sample_rows(len(predicted), _PLOTTED_ROWS)
        return View(
            np.asarray(source.features),
            self._data.source_labels[source_rows],
            np.asarray(target.features[plotted]),
            predicted[plotted],
            source_counts,
            counts,
            {
                "step": step,
                "examples": self._examples(predicted, confidence, counts) if examples else [],
            },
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

    def _thumbnail(self, row: int) -> str | None:
        """A data URL."""
        if self._pixels is None:
            return None
        if row not in self._thumbnails:
            images = self._target.x
            side = images.short_side if isinstance(images, ImageFiles) else min(images.shape[1:3])
            framing = Framing(min(side, _THUMBNAIL_SIDE), 3, pad=False)
            unit = framing.lazily(images, self._pixels)[np.array([row])][0]
            picture = Image.fromarray((255 * unit.clip(0, 1)).round().astype(np.uint8))
            kind, encoded = "png" if side <= 32 else "jpeg", io.BytesIO()
            picture.save(encoded, kind, quality=70)
            self._thumbnails[row] = (
                f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
            )
        return self._thumbnails[row]
