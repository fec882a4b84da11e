"""Bringing images of any size, channel count and pixel range to what the network takes."""

import dataclasses
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from jaxts.data.arrays import Index, LazyRows, converted
from jaxts.data.image_files import ImageFiles
from jaxts.data.transforms.pixels import PixelRange

_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)  # ITU-R BT.601


@dataclasses.dataclass(frozen=True)
class Framing:
    """The network's input: `size` × `size` × `channels`, in [0, 1]."""

    size: int
    channels: int
    pad: bool

    def frame(self, images: Any, pixels: PixelRange) -> Any:
        """[N, H, W, 1 or 3] images as float32. Exports trace it, with symbolic N, H and W."""
        xp = images.__array_namespace__()
        wide = images.dtype.itemsize > 2  # far from zero, such values need float64 to subtract
        unit = ((images if wide else images.astype("f")) - pixels.low) / pixels.span
        unit = unit.astype("f")
        if unit.shape[-1] > self.channels:
            unit = unit @ _LUMA
        sides = images.shape[1:3]
        shortfall = xp.stack([self.size - xp.asarray(side) for side in sides])
        padded = self.pad & xp.all((shortfall >= 0) & (8 * shortfall <= self.size))
        rows, columns = (_resampling(xp, side, self.size, padded) for side in sides)
        framed = (rows @ unit.transpose(0, 3, 1, 2) @ columns.T).transpose(0, 2, 3, 1)
        return xp.broadcast_to(framed, (*framed.shape[:3], self.channels))  # grey fills them all

    def apply(self, images: Any, pixels: PixelRange, *, for_all: bool = False) -> Any:
        """`frame` for a traced array, or for whichever rows or files are read.

        Unless `pixels` are `for_all`, a file of a type that they do not suit has its type's range.
        """
        shape = (self.size, self.size, self.channels)
        if not isinstance(images, ImageFiles):
            return converted(lambda part: self.frame(part, pixels), images, shape)
        if (deep := images.deep_range) is not None:  # such as 8-bit values in 16-bit files
            for_all |= pixels.high / 8 < deep[1] <= 2 * pixels.high

        def frame(index: int) -> np.ndarray:
            image = images.read(index)
            return self.frame(
                image, pixels if for_all else pixels.for_file(image, images.name(index))
            )

        def read(rows: Index) -> np.ndarray:
            # BLAS's own threads would spin on after each small product, and starve the rest.
            with (
                threadpool_limits(1, "blas"),
                ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool,
            ):
                return np.concatenate(list(pool.map(frame, np.arange(len(images))[rows])))

        return LazyRows((len(images), *shape), np.dtype(np.float32), read)


def _resampling(xp: Any, length: Any, size: int, padded: Any) -> Any:
    """A [size, length] matrix: Pillow's antialiased bilinear filter, or a black border."""
    given, wanted, length = xp.arange(length), xp.arange(size)[:, None], xp.asarray(length)
    scale = length / size
    weights = xp.maximum(0, 1 - abs(given + 0.5 - (wanted + 0.5) * scale) / xp.maximum(scale, 1))
    placed = given == wanted - (size - length) // 2
    return xp.where(padded, placed, weights / weights.sum(axis=1, keepdims=True)).astype("f")
