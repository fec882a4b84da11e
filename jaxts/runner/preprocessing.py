"""From data as it was read to the network's input: framing, a frozen backbone, then scaling."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.data.arrays import Rows, converted
from jaxts.data.dataset import Dataset
from jaxts.data.image_files import ImageFiles
from jaxts.data.schema import Schema
from jaxts.data.transforms.framing import Framing
from jaxts.data.transforms.pixels import PixelRange
from jaxts.data.transforms.scaling import Scaling
from jaxts.models.network import Domain, Network
from jaxts.models.parts import Variables
from jaxts.runner.inference import extractor
from jaxts.store.folder import Folder
from jaxts.training.inference import rows_at_once


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """Learnt once for all trials. `apply` serves training, prediction and export alike."""

    schema: Schema
    network: Network
    backbone: Variables | None = None  # a frozen one
    scalings: dict[Domain, Scaling] = dataclasses.field(default_factory=dict)  # of feature rows
    sees_target: bool = True  # if not, the target's own scaling and range would already adapt

    @classmethod
    def stored_in(cls, folder: Folder, manifest: Manifest) -> Self:
        blank = cls(manifest.schema, network := manifest.network(0))
        backbone, scalings = None, {}
        if frozen := network.architecture.frozen:
            backbone = jax.eval_shape(network.backbone.init, jax.random.key(0))
        if manifest.takes_rows:
            scaling = Scaling(
                *np.zeros((3, network.encoder_inputs if frozen else network.channels))
            )
            scalings = {"source": scaling, "target": scaling}
        like = {"backbone": backbone, "scalings": scalings}
        return dataclasses.replace(blank, **folder.tree("preprocessing", like))

    def tensors(self) -> dict[str, Any]:
        """All that was learnt, to store."""
        return {"backbone": self.backbone, "scalings": self.scalings}

    def seeing_target(self, sees_target: bool) -> Self:
        return dataclasses.replace(self, sees_target=sees_target)

    @property
    def framing(self) -> Framing:
        architecture = self.network.architecture
        return Framing(architecture.image_size, self.schema.width, architecture.pad_images)

    def scaling(self, domain: Domain) -> Scaling | None:
        return self.scalings.get(domain if self.sees_target else "source")

    def pixels(self, domain: Domain, dataset: Dataset | None = None) -> PixelRange | None:
        """The range that `domain` had in training, unless `dataset` is plainly in other units."""
        own, of_source = self.schema.domain(domain).pixels, self.schema.source.pixels
        if own is None or of_source is None:
            return None
        usual = of_source if not self.sees_target and own.same_units_as(of_source) else own
        if dataset is None or isinstance(dataset.x, ImageFiles):  # each file goes by its type
            return usual
        return own.other_units_of(dataset.x, dataset.name) or usual

    def apply(
        self,
        data: Dataset | jax.Array,
        domain: Domain,
        keep: Callable[[Rows], Rows] = lambda rows: rows,
    ) -> Any:
        """A data set as rows that are worked out when they are read, or a traced batch at once.

        `keep` may store the outcome of the costly steps, which come before scaling.
        """
        dataset = data if isinstance(data, Dataset) else None
        x: Any = data if dataset is None else dataset.x
        if dataset is not None and dataset.pixel_range:
            x = self.framing.apply(x, PixelRange(*dataset.pixel_range), for_all=True)
        elif pixels := self.pixels(domain, dataset):
            x = self.framing.apply(x, pixels)
        if self.backbone is not None:
            extract, width = extractor(self.network, self.backbone), self.network.encoder_inputs
            x = converted(extract, x, (width,), rows_at_once(x.shape))
        x = keep(x)
        scaling = self.scaling(domain)
        return converted(scaling.apply, x, x.shape[1:]) if scaling else x
