"""Bringing images of any size, channel count and pixel range to what the network takes."""

import dataclasses
import functools

import numpy as np
from PIL import Image

from jaxts.data.pixels import PixelRange

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_VALUES_AT_ONCE = 2**22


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
