"""Reading a folder of image files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from jaxts.data.dataset import checked_images
from jaxts.errors import InputError

_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def list_files(folder: Path) -> list[Path]:
    """The files below `folder`, sorted, without hidden ones and those that file browsers leave."""
    return sorted(_walk(folder, frozenset()))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() in above:  # a link back up
        return
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name.lower() in _SYSTEM_FILES:
            continue
        if path.is_dir():
            yield from _walk(path, above | {folder.resolve()})
        else:
            yield path


def read_image(path: Path) -> np.ndarray:
    """The upright image as [1, H, W, 1 or 3]."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith(("I", "F")):  # converting deep grey would clip it to 8 bits
                pixels = np.asarray(image)[..., None]
                pixels = pixels.astype(pixels.dtype.newbyteorder("="))
            else:
                pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image ({error})") from None
    return checked_images(str(path), pixels[None])
