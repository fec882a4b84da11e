"""Which stored values stand for black and for white."""

import dataclasses
from typing import Self

import numpy as np

from jaxts.data.arrays import Rows, chunks
from jaxts.data.image_files import ImageFiles
from jaxts.errors import InputError

_LEAST_CONTRAST = 0.01  # of a typical image, as a share of its set's range
_UNITS_RATIO = 8  # spans further apart than this differ in their units, not in their contrast
_DIMMEST_WHITE = 64  # of 8-bit images; a lower one is on a scale of its own
_ENOUGH_IMAGES = 10  # fewer may all be dim by chance


@dataclasses.dataclass(frozen=True)
class PixelRange:
    low: float
    high: float

    @classmethod
    def of(cls, images: Rows) -> Self:
        lows, highs = _extremes(images)
        return cls(float(lows.min()), float(highs.max()))

    @classmethod
    def for_training(cls, images: Rows | ImageFiles, name: str) -> Self:
        """The extremes of `images`, if scaling by them leaves something to see."""
        if isinstance(images, ImageFiles) and images.deep_range is None:
            return cls(0, 255)
        lows, highs = _extremes(images)
        pixels = cls(float(lows.min()), float(highs.max()))
        if pixels.span == 0:
            raise InputError(f"{name}: every pixel is {pixels.low:g}")
        if (typical := _typical(highs - lows)) < _LEAST_CONTRAST * pixels.span:
            raise InputError(
                f"{name}: pixel values run from {pixels}, but a typical image spans only "
                f"{typical:g} and would look blank; clip outliers and no-data values"
            )
        return pixels

    @property
    def span(self) -> float:
        return self.high - self.low

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    def same_units_as(self, other: "PixelRange") -> bool:
        return 1 / _UNITS_RATIO < self.span / other.span < _UNITS_RATIO

    def for_file(self, image: np.ndarray, name: str) -> "PixelRange":
        """The range to read one file with. A folder may mix depths, whatever its files show."""
        if image.dtype not in (np.uint8, np.uint16):
            return self.other_units_of(image, name) or self
        full = np.iinfo(image.dtype).max
        least = _DIMMEST_WHITE if image.dtype == np.uint8 else 256
        return self if least <= self.high <= 2 * full and self.low >= 0 else PixelRange(0, full)

    def other_units_of(self, images: Rows, name: str) -> "PixelRange | None":
        """The range to read new images with, if they are plainly not stored as training's were.

        None is the usual answer, and keeps a prediction from depending on the other rows.
        """
        if images.dtype == np.bool_:
            return PixelRange(0, 1)
        lows, highs = _extremes(images)
        seen = PixelRange(float(lows.min()), float(highs.max()))
        if images.dtype in (np.uint8, np.uint16):
            full = np.iinfo(images.dtype).max
            alike = seen.high <= 4 * self.high and self.high <= 2 * full
            return None if alike else PixelRange(0, full)

        if seen.low >= 0 and self.low >= 0 and seen.high <= 1 and self.high >= _UNITS_RATIO:
            return PixelRange(0, 1)
        if seen.low >= 0 and max(127, 4 * self.high) < seen.high <= 255:
            return PixelRange(0, 255)
        too_wide = _typical(highs - lows) > 1.5 * self.span
        too_dim = len(images) >= _ENOUGH_IMAGES and seen.span < self.span / _UNITS_RATIO
        too_far = max(seen.high - self.high, self.low - seen.low) > 100 * self.span
        if too_wide or too_dim or too_far:
            raise InputError(
                f"{name}: pixel values run from {seen}, but in training they ran from {self}; "
                "store them in the same way"
            )
        return None


BYTES = PixelRange(0, 255)


def _extremes(images: Rows | ImageFiles) -> np.ndarray:
    """The lowest and the highest value of each image, as [2, N]."""
    rows = range(len(images))
    parts = map(images.read, rows) if isinstance(images, ImageFiles) else chunks(images)
    found = [[part.min(axis=(1, 2, 3)), part.max(axis=(1, 2, 3))] for part in parts]
    return np.concatenate(found, axis=1, dtype=np.float64)


def _typical(spans: np.ndarray) -> float:
    """The median over the images that are not blank."""
    return float(np.median(spans[spans > 0])) if spans.any() else 0.0
