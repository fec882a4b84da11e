"""From data as it was read to the network's input: framing, a frozen backbone, then scaling."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np

from jaxts.data import cache
from jaxts.data.arrays import Index, LazyRows, Rows, chunks, converted, size_in_bytes, subset
from jaxts.data.dataset import Dataset
from jaxts.data.image_files import ImageFiles
from jaxts.data.images import Framing
from jaxts.data.pixels import PixelRange
from jaxts.data.scaling import Scaling
from jaxts.errors import InputError
from jaxts.models.model import Domain
from jaxts.models.parts import Variables
from jaxts.runs.manifest import Manifest
from jaxts.runs.progress import counted
from jaxts.training.evaluation import extract_on_host

_BYTES_IN_MEMORY = 2**27  # of float32 rows; more are kept in the cache
_IMAGES_AT_ONCE = 24


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    manifest: Manifest
    backbone: Variables | None  # a frozen one
    scalings: dict[Domain, Scaling]  # none if the network takes images

    @classmethod
    def learn(
        cls,
        manifest: Manifest,
        backbone: Variables | None,
        source: Dataset,
        target: Dataset,
        *,
        progress: bool,
    ) -> Self:
        unscaled = cls(manifest, backbone, {})
        if not scales(manifest):
            return unscaled
        of_source = Scaling.of(unscaled.stored(source, "source", progress=progress))
        if not of_source.gain.any():
            raise InputError(f"{source.name}: all rows are the same")
        rows = unscaled.stored(target, "target", progress=progress)
        of_target = Scaling.of(rows, of_source)
        if not any(of_target.apply(chunk).any() for chunk in chunks(rows)):
            raise InputError(f"{target.name}: all rows are the same")
        return cls(manifest, backbone, {"source": of_source, "target": of_target})

    def lazily(self, dataset: Dataset, domain: Domain) -> Rows:
        """For one pass: rows are worked out as they are read."""
        return self._scaled(self._unscaled(dataset, self._pixels(dataset, domain)), domain)

    def stored(self, dataset: Dataset, domain: Domain, *, progress: bool = False) -> Rows:
        """For many passes: images are decoded once, and a backbone sees each of them once."""
        pixels = self._pixels(dataset, domain)
        rows = self._unscaled(dataset, pixels)
        extracted, manifest = self.backbone is not None, self.manifest
        if dataset.is_table and not extracted:
            return self._scaled(rows, domain)

        def make() -> Iterator[np.ndarray]:
            title = f"{'Extracting features from' if extracted else 'Resizing'} {dataset.name}"
            slow = extracted or isinstance(dataset.x, ImageFiles)
            parts = chunks(rows, _IMAGES_AT_ONCE if extracted and pixels else None)
            for part in counted(parts, len(rows), title, enabled=progress and slow):
                yield part if extracted else part.astype(np.float16)

        if not extracted and size_in_bytes(rows) <= _BYTES_IN_MEMORY:
            return np.concatenate(list(make()))
        key: list[object] = [dataset.sha256, pixels, pixels and self._framing]
        if extracted:
            key += [manifest.backbone, manifest.config.architecture.uses_bfloat16()]
        return self._scaled(cache.rows(key, len(rows), make), domain)

    def trace(self, inputs: jax.Array, domain: Domain) -> jax.Array:
        """The same steps in JAX, for rows in the units that `domain` had in training."""
        if pixels := self._training_pixels(domain):
            inputs = self._framing.apply(inputs, pixels)
        if self.backbone is not None:
            inputs = self.manifest.model.backbone.infer(*self.backbone, inputs)
        scaling = self.scaling(domain)
        return scaling.apply(inputs) if scaling else inputs

    def scaling(self, domain: Domain) -> Scaling | None:
        # The target's own scaling would already adapt to it.
        return self.scalings.get(domain if self.manifest.config.method.sees_target else "source")

    def tensors(self) -> dict[str, Any]:
        """All arrays that preprocessing needs, as a tree."""
        return {"backbone": self.backbone, "scalings": self.scalings}

    @staticmethod
    def abstract_tensors(manifest: Manifest) -> dict[str, Any]:
        """A tree like that of `tensors`, to load into."""
        frozen = manifest.config.architecture.frozen
        backbone = (
            jax.eval_shape(manifest.model.backbone.init, jax.random.key(0)) if frozen else None
        )
        scaling = Scaling(
            *np.zeros((3, manifest.model.encoder_inputs if frozen else manifest.source.width))
        )
        scalings = {"source": scaling, "target": scaling} if scales(manifest) else {}
        return {"backbone": backbone, "scalings": scalings}

    @property
    def _framing(self) -> Framing:
        size, _, channels = self.manifest.input_shape
        return Framing(size, channels, self.manifest.config.architecture.pad_images)

    def _training_pixels(self, domain: Domain) -> PixelRange | None:
        pixels, of_source = self.manifest.domain(domain).pixels, self.manifest.source.pixels
        adapts = self.manifest.config.method.sees_target
        if pixels and of_source and not adapts and pixels.same_units_as(of_source):
            return of_source  # the target's own extremes would already adapt to it
        return pixels

    def _pixels(self, dataset: Dataset, domain: Domain) -> PixelRange | None:
        pixels = self.manifest.domain(domain).pixels
        if pixels is None or isinstance(dataset.x, ImageFiles):  # files are judged one by one
            return self._training_pixels(domain)
        return pixels.other_units_of(dataset.x, dataset.name) or self._training_pixels(domain)

    def _unscaled(self, dataset: Dataset, pixels: PixelRange | None) -> Rows:
        rows = self._framing.lazily(dataset.x, pixels) if pixels else dataset.table
        if (backbone := self.backbone) is None:
            return rows
        model = self.manifest.model

        def extract(index: Index) -> np.ndarray:
            return extract_on_host(model, backbone, subset(rows, index))

        return LazyRows((len(rows), model.encoder_inputs), np.dtype(np.float32), extract)

    def _scaled(self, rows: Rows, domain: Domain) -> Rows:
        scaling = self.scaling(domain)
        return converted(scaling.apply, rows, rows.shape[1:]) if scaling else rows


def scales(manifest: Manifest) -> bool:
    """Whether the network takes feature rows."""
    return manifest.is_table or manifest.config.architecture.frozen
