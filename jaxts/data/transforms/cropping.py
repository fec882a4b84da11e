"""A pretrained network's own view of an image: Pillow's bicubic resize, then the centre.

Pillow rounds to 8 bits after each direction. A few pixels that round the other way move DINOv2's
logits by 1e-3, so a traced batch follows Pillow's fixed-point arithmetic exactly.
"""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

_BICUBIC = Image.Resampling.BICUBIC
_LONGEST = 100  # times the short side; of a longer image only the part that is kept is resized
_HALF = 2.0**11  # Pillow's weights have 22 bits. With half of them, sums are exact in float32


class Crop(NamedTuple):
    size: int
    short_side: int  # after resizing
    rounds_margin: bool = False  # a half pixel beside the crop goes to even, and not down

    def apply(self, images: Any) -> Any:
        """[N, H, W, 1 or 3] whole numbers from 0 to 255. Exports trace it, with symbolic sides."""
        if isinstance(images, np.ndarray):
            return np.stack([self._by_pillow(image) for image in images])
        xp = images.__array_namespace__()
        height, width = images.shape[1:3]
        short = xp.minimum(xp.asarray(height), xp.asarray(width))
        rows, columns = (self._resampling(xp, side, short) for side in (height, width))

        def resized(subscripts: str, halves: tuple[Any, Any], x: Any) -> Any:
            high, low = (xp.einsum(subscripts, half, x, precision="highest") for half in halves)
            return xp.clip(xp.floor((high + xp.floor(low / _HALF)) / _HALF + 0.5), 0, 255)

        across = functools.partial(resized, "xw,nhwc->nhxc", columns)
        down = functools.partial(resized, "yh,nhwc->nywc", rows)
        is_tall = self._height_first(xp.asarray(width), xp.asarray(height), short)
        return xp.where(is_tall, across(down(images)), down(across(images)))

    def _height_first(self, width: Any, height: Any, short: Any) -> Any:
        """As from Pillow 13 on. Which direction is rounded first shows in the result."""
        narrower, lower = (side - self._place(side, short)[0] for side in (width, height))
        return (lower > 0) & (lower > 2 * narrower)

    def _place(self, length: Any, short: Any) -> tuple[Any, Any]:
        """A side's length after resizing, and where the crop starts on it."""
        resized = self.short_side * length // short
        spare = resized - self.size
        return resized, spare // 2 + spare % 4 // 3 * int(self.rounds_margin)

    def _by_pillow(self, image: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(image if image.shape[-1] == 3 else image[..., 0])
        short, size = min(picture.size), self.size
        (width, left), (height, top) = (self._place(side, short) for side in picture.size)
        box = left, top, left + size, top + size
        if max(picture.size) > _LONGEST * short:
            within: Any = tuple(np.multiply(box, picture.size * 2) / ((width, height) * 2))
            kept = picture.resize((size, size), _BICUBIC, within)
        else:
            is_tall = self._height_first(*picture.size, short)
            half_way = (picture.width, height) if is_tall else (width, picture.height)
            kept = picture.resize(half_way, _BICUBIC).resize((width, height), _BICUBIC).crop(box)
        return np.asarray(kept).reshape(size, size, -1)

    def _resampling(self, xp: Any, side: Any, short: Any) -> tuple[Any, Any]:
        """The high and the low half of a [size, side] matrix of whole weights."""
        length = xp.asarray(side)
        resized, start = self._place(length, short)
        wanted = start + xp.arange(self.size)[:, None]
        gaps = abs((2 * places(xp, side) + 1) * resized - (2 * wanted + 1) * length)
        reach = 2 * xp.maximum(length, resized)
        with jax.enable_x64():
            d = gaps.astype(np.float64) / reach.astype(np.float64)
            near, far = (1.5 * d - 2.5) * d * d + 1, -0.5 * (d - 1) * (d - 2) * (d - 2)
            weights = near * (d < 1) + far * ((d >= 1) & (d < 2))
            whole = xp.floor(weights / weights.sum(axis=1, keepdims=True) * _HALF**2 + 0.5)
            whole = whole.astype(np.float32)
        high = xp.floor(whole / _HALF + 0.5)
        return high, whole - high * _HALF


def places(xp: Any, length: Any) -> Any:
    """`arange`. Of a symbolic length, jax2onnx makes one that fits no other axis."""
    return np.arange(length) if xp is np else jax.lax.iota(np.int32, length)
