"""Checking an array and bringing it to one of two layouts: [N, H, W, 1 or 3], or [N, D]."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxts.data.arrays import Index, LazyRows, Rows, chunks, mapped
from jaxts.errors import InputError

MAX_ROWS = 100_000_000
MAX_FEATURES = 262_144
MAX_PIXELS = 160_000_000  # of one image
MAX_LOADED_BYTES = 16 * 2**30  # for formats that cannot be read in pieces
LARGEST = float(np.finfo(np.float32).max)
_CHANNEL_COUNTS = (1, 3, 4)


def checked(name: str, x: Any, *, expects_images: bool = False) -> Rows:
    """Images or feature rows. What is on disk or sparse stays so until rows are read."""
    if hasattr(x, "tocsr"):
        return _from_sparse(name, x)
    try:
        array: Rows = x if isinstance(x, LazyRows | np.memmap) else np.asarray(x)
    except ValueError:
        raise InputError(f"{name}: the rows of x must all have the same shape") from None
    _check_size(name, array)
    if len(array.shape) != 2:
        array = _channels_last(name, array, expects_images=expects_images)
        check_pixels(name, *array.shape[1:3])
    _check_values(name, array)
    if not array.dtype.isnative:
        array = _each(lambda rows: rows.astype(rows.dtype.newbyteorder("=")), array)
    return _on_white(array) if array.shape[3:] == (4,) else array


def check_width(name: str, width: int) -> None:
    if width > MAX_FEATURES:
        raise InputError(f"{name}: has {width:,} features, and the limit is {MAX_FEATURES:,}")


def check_loaded_size(name: str, size: int) -> None:
    if size > MAX_LOADED_BYTES:
        raise InputError(
            f"{name}: would take {size / 2**30:,.0f} GiB of memory, and the limit is "
            f"{MAX_LOADED_BYTES // 2**30} GiB; save it as an .npy file, which is read in pieces"
        )


def _check_size(name: str, array: Rows) -> None:
    if array.dtype.kind not in "buif":
        raise InputError(f"{name}: x must hold real numbers, not {array.dtype}")
    if math.prod(array.shape) == 0:
        raise InputError(f"{name}: x is empty; its shape is {list(array.shape)}")
    if array.shape[:1] > (MAX_ROWS,):
        raise InputError(f"{name}: has {array.shape[0]:,} rows, and the limit is {MAX_ROWS:,}")
    if len(array.shape) == 2:
        check_width(name, array.shape[1])


def _channels_last(name: str, array: Rows, *, expects_images: bool) -> Rows:
    shape = array.shape
    if len(shape) == 3 and not expects_images:
        short, long = sorted(shape[1:])
        if long > (2 if short < 16 else 4) * short:  # recordings have more steps than channels
            raise InputError(
                f"{name}: x of shape {list(shape)} may be signals or images; give signals as rows, "
                "x.reshape(len(x), -1), grey images as x[..., None], or one colour image as x[None]"
            )
    # A last axis of 3 or less is more likely the channels of one image than a width.
    if len(shape) == 3 and shape[-1] > 3:
        return _each(lambda rows: rows[..., None], array)
    if len(shape) == 4 and shape[-1] in _CHANNEL_COUNTS:
        return array
    if len(shape) == 4 and shape[1] in _CHANNEL_COUNTS:
        return _each(lambda rows: rows.transpose(0, 2, 3, 1), array)
    raise InputError(
        f"{name}: x must hold feature rows [N, D], or images [N, H, W], [N, H, W, C] or "
        f"[N, C, H, W] with C of 1, 3 or 4, not {list(shape)}"
    )


def check_pixels(name: str, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{name}: {width}×{height} pixels is over the limit of {MAX_PIXELS:,}")


def _each(function: Callable[[np.ndarray], np.ndarray], array: Rows) -> Rows:
    return function(array) if type(array) is np.ndarray else mapped(function, array)


def _check_values(name: str, array: Rows, row_of: Callable[[int], Any] = int) -> None:
    """`row_of` gives the row to name for a place along the first axis."""
    start = 0
    for chunk in chunks(array) if array.dtype.kind == "f" else ():
        if not (usable := np.abs(chunk) <= np.float32(LARGEST)).all():
            place = np.unravel_index(usable.argmin(), chunk.shape)
            row, value = row_of(start + int(place[0])), float(chunk[place])
            large = f"{value:g}, too large for float32" if math.isfinite(value) else None
            raise InputError(f"{name}: row {row} of x holds {large or 'a NaN or an infinity'}")
        start += len(chunk)


def _from_sparse(name: str, sparse: Any) -> LazyRows:
    _check_size(name, sparse)
    if sparse.ndim != 2:
        raise InputError(f"{name}: a sparse x must have shape [N, D], not {list(sparse.shape)}")
    matrix = sparse.tocsr()
    _check_values(name, matrix.data, lambda at: np.searchsorted(matrix.indptr, at, "right") - 1)

    def read(rows: Index) -> np.ndarray:
        return matrix[rows].astype(np.float32).toarray()

    return LazyRows(matrix.shape, np.dtype(np.float32), read)


def _on_white(rgba: Rows) -> Rows:
    white = 255 if rgba.dtype == np.uint8 else max(float(c.max()) for c in chunks(rgba)) or 1

    def blend(rows: np.ndarray) -> np.ndarray:
        opacity = rows[..., 3:].astype(np.float32) / white
        blended = rows[..., :3] * opacity + white * (1 - opacity)
        return (blended if rows.dtype.kind == "f" else blended.round()).astype(rows.dtype)

    return _each(blend, rgba)
