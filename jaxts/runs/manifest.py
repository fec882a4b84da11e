"""What a run is: its settings and its data. Stored as `config.json`."""

import dataclasses
import functools
import hashlib
import json
from typing import Any, Self

import jax
import numpy as np

from jaxts.data.dataset import Dataset, Label, fingerprint
from jaxts.data.images import Framing
from jaxts.data.pixels import PixelRange
from jaxts.errors import InputError
from jaxts.models.model import Domain, Model
from jaxts.runs.config import Config
from jaxts.training.step import TrainState, initial_state

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class DomainRecord:
    name: str
    rows: int
    sha256: str  # of the images and, for the source alone, the labels
    pixels: PixelRange


@dataclasses.dataclass(frozen=True)
class Manifest:
    config: Config
    preset: str | None
    classes: tuple[Label, ...]
    channels: int
    source: DomainRecord
    target: DomainRecord

    @classmethod
    def describe(cls, config: Config, preset: str | None, source: Dataset, target: Dataset) -> Self:
        classes = source.classes()
        source_record = _record(source, source.require_labels())
        target_record = _record(target)
        channels = max(source.images.shape[-1], target.images.shape[-1])
        return cls(config, preset, classes, channels, source_record, target_record)

    @functools.cached_property
    def model(self) -> Model:
        return Model(self.config.architecture, self.channels, len(self.classes))

    def abstract_state(self) -> TrainState:
        """The shapes and types that this run's checkpoints hold."""
        return jax.eval_shape(lambda: initial_state(self.model, self.config.optimization, 0))

    def frame(self, images: np.ndarray, domain: Domain, name: str | None = None) -> np.ndarray:
        """`images` as the network's input. Give a `name` for any that were not trained on."""
        pixels = (self.source if domain == "source" else self.target).pixels
        if name is not None and (other := pixels.other_units_of(images, name)):
            pixels = other
        elif not self.config.method.sees_target and pixels.same_units_as(self.source.pixels):
            pixels = self.source.pixels  # the target's own extremes would already adapt to it
        architecture = self.config.architecture
        framing = Framing(architecture.image_size, self.channels, architecture.pad_images)
        return framing.apply(images, pixels)

    def identity(self) -> dict[str, Any]:
        """All that decides the result. File names and target labels do not."""
        return {
            "method": self.config.method.name,
            **self.config.settings(),
            "source": self.source.sha256,
            "target": self.target.sha256,
        }

    def sha256(self) -> str:
        return hashlib.sha256(json.dumps(self.identity(), sort_keys=True).encode()).hexdigest()

    def folder_name(self) -> str:
        kind = self.preset or self.config.architecture.network
        return f"{self.config.method.name}-{kind}-{self.sha256()[:8]}"

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "method": self.config.method.name,
            "preset": self.preset,
            "settings": self.config.settings(),
            "classes": self.classes,
            "channels": self.channels,
            "source": dataclasses.asdict(self.source),
            "target": dataclasses.asdict(self.target),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        if stored["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"its format version is {stored['format_version']}, and this jaxts reads "
                f"{FORMAT_VERSION}; upgrade jaxts"
            )
        source, target = (
            DomainRecord(**stored[domain] | {"pixels": PixelRange(**stored[domain]["pixels"])})
            for domain in ("source", "target")
        )
        config = Config.resolve(stored["method"], None, stored["settings"])
        classes = tuple(stored["classes"])
        return cls(config, stored["preset"], classes, stored["channels"], source, target)


def _record(dataset: Dataset, *labels: np.ndarray) -> DomainRecord:
    if len(dataset.images) < 2:
        raise InputError(f"{dataset.name}: training needs at least 2 images, and x holds 1")
    pixels = PixelRange.for_training(dataset.images, dataset.name)
    digest = fingerprint(dataset.images, *labels)
    return DomainRecord(dataset.name, len(dataset.images), digest, pixels)
