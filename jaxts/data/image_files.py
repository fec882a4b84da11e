"""Image files, decoded one at a time."""

import contextlib
import functools
import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from jaxts.data.faults import blamed_on
from jaxts.data.layouts import check_pixels, checked
from jaxts.errors import InputError
from jaxts.runtime import platform

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm"),
    *(".png", ".ppm", ".tif", ".tiff", ".webp"),
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")  # others may start programs
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_FILES_PER_TASK, _MOST_NAMED = 256, 200
_LARGE = 4_000_000  # pixels
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a JPEG and a PNG that were written to the end
_DIM = 64  # of 255, which 14 bits of 16 stay below
_FACTS = np.dtype(
    [("digest", "S32"), ("size", "i4", 2), ("colour", "?"), ("range", "f8", 2), ("cut_high", "f8")]
)


class Encoded(NamedTuple):
    """An image file's content, in memory."""

    name: str
    content: bytes

    def __str__(self) -> str:
        return self.name


class ImageFiles:
    def __init__(self, files: Sequence[Path | Encoded], facts: np.ndarray | None = None) -> None:
        self.files, self._known = files, facts

    @classmethod
    def joined(cls, parts: Sequence["ImageFiles"]) -> "ImageFiles":
        files = [file for part in parts for file in part.files]
        return cls(files, np.concatenate([part._facts for part in parts]))

    def __len__(self) -> int:
        return len(self.files)

    def read(self, index: int, least_side: int | None = None) -> np.ndarray:
        return read_image(self.files[index], least_side)

    def take(self, rows: np.ndarray) -> "ImageFiles":
        facts = None if self._known is None else self._known[rows]
        return ImageFiles([self.files[row] for row in rows], facts)

    @property
    def digests(self) -> np.ndarray:
        return self._facts["digest"]

    def content_order(self) -> np.ndarray:
        return np.argsort(self.digests, kind="stable")

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.digests.tobytes()).hexdigest()

    @functools.cached_property
    def channels(self) -> int:
        return 3 if self._facts["colour"].any() else 1

    @property
    def sizes(self) -> np.ndarray:
        """[N, 2] widths and heights, after any EXIF rotation."""
        return self._facts["size"]

    @functools.cached_property
    def short_side(self) -> int:
        return int(np.median(self.sizes.min(axis=1)))

    @functools.cached_property
    def deep_range(self) -> tuple[float, float] | None:
        """The lowest and highest value, if every file is deeper than 8 bits."""
        low, high = self._facts["range"][:, 0].min(), self._facts["range"][:, 1].max()
        return None if np.isnan(low) else (float(low), float(high))

    @property
    def _facts(self) -> np.ndarray:
        if self._known is None:
            self._known = _survey(self.files)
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
    with _opened(path) as image:
        if least_side and image.width * image.height > _LARGE:
            image.draft(None, (least_side, least_side))
        image.getexif()  # Pillow keeps these tags, and would fail to write mistyped ones back
        image.info.pop("exif", None)
        ImageOps.exif_transpose(image, in_place=True)
        if _is_deep(image):  # converting deep grey would clip it to 8 bits
            pixels = np.asarray(image)[..., None]
        else:
            pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    return checked(str(path), pixels[None])[:]


@contextlib.contextmanager
def _opened(path: Path | Encoded) -> Iterator[ImageFile.ImageFile]:
    if isinstance(path, Path) and not path.is_file():  # opening a pipe would wait for ever
        raise InputError(f"{path}: no such file")
    file = path if isinstance(path, Path) else io.BytesIO(path.content)
    with blamed_on(path, "an image"), Image.open(file, formats=_FORMATS) as image:
        check_pixels(str(path), image.height, image.width)
        yield image


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_cut_to_8_bits(image: ImageFile.ImageFile) -> bool:
    """Pillow keeps only the upper byte of 16-bit colour, which its decoder's arguments show."""
    decoding = "".join(str(tile.args) for tile in image.tile[:1])
    in_tags = 16 in getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, ())
    return not _is_deep(image) and (in_tags or ";16B" in decoding or "65535" in decoding)


def _survey(files: Sequence[Path | Encoded]) -> np.ndarray:
    """The `_FACTS` of all files. It names every one that is damaged, before any long work."""

    def survey(start: int) -> list[Any]:
        return [*map(_facts_or_fault, files[start : start + _FILES_PER_TASK])]

    with ThreadPoolExecutor(platform.cores()) as pool:
        parts = pool.map(survey, range(0, len(files), _FILES_PER_TASK))
        found = [own for part in parts for own in part]
    if faults := {str(f): own for f, own in zip(files, found, strict=True) if isinstance(own, str)}:
        first, *others = faults
        more = f"; {len(others):,} more cannot be read: {', '.join(others[:_MOST_NAMED])}"
        raise InputError(faults[first] + more if others else faults[first])
    facts = np.array(found, _FACTS)
    if np.fmax.reduce(facts["cut_high"]) < _DIM:
        raise InputError(
            f"{files[int(np.nanargmax(facts['cut_high']))]}: has 16-bit colour, whose upper 8 bits "
            "are near black, and only those are read; save such images at 8 bits, or as an .npz"
        )
    return facts


def _facts_or_fault(path: Path | Encoded) -> tuple[Any, ...] | str:
    try:
        with _opened(path) as image:
            content = path.read_bytes() if isinstance(path, Path) else path.content
            deep, cut = _is_deep(image), _is_cut_to_8_bits(image)
            # A PNG's own method would decode the image, and a TIFF's size is already upright.
            turns = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            size = image.size[::-1] if turns and image.format != "TIFF" else image.size
            if image.mode in ("P", "PA"):
                palette = image.getpalette() or []
                colour = not palette[0::3] == palette[1::3] == palette[2::3]
            else:
                colour = not deep and image.mode not in ("1", "L", "LA")
            if cut and str(image.tile[0].args).startswith("('R',"):  # noise, before Pillow 13
                raise ValueError("it has 16-bit colour in separate planes; save it at 8 bits")
            is_whole = content.endswith(_ENDINGS) or image.format == "WEBP"  # a cut one cannot open
            if is_whole and not (deep or cut):
                image.verify()  # it checks a PNG's sums, for a small part of what decoding costs
                return hashlib.sha256(content).digest(), size, colour, np.nan, np.nan
        pixels = read_image(path, least_side=1)
    except InputError as error:
        return str(error)
    extremes = (pixels.min(), pixels.max()) if deep else np.nan
    return hashlib.sha256(content).digest(), size, colour, extremes, pixels.max() if cut else np.nan
