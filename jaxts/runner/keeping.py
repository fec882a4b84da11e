"""Holding on to what the costly steps give: decoded images, and a backbone's features."""

import dataclasses
import hashlib
from collections.abc import Iterator
from typing import Literal

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.data import cache
from jaxts.data.arrays import Rows, chunks, size_in_bytes, subset
from jaxts.data.dataset import Dataset
from jaxts.data.image_files import ImageFiles
from jaxts.models.network import Domain
from jaxts.runner.console import counted
from jaxts.runner.extraction import Features, form
from jaxts.runner.preprocessing import Preprocessing

BYTES_IN_MEMORY = 2**27  # of float32 rows; more are kept in the cache


@dataclasses.dataclass
class Keeper:
    """For many passes: images are decoded once, and a backbone sees each image or text once."""

    manifest: Manifest
    cache_use: Literal["write", "read", "none"]
    progress: bool
    _kept: dict[str, Rows] = dataclasses.field(default_factory=dict)

    def rows(self, preprocessing: Preprocessing, dataset: Dataset, domain: Domain) -> Rows:
        """As `preprocessing.apply` gives them."""
        pixels, extracted = preprocessing.pixels(domain, dataset), bool(preprocessing.backbone)
        if not (pixels or extracted):
            return preprocessing.apply(dataset, domain)
        # The same files then share an entry, as a source, a target or an input to predict.
        order = dataset.x.content_order() if isinstance(dataset.x, ImageFiles) else None
        ordered = dataset if order is None else dataset.take(order)
        key: list[object] = [ordered.sha256, pixels, dataset.pixel_range]
        key += [pixels and preprocessing.framing]
        if extracted:
            key += [self.manifest.backbone, form(preprocessing.network)]
        if preprocessing.backbone and (tokenizer := preprocessing.backbone.tokenizer):
            key += [hashlib.sha256(tokenizer.content).hexdigest()]  # it decides the sentences

        def keep(rows: Rows) -> Rows:
            if repr(key) not in self._kept:
                wanted = np.arange(len(rows)) if order is None else order
                self._kept[repr(key)] = self._stored(key, rows, wanted, dataset)
            kept = self._kept[repr(key)]
            return kept if order is None else subset(kept, np.argsort(order))

        return preprocessing.apply(dataset, domain, keep)

    def _stored(self, key: list[object], rows: Rows, order: np.ndarray, dataset: Dataset) -> Rows:
        extracted = isinstance(rows, Features)

        def make(start: int) -> Iterator[np.ndarray]:
            title = f"{'Extracting features from' if extracted else 'Resizing'} {dataset.name}"
            shown = self.progress and (extracted or isinstance(dataset.x, ImageFiles))
            if isinstance(rows, Features):
                parts = rows.stream(order[start:])
            else:
                parts = (part.astype(np.float16) for part in chunks(subset(rows, order[start:])))
            return counted(parts, start, len(rows), title, enabled=shown)

        if self.cache_use == "write" and (extracted or size_in_bytes(rows) > BYTES_IN_MEMORY):
            return cache.rows(key, len(rows), make)
        found = cache.existing_rows(key, len(rows)) if self.cache_use == "read" else None
        return np.concatenate(list(make(0))) if found is None else found
