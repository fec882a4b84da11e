"""Rows as a person is shown them: a thumbnail, a text, or the cells of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from jaxts.data.arrays import chunks
from jaxts.data.dataset import Dataset
from jaxts.data.image_files import ImageFiles
from jaxts.data.schema import Schema
from jaxts.data.tables.encoding import as_written
from jaxts.data.transforms.framing import Framing
from jaxts.data.transforms.pixels import PixelRange
from jaxts.runner.columns import cells_of
from jaxts.store.exhibits import SMALL, Exhibit, Size, data_url, shortened

_LONGEST_CELL = 60


def exhibits(
    schema: Schema,
    domain: str,
    dataset: Dataset,
    rows: np.ndarray,
    size: Size = SMALL,
    columns: Sequence[str] = (),
) -> list[Exhibit]:
    own, parts = dataset.take(rows), dict[str, Any]()
    numbers = rows if own.numbers is None else own.numbers
    parts["id"] = [f"row {n}" for n in numbers] if own.ids is None else [*map(str, own.ids)]
    if pixels := schema.domain(domain).pixels:
        parts["thumbnail"] = _thumbnails(own, pixels, min(dataset.short_side, size.side))
    if own.texts is not None:
        starts = (" | ".join(text[: 4 * size.letters] for text in row) for row in own.texts)
        parts["text"] = [shortened(" ".join(text.split()), size.letters) for text in starts]
    if columns:
        parts["cells"] = [
            [shortened(as_written(cell), _LONGEST_CELL) for cell in row]
            for row in cells_of(schema, own, columns)
        ]
    return [dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True)]


def _thumbnails(images: Dataset, pixels: PixelRange, side: int) -> list[str]:
    """Each is framed as a square, and given its proportions back."""
    framed, x = Framing(side, images.width).apply(images.x, pixels), images.x
    sizes = x.sizes if isinstance(x, ImageFiles) else [x.shape[2:0:-1]] * len(x)
    squares = (unit for part in chunks(framed) for unit in part)
    found = []
    for unit, (width, height) in zip(squares, sizes, strict=True):
        grey_or_colour = unit[..., 0] if images.width == 1 else unit
        picture = Image.fromarray((255 * grey_or_colour.clip(0, 1)).round().astype(np.uint8))
        shape = (max(1, round(side * own / max(width, height))) for own in (width, height))
        found.append(data_url(picture.resize((next(shape), next(shape)))))
    return found
