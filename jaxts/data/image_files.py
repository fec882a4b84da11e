"""Image files, decoded one at a time."""

import contextlib
import functools
import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from jaxts.data.faults import blamed_on
from jaxts.data.layouts import check_pixels, checked
from jaxts.errors import InputError
from jaxts.runtime import platform

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm"),
    *(".png", ".ppm", ".tif", ".tiff", ".webp"),
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")  # others may start programs
_UPRIGHT = {  # by EXIF orientation; Pillow's own function also rewrites the tags, which may fail
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_FILES_PER_TASK = 256
_LARGE = 4_000_000  # pixels
_FACTS = np.dtype(
    [("digest", "S32"), ("size", "i4", 2), ("colour", "?"), ("low", "f8"), ("high", "f8")]
)


class Encoded(NamedTuple):
    """An image file's content, in memory."""

    name: str
    content: bytes

    def __str__(self) -> str:
        return self.name


class ImageFiles:
    def __init__(self, files: Sequence[Path | Encoded]) -> None:
        self._files = files
        self._known: np.ndarray | None = None

    @classmethod
    def joined(cls, parts: Sequence["ImageFiles"]) -> "ImageFiles":
        whole = cls([file for part in parts for file in part._files])
        whole._known = np.concatenate([part._facts for part in parts])
        return whole

    def __len__(self) -> int:
        return len(self._files)

    def read(self, index: int, least_side: int | None = None) -> np.ndarray:
        """As `read_image`."""
        return read_image(self._files[index], least_side)

    def name(self, index: int) -> str:
        return str(self._files[index])

    def take(self, rows: np.ndarray) -> "ImageFiles":
        files = ImageFiles([self._files[row] for row in rows])
        files._known = None if self._known is None else self._known[rows]
        return files

    @property
    def digests(self) -> list[bytes]:
        return self._facts["digest"].tolist()

    def content_order(self) -> np.ndarray:
        return np.argsort(self._facts["digest"], kind="stable")

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._facts["digest"].tobytes()).hexdigest()

    @functools.cached_property
    def channels(self) -> int:
        return 3 if self._facts["colour"].any() else 1

    @property
    def sizes(self) -> np.ndarray:
        """[N, 2] widths and heights, before any EXIF rotation."""
        return self._facts["size"]

    @property
    def upright_sizes(self) -> list[tuple[int, int]]:
        """As `sizes`, after it. Each file's header is read again."""

        def size(file: Path | Encoded) -> tuple[int, int]:
            with _opened(file) as image:
                turns = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
                return image.size[::-1] if turns and image.format != "TIFF" else image.size

        return [*map(size, self._files)]

    @functools.cached_property
    def short_side(self) -> int:
        return int(np.median(self.sizes.min(axis=1)))

    @functools.cached_property
    def deep_range(self) -> tuple[float, float] | None:
        """The lowest and highest value, if every file is deeper than 8 bits."""
        low, high = self._facts["low"].min(), self._facts["high"].max()
        return None if np.isnan(low) else (float(low), float(high))

    @property
    def _facts(self) -> np.ndarray:
        def survey(start: int) -> np.ndarray:
            return np.array([*map(_survey, self._files[start : start + _FILES_PER_TASK])], _FACTS)

        if self._known is None:
            with ThreadPoolExecutor(platform.cores()) as pool:
                parts = pool.map(survey, range(0, len(self), _FILES_PER_TASK))
                self._known = np.concatenate(list(parts))
        return self._known


def is_image(path: str | Path) -> bool:
    return str(path).lower().endswith(SUFFIXES)


def is_image_content(content: bytes) -> bool:
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS):
            return True
    except OSError:
        return False


def list_names(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """The files below `folder`, sorted, without hidden ones and those that file browsers leave."""
    if folder.resolve() in above:  # a link back up
        return
    with os.scandir(folder) as entries:
        found = sorted((entry.name, entry.is_dir()) for entry in entries)
    for name, is_folder in found:
        if name.startswith(".") or name.lower() in _SYSTEM_FILES:
            continue
        if is_folder:
            below = list_names(folder / name, above | {folder.resolve()})
            yield from (f"{name}/{rest}" for rest in below)
        else:
            yield name


def read_image(path: Path | Encoded, least_side: int | None = None) -> np.ndarray:
    """The upright image as [1, H, W, 1 or 3], in the stored depth.

    With `least_side`, a large JPEG may come at a half, a quarter or an eighth of its size.
    """
    with _opened(path) as stored:
        if least_side and stored.width * stored.height > _LARGE:
            stored.draft(None, (least_side, least_side))
        stored.load()  # which turns a TIFF upright, and then drops its tag
        turn = _UPRIGHT.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
        image = stored if turn is None else stored.transpose(turn)
        if _is_deep(image):  # converting deep grey would clip it to 8 bits
            pixels = np.asarray(image)[..., None]
        else:
            pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    return checked(str(path), pixels[None])[:]


@contextlib.contextmanager
def _opened(path: Path | Encoded) -> Iterator[Image.Image]:
    if isinstance(path, Path) and not path.is_file():  # opening a pipe would wait for ever
        raise InputError(f"{path}: no such file")
    file = path if isinstance(path, Path) else io.BytesIO(path.content)
    with blamed_on(path, "an image"), Image.open(file, formats=_FORMATS) as image:
        check_pixels(str(path), image.height, image.width)
        yield image


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _survey(path: Path | Encoded) -> tuple[bytes, tuple[int, int], bool, float, float]:
    with _opened(path) as image:
        content = path.read_bytes() if isinstance(path, Path) else path.content
        digest = hashlib.sha256(content).digest()
        if _is_deep(image):
            pixels = read_image(path)
            return digest, image.size, False, pixels.min(), pixels.max()
        if image.mode in ("P", "PA"):
            palette = image.getpalette() or []
            colour = not palette[0::3] == palette[1::3] == palette[2::3]
        else:
            colour = image.mode not in ("1", "L", "LA")
        return digest, image.size, colour, np.nan, np.nan
