"""The normalisation of pixels that a pretrained network was trained with."""

import dataclasses

import jax
import numpy as np


@dataclasses.dataclass(frozen=True)
class Colours:
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]

    def normalized(self, images: jax.Array) -> jax.Array:
        """From pixels in [0, 1]. Grey ones come out with three channels."""
        return (images - np.array(self.mean, "f")) / np.array(self.deviation, "f")


IMAGENET = Colours((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
