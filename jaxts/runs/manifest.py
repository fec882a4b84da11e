"""What a run is: its settings and its data. Stored as `config.json`."""

import dataclasses
import functools
import hashlib
import json
from typing import Any, Self

import jax

from jaxts.data.arrays import fingerprint
from jaxts.data.dataset import Dataset, Label
from jaxts.data.pixels import PixelRange
from jaxts.errors import InputError
from jaxts.models.model import Domain, Model
from jaxts.models.parts import OwnEncoder
from jaxts.runs.config import Config
from jaxts.runs.inputs import Inputs
from jaxts.training.step import TrainState, initial_state

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class DomainRecord:
    name: str
    rows: int
    width: int  # colour channels, or features
    sha256: str  # of the rows and, for the source alone, the labels and the header
    pixels: PixelRange | None  # None for feature rows


@dataclasses.dataclass(frozen=True)
class BackboneRecord:
    sha256: str  # of the weights that training starts from and, for an own encoder, its program
    layout: str | None = None  # of an own encoder


@dataclasses.dataclass(frozen=True)
class Manifest:
    config: Config
    preset: str | None
    classes: tuple[Label, ...]
    columns: tuple[str, ...] | None
    label_column: str | None
    id_column: str | None
    source: DomainRecord
    target: DomainRecord
    open_width: bool  # the source was sparse, so new rows may have further features
    backbone: BackboneRecord | None = None
    own_encoder: OwnEncoder | None = None  # code, so it is not stored

    @classmethod
    def describe(cls, config: Config, preset: str | None, inputs: Inputs) -> Self:
        source = inputs.source
        return cls(
            config,
            preset,
            source.classes(),
            source.columns,
            inputs.label_column,
            inputs.id_column,
            _record(source, [fingerprint(source.require_labels()), source.columns]),
            _record(inputs.target),
            source.open_width,
        )

    @property
    def is_table(self) -> bool:
        return self.source.pixels is None

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of a feature row or a framed image."""
        if self.is_table:
            return (self.source.width,)
        size = self.config.architecture.image_size
        return (size, size, max(self.source.width, self.target.width))

    @functools.cached_property
    def model(self) -> Model:
        architecture, adversary = self.config.architecture, self.config.method.adversary
        return Model(
            architecture, self.input_shape[-1], len(self.classes), adversary, self.own_encoder
        )

    def domain(self, domain: Domain) -> DomainRecord:
        return self.source if domain == "source" else self.target

    def abstract_state(self) -> TrainState:
        """The shapes and types that this run's checkpoints hold."""
        return jax.eval_shape(lambda: initial_state(self.model, self.config.optimization, 0))

    def identity(self) -> dict[str, Any]:
        """All that decides the result. File names and target labels do not."""
        return {
            "method": self.config.method.name,
            **self.config.settings(),
            "source": self.source.sha256,
            "target": self.target.sha256,
            "pretrained": self.backbone and self.backbone.sha256,
        }

    def sha256(self) -> str:
        return digest(self.identity())

    def folder_name(self) -> str:
        architecture = self.config.architecture
        kind = self.preset or (architecture.backbone if self.backbone else architecture.network)
        return f"{self.config.method.name}-{kind}-{self.sha256()[:8]}"

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "method": self.config.method.name,
            "preset": self.preset,
            "settings": self.config.settings(),
            "classes": self.classes,
            "columns": self.columns,
            "label_column": self.label_column,
            "id_column": self.id_column,
            "source": dataclasses.asdict(self.source),
            "target": dataclasses.asdict(self.target),
            "open_width": self.open_width,
            "backbone": self.backbone and dataclasses.asdict(self.backbone),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        if stored["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"its format version is {stored['format_version']}, and this jaxts reads "
                f"{FORMAT_VERSION}; upgrade jaxts"
            )

        def record(fields: dict[str, Any]) -> DomainRecord:
            pixels = fields["pixels"] and PixelRange(**fields["pixels"])
            return dataclasses.replace(DomainRecord(**fields), pixels=pixels)

        return cls(
            Config.resolve(stored["method"], None, stored["settings"]),
            stored["preset"],
            tuple(stored["classes"]),
            stored["columns"] and tuple(stored["columns"]),
            stored["label_column"],
            stored["id_column"],
            record(stored["source"]),
            record(stored["target"]),
            stored["open_width"],
            stored["backbone"] and BackboneRecord(**stored["backbone"]),
        )


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _record(dataset: Dataset, labelling: Any = None) -> DomainRecord:
    if len(dataset) < 2:
        raise InputError(f"{dataset.name}: training needs at least 2 rows or images, not 1")
    pixels = None if dataset.is_table else PixelRange.for_training(dataset.x, dataset.name)
    sha256 = digest([dataset.sha256, labelling])
    return DomainRecord(dataset.name, len(dataset), dataset.width, sha256, pixels)
