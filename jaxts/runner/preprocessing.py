"""From data as it was read to the network's input: framing, a frozen backbone, then scaling."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.data.arrays import Rows, converted, side_by_side
from jaxts.data.dataset import Dataset
from jaxts.data.image_files import ImageFiles
from jaxts.data.schema import Schema
from jaxts.data.transforms.cropping import Crop
from jaxts.data.transforms.framing import Framing
from jaxts.data.transforms.pixels import PixelRange
from jaxts.data.transforms.scaling import Scaling
from jaxts.errors import InputError
from jaxts.models.backbones import PICTURES, Pretrained
from jaxts.models.backbones.bert import Tokens
from jaxts.models.backbones.tokenizer import Tokenizer
from jaxts.models.network import Domain, Network
from jaxts.runner.extraction import Extractor
from jaxts.store.folder import Folder
from jaxts.store.tensors import as_tree


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """Learnt once for all trials. `apply` serves training and prediction, `traced` an export."""

    schema: Schema
    network: Network
    backbone: Pretrained | None = None  # a frozen one
    scalings: dict[Domain, Scaling] = dataclasses.field(default_factory=dict)  # of feature rows
    sees_target: bool = True  # if not, the target's own scaling and range would already adapt

    @classmethod
    def stored_in(cls, folder: Folder, manifest: Manifest) -> Self:
        blank = cls(manifest.schema, network := manifest.network(0))
        if not manifest.takes_rows:
            return blank
        frozen, path = network.architecture.frozen, folder.file("preprocessing")
        if (tensors := folder.tensors("preprocessing")) is None:
            raise InputError(f"{path}: is missing or damaged")
        scaling = Scaling(*np.zeros((3, network.encoder_inputs if frozen else network.channels)))
        like = {
            "backbone": network.backbone.shapes if frozen else None,
            "scalings": {"source": scaling, "target": scaling},
            "tokenizer": tensors.get("tokenizer", np.zeros(0)) if manifest.schema.texts else None,
        }
        stored = as_tree(tensors, like, path)
        tokenizer = Tokenizer(stored["tokenizer"].tobytes()) if manifest.schema.texts else None
        backbone = Pretrained(stored["backbone"], tokenizer) if frozen else None
        return dataclasses.replace(blank, backbone=backbone, scalings=stored["scalings"])

    def tensors(self) -> dict[str, Any]:
        """All that was learnt, to store."""
        variables, tokenizer = self.backbone or (None, None)
        content = tokenizer and np.frombuffer(tokenizer.content, np.uint8)
        return {"backbone": variables, "scalings": self.scalings, "tokenizer": content}

    def seeing_target(self, sees_target: bool) -> Self:
        return dataclasses.replace(self, sees_target=sees_target)

    @property
    def framing(self) -> Framing:
        architecture, crop = self.network.architecture, None
        size, pad = architecture.image_size, architecture.pad_images
        if architecture.framing == "crop":
            takes = PICTURES[architecture.backbone]
            crop = Crop(size, int(size / takes.share), takes.rounds_margin)
        return Framing(size, self.schema.width, pad, crop, architecture.reduce_jpeg)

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
        self, dataset: Dataset, domain: Domain, keep: Callable[[Rows], Rows] = lambda rows: rows
    ) -> Rows:
        """Rows that are worked out when they are read.

        `keep` may store the outcome of the costly steps, which come before scaling.
        """
        x: Any = dataset.x
        if dataset.pixel_range:
            x = self.framing.apply(x, PixelRange(*dataset.pixel_range), for_all=True)
        elif pixels := self.pixels(domain, dataset):
            x = self.framing.apply(x, pixels)
        extractor = self.backbone and Extractor(self.network, self.backbone)
        if extractor and dataset.texts is not None:
            x = side_by_side(x, keep(extractor.of_texts(dataset.texts)))
        else:
            x = keep(extractor.of_rows(x) if extractor else x)
        scaling = self.scaling(domain)
        return converted(scaling.apply, x, x.shape[1:]) if scaling else x

    def traced(
        self, x: jax.Array | None, texts: Sequence[Tokens], domain: Domain, forms: Sequence[bool]
    ) -> dict[bool, jax.Array]:
        """The same steps on a batch of images, or of any features and any columns of text.

        There is a result for each value of `sees_target` in `forms`. They share a backbone's pass.
        """

        @functools.cache
        def unscaled(pixels: PixelRange | None) -> jax.Array:
            framed = self.framing.apply(x, pixels) if pixels else x
            parts = [] if framed is None else [framed]
            if self.backbone is not None:
                extract = functools.partial(self.network.backbone.infer, *self.backbone.variables)
                parts = [*parts, *map(extract, texts)] if texts else [extract(framed)]
            return jnp.concatenate(parts, axis=-1)

        def scaled(own: Self) -> jax.Array:
            rows, scaling = unscaled(own.pixels(domain)), own.scaling(domain)
            return scaling.apply(rows) if scaling else rows

        return {form: scaled(self.seeing_target(form)) for form in forms}
