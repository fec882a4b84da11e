"""Bringing images of any size, channel count and pixel range to what the network takes."""

import dataclasses
import functools
from typing import Self

import numpy as np
from PIL import Image

from jaxts.errors import InputError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_VALUES_AT_ONCE = 2**22


@dataclasses.dataclass(frozen=True)
class PixelRange:
    """The stored values that stand for black and for white."""

    low: float
    high: float

    @classmethod
    def of(cls, images: np.ndarray) -> Self:
        return cls(float(images.min()), float(images.max()))

    @property
    def span(self) -> float:
        return self.high - self.low

    def for_new_images(self, images: np.ndarray, name: str) -> "PixelRange":
        """The range to read `images` with, given that training used this one.

        That is this range, so that a prediction does not depend on the other rows, unless the
        images are plainly stored in other units.
        """
        seen = PixelRange.of(images)
        if seen.span > 4 * self.span or seen.high > self.high + 100 * self.span:
            usual = PixelRange(0, 65_535 if images.dtype == np.uint16 else 255)
        elif images.dtype.kind == "f" and seen.high <= 1 and self.span > 4:
            usual = PixelRange(0, 1)
        elif images.dtype == np.uint8 and self.span > 4 * 255:
            usual = PixelRange(0, 255)
        else:
            return self
        if seen.low < usual.low or seen.high > usual.high:
            raise InputError(
                f"{name}: pixel values run from {seen.low:g} to {seen.high:g}, but in training "
                f"they ran from {self.low:g} to {self.high:g}; store them in the same way"
            )
        return usual


@dataclasses.dataclass(frozen=True)
class Framing:
    """The network's input: `size` × `size` × `channels`, in [0, 1]."""

    size: int
    channels: int
    pad: bool

    def apply(self, images: np.ndarray, pixels: PixelRange) -> np.ndarray:
        """[N, H, W, 1 or 3] images as the network's input. float16 halves device memory."""
        count, height, width, _ = images.shape
        padded = self.pad and all(7 * self.size <= 8 * n <= 8 * self.size for n in (height, width))
        transform = _padding_matrix if padded else _resizing_matrix
        rows, columns = transform(height, self.size), transform(width, self.size)

        framed = np.empty((count, self.size, self.size, self.channels), np.float16)
        chunk = max(1, _VALUES_AT_ONCE // (max(height, self.size) * max(width, self.size)))
        for start in range(0, count, chunk):
            stored = images[start : start + chunk].astype(np.float64)
            part = ((stored - pixels.low) / pixels.span).astype(np.float32)
            if part.shape[-1] > self.channels:
                part = part @ _LUMA[:, None]
            planes = rows @ part.transpose(0, 3, 1, 2) @ columns.T
            framed[start : start + chunk] = planes.transpose(0, 2, 3, 1)  # grey fills all channels
        return framed


@functools.lru_cache(maxsize=256)
def _resizing_matrix(length: int, size: int) -> np.ndarray:
    """Pillow's antialiased bilinear filter as a [size, length] matrix, to resize whole batches."""
    identity = Image.fromarray(np.eye(length, dtype=np.float32))
    return np.asarray(identity.resize((length, size), Image.Resampling.BILINEAR))


def _padding_matrix(length: int, size: int) -> np.ndarray:
    return np.eye(size, length, k=-((size - length) // 2), dtype=np.float32)
