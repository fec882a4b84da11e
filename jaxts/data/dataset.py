"""Checked images and labels, wherever they came from."""

import dataclasses
import hashlib

import numpy as np
from numpy.typing import ArrayLike

from jaxts.errors import InputError

MAX_CLASSES = 10_000
_CHANNEL_COUNTS = (1, 3, 4)
_MISSING_LABELS = ("", "nan", "<NA>")  # what an empty cell becomes in a column of text

Label = int | str


class UnknownLabelError(InputError):
    """A label is not among the source's classes."""


@dataclasses.dataclass(frozen=True)
class Dataset:
    name: str  # the file or argument, for messages
    images: np.ndarray  # [N, H, W, 1 or 3], finite, in the units they were stored in
    labels: np.ndarray | None  # [N] integers or strings

    def require_labels(self) -> np.ndarray:
        if self.labels is None:
            raise InputError(f"{self.name}: needs labels, in an array named y")
        return self.labels

    def classes(self) -> tuple[Label, ...]:
        """The distinct labels, sorted. A class's index is its place here."""
        classes = np.unique(self.require_labels())
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"{self.name}: y must hold from 2 to {MAX_CLASSES:,} classes, not {len(classes):,}"
            )
        return tuple(classes.tolist())

    def class_indices(self, classes: tuple[Label, ...]) -> np.ndarray:
        """Each row's place in `classes`. Labels are matched by name, so 7 is "7"."""
        places = {str(label): place for place, label in enumerate(classes)}
        present, rows = np.unique(self.require_labels(), return_inverse=True)
        for label in present.tolist():
            if str(label) not in places:
                raise UnknownLabelError(
                    f"{self.name}: y holds the label {label!r}, which is not a class of the "
                    "source; label both in the same way, or leave these labels out"
                )
        return np.array([places[str(label)] for label in present], np.int32)[rows]


def from_arrays(name: str, x: ArrayLike, y: ArrayLike | None = None) -> Dataset:
    images = checked_images(name, x)
    return Dataset(name, images, None if y is None else _checked_labels(name, y, len(images)))


def fingerprint(*arrays: np.ndarray) -> str:
    """A digest that changes when any value, shape or type does."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def checked_images(name: str, x: ArrayLike) -> np.ndarray:
    """Grey, RGB or RGBA images, with channels last, first or absent, as [N, H, W, 1 or 3]."""
    try:
        images = np.asarray(x)
    except ValueError:
        raise InputError(f"{name}: the images in x must all have the same shape") from None
    if images.dtype.kind not in "buif":
        raise InputError(f"{name}: x must hold real numbers, not {images.dtype}")
    if images.size == 0:
        raise InputError(f"{name}: x is empty; its shape is {list(images.shape)}")

    # A last axis of 3 or less is more likely the channels of one image than a width.
    if images.ndim == 3 and images.shape[-1] > 3:
        images = images[..., None]
    elif images.ndim == 4 and images.shape[-1] in _CHANNEL_COUNTS:
        pass
    elif images.ndim == 4 and images.shape[1] in _CHANNEL_COUNTS:
        images = images.transpose(0, 2, 3, 1)
    else:
        raise InputError(
            f"{name}: x must hold images of shape [N, H, W], [N, H, W, C] or [N, C, H, W] "
            f"with C of 1, 3 or 4, not {list(images.shape)}"
        )

    if images.dtype.kind == "f":
        finite = np.isfinite(images).all(axis=(1, 2, 3))
        if not finite.all():
            raise InputError(f"{name}: row {finite.argmin()} of x holds a NaN or an infinity")
    return _on_white(images) if images.shape[-1] == 4 else images


def _on_white(rgba: np.ndarray) -> np.ndarray:
    white = 255 if rgba.dtype == np.uint8 else float(rgba.max()) or 1
    opacity = rgba[..., 3:].astype(np.float32) / white
    blended = rgba[..., :3] * opacity + white * (1 - opacity)
    return (blended if rgba.dtype.kind == "f" else blended.round()).astype(rgba.dtype)


def _checked_labels(name: str, y: ArrayLike, rows: int) -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape not in ((rows,), (rows, 1)):
        advice = "; take the argmax of one-hot labels" if labels.shape[:-1] == (rows,) else ""
        raise InputError(
            f"{name}: y must hold one label for each of the {rows} images, "
            f"but has shape {list(labels.shape)}{advice}"
        )
    labels = labels.reshape(rows)
    if labels.dtype.kind == "O":  # as pandas hands out a column
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "backslashreplace")
    if labels.dtype.kind == "U" and (missing := np.isin(labels, _MISSING_LABELS)).any():
        raise InputError(f"{name}: row {missing.argmax()} of y has no label")
    if labels.dtype.kind in "Uiu":
        return labels
    if labels.dtype.kind not in "bf":
        raise InputError(f"{name}: y must hold whole numbers or text, not {labels.dtype}")
    whole = np.isfinite(labels) & (labels == np.round(labels.astype(np.float64)))
    if not whole.all():
        row = whole.argmin()
        raise InputError(f"{name}: row {row} of y is {labels[row]}, which is not a class label")
    return labels.astype(np.int64)
