"""What a run knows of its data, once the data itself is gone."""

import dataclasses
from typing import Any, Self

from jaxts.data.arrays import digest, fingerprint
from jaxts.data.dataset import Dataset, Label
from jaxts.data.forms import Data
from jaxts.data.inputs import Inputs
from jaxts.data.joining import joined
from jaxts.data.labels import LabelUse
from jaxts.data.options import ReadOptions
from jaxts.data.reading import Expected, read_parts
from jaxts.data.tables.encoding import Encoding
from jaxts.data.transforms.pixels import PixelRange
from jaxts.errors import InputError


def trainable_range(dataset: Dataset) -> PixelRange | None:
    """Of its images, if it has any. Too few rows and blank images are refused."""
    if len(dataset) < 2:
        raise InputError(f"{dataset.name}: training needs at least 2 rows or images, not 1")
    return None if dataset.is_table else PixelRange.for_training(dataset.x, dataset.name)


@dataclasses.dataclass(frozen=True)
class DomainSchema:
    name: str
    rows: int
    width: int  # colour channels, or features
    sha256: str  # of the rows and, for the source alone, the labels and the header
    pixels: PixelRange | None  # None for feature rows

    @classmethod
    def of(cls, dataset: Dataset, *, labelled: bool = False) -> Self:
        pixels = trainable_range(dataset)
        labelling = [fingerprint(dataset.require_labels()), dataset.columns] if labelled else None
        sha256 = digest([dataset.sha256, labelling])
        return cls(dataset.name, len(dataset), dataset.width, sha256, pixels)


@dataclasses.dataclass(frozen=True)
class Schema:
    classes: tuple[Label, ...]
    columns: tuple[str, ...] | None
    label_column: str | None
    id_column: str | None
    source: DomainSchema
    target: DomainSchema
    open_width: bool  # the source was sparse, so new rows may have further features
    encoding: Encoding | None = None  # if the source was a table

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        source = inputs.source
        return cls(
            source.classes(),
            source.columns,
            inputs.options.label_column,
            inputs.options.id_column,
            DomainSchema.of(source, labelled=True),
            DomainSchema.of(inputs.target),
            source.open_width,
            inputs.encoding,
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        def domain(fields: dict[str, Any]) -> DomainSchema:
            pixels = fields["pixels"] and PixelRange(**fields["pixels"])
            return dataclasses.replace(DomainSchema(**fields), pixels=pixels)

        own = {field.name: stored[field.name] for field in dataclasses.fields(cls)}
        own |= {name: domain(own[name]) for name in ("source", "target")}
        own |= {name: tuple(value) for name, value in own.items() if isinstance(value, list)}
        own["encoding"] = own["encoding"] and Encoding.from_json(own["encoding"])
        return cls(**own)

    @property
    def is_table(self) -> bool:
        return self.source.pixels is None

    @property
    def texts(self) -> tuple[str, ...]:
        """The columns of free text, whose features follow the `width` others."""
        return self.encoding.texts if self.encoding else ()

    @property
    def width(self) -> int:
        """Features, or the colour channels that both domains are brought to."""
        return max(self.source.width, self.target.width)

    def row_shape(self, image_size: int) -> tuple[int, ...]:
        """Of a feature row or a framed image."""
        return (self.width,) if self.is_table else (image_size, image_size, self.width)

    def domain(self, name: str) -> DomainSchema:
        return self.source if name == "source" else self.target

    def read(
        self, data: Data, options: ReadOptions, labels: LabelUse = "ignored", name: str = "data"
    ) -> Dataset:
        """New data, with the columns that training had."""
        label, ids = options.label_column or self.label_column, options.id_column or self.id_column
        options = dataclasses.replace(options, label_column=label, id_column=ids)
        width = self.width if self.is_table else None
        expected = Expected("the run's source", width, self.columns, self.encoding, self.open_width)
        return joined([*map(expected.matched, read_parts(data, name, labels, options, expected))])

    def read_again(self, source: Data, target: Data, options: ReadOptions) -> Inputs:
        """The data that training had, read as it was then. Any other is refused."""
        labelled = self.read(source, options, "required", "source")
        unlabelled = self.read(target, options, "ignored", "target").in_content_order()
        for name, given in {"source": labelled, "target": unlabelled}.items():
            own = self.domain(name)
            if DomainSchema.of(given, labelled=name == "source").sha256 != own.sha256:
                raise InputError(
                    f"{given.name}: is not the {name} that training had, the {own.rows:,} rows "
                    f"of {own.name}"
                )
        return Inputs(labelled, unlabelled, None, options, self.encoding, [], [])
