"""Bringing images of any size, channel count and pixel range to what the network takes."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from jaxts.data.arrays import Index, LazyRows, Rows, converted, is_traced
from jaxts.data.image_files import ImageFiles
from jaxts.data.transforms.cropping import Crop, places
from jaxts.data.transforms.pixels import BYTES, PixelRange
from jaxts.runtime import platform

_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)  # ITU-R BT.601


@dataclasses.dataclass(frozen=True)
class Cropped(LazyRows):
    """Framed images whose values are 8-bit `levels` divided by 255."""

    levels: Rows


def from_levels(levels: Any) -> Any:
    return levels.astype("f") / 255


@dataclasses.dataclass(frozen=True)
class Framing:
    """The network's input: `size` × `size` × `channels`, in [0, 1].

    Without a `crop`, the whole image is stretched to that, or padded.
    """

    size: int
    channels: int
    pad: bool = False
    crop: Crop | None = None
    reduce_jpeg: bool = True  # whether a large one is decoded only as finely as is needed

    def frame(self, images: Any, pixels: PixelRange) -> Any:
        """[N, H, W, 1 or 3] images as float32. Exports trace it, with symbolic N, H and W."""
        framed = self._resized(images, pixels)
        return from_levels(framed) if self.crop else framed

    def apply(self, images: Any, pixels: PixelRange, *, for_all: bool = False) -> Any:
        """`frame` for a traced array, or for whichever rows or files are read.

        Unless `pixels` are `for_all`, a file of a type that they do not suit has its type's range.
        """
        if isinstance(images, ImageFiles):
            rows = self._of_files(images, pixels, for_all)
        elif self.crop and not is_traced(images):

            def crop(part: np.ndarray) -> np.ndarray:
                return self._on_all_cores(lambda n: self._resized(part[[n]], pixels), len(part))

            rows = converted(crop, images, self._shape, self._dtype)
        else:
            return converted(lambda part: self.frame(part, pixels), images, self._shape)
        if not self.crop:
            return rows
        return Cropped(rows.shape, np.dtype("f"), lambda wanted: from_levels(rows[wanted]), rows)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return self.size, self.size, self.channels

    @property
    def _dtype(self) -> np.dtype[Any]:
        """The type of what `_resized` gives on the host."""
        return np.dtype(np.uint8 if self.crop else np.float32)

    def _of_files(self, files: ImageFiles, pixels: PixelRange, for_all: bool) -> LazyRows:
        if (deep := files.deep_range) is not None:  # such as 8-bit values in 16-bit files
            for_all |= pixels.high / 8 < deep[1] <= 2 * pixels.high
        needed = self.crop.short_side if self.crop else self.size

        def resized(index: int) -> np.ndarray:
            image = files.read(index, needed if self.reduce_jpeg else None)
            own = pixels if for_all else pixels.for_file(image, str(files.files[index]))
            return self._resized(image, own)

        def read(rows: Index) -> np.ndarray:
            indices = np.arange(len(files))[rows]
            return self._on_all_cores(lambda n: resized(indices[n]), len(indices))

        return LazyRows((len(files), *self._shape), self._dtype, read)

    def _on_all_cores(self, resized: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        images = np.empty((count, *self._shape), self._dtype)

        def fill(row: int) -> None:
            images[row] = resized(row)[0]

        # BLAS's own threads would spin on after each small product, and starve the rest.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(platform.cores()) as pool:
            list(pool.map(fill, range(count)))
        return images

    def _resized(self, images: Any, pixels: PixelRange) -> Any:
        """A crop has values from 0 to 255, and a stretched image from 0 to 1."""
        xp = images.__array_namespace__()
        if self.crop:
            framed = self.crop.apply(self._bytes(images, pixels))
        else:
            framed = self._stretched(self._unit(images, pixels))
        return xp.broadcast_to(framed, (*framed.shape[:3], self.channels))  # grey fills them all

    def _unit(self, images: Any, pixels: PixelRange) -> Any:
        wide = images.dtype.itemsize > 2  # far from zero, such values need float64 to subtract
        unit = (((images if wide else images.astype("f")) - pixels.low) / pixels.span).astype("f")
        return unit @ _LUMA if unit.shape[-1] > self.channels else unit

    def _bytes(self, images: Any, pixels: PixelRange) -> Any:
        """At the depth that pretrained networks were trained on."""
        if images.dtype == np.uint8 and pixels == BYTES and images.shape[-1] <= self.channels:
            return images
        xp = images.__array_namespace__()
        whole = xp.clip(xp.floor(255 * self._unit(images, pixels) + 0.5), 0, 255)
        return whole.astype(np.uint8) if xp is np else whole

    def _stretched(self, unit: Any) -> Any:
        xp, sides = unit.__array_namespace__(), unit.shape[1:3]
        shortfall = xp.stack([self.size - xp.asarray(side) for side in sides])
        padded = self.pad & xp.all((shortfall >= 0) & (8 * shortfall <= self.size))
        rows, columns = (_resampling(xp, side, self.size, padded) for side in sides)
        return (rows @ unit.transpose(0, 3, 1, 2) @ columns.T).transpose(0, 2, 3, 1)


def _resampling(xp: Any, length: Any, size: int, padded: Any) -> Any:
    """A [size, length] matrix: Pillow's antialiased bilinear filter, or a black border."""
    given, wanted, length = places(xp, length), xp.arange(size)[:, None], xp.asarray(length)
    scale = length / size
    weights = xp.maximum(0, 1 - abs(given + 0.5 - (wanted + 0.5) * scale) / xp.maximum(scale, 1))
    placed = given == wanted - (size - length) // 2
    return xp.where(padded, placed, weights / weights.sum(axis=1, keepdims=True)).astype("f")
