"""Several inputs as one data set."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from jaxts.data.arrays import Rows, chunks, concatenated
from jaxts.data.dataset import Dataset, RowId
from jaxts.data.image_files import Encoded, ImageFiles
from jaxts.data.labels import joined_labels
from jaxts.data.layouts import check_loaded_size
from jaxts.data.transforms.pixels import BYTES, PixelRange
from jaxts.errors import InputError


def joined(parts: Sequence[Dataset]) -> Dataset:
    """It has labels if all of them have."""
    if len(parts) == 1:
        return parts[0]
    first, names = parts[0], [part.name for part in parts]
    most = max(parts, key=lambda part: part.text_count)
    for part in parts:
        if part.is_table != first.is_table:
            table, images = (part, first) if part.is_table else (first, part)
            raise InputError(f"{table.name}: holds feature rows, but {images.name} holds images")
        if part.text_count < most.text_count:
            raise InputError(f"{part.name}: holds only numbers, but {most.name} has free text")
    x: Rows | ImageFiles
    if first.is_table:
        first = max(
            parts, key=lambda p: (not p.open_width, p.columns is not None, p.open_width * p.width)
        )
        like_first = first.columns, first.width, first.name
        parts = [part.with_columns(*like_first, may_cut=first.open_width) for part in parts]
        x = concatenated([part.table for part in parts])
    else:
        x = _images(parts)
    labels = [part.labels for part in parts if part.labels is not None]
    texts = [part.texts for part in parts if part.texts is not None]
    cells = [part.cells for part in parts if part.cells is not None]
    alike = len(cells) == len(parts) and len({own.shape[1] for own in cells}) == 1
    lacking = sum((Counter(dict.fromkeys(p.lacking, len(p))) for p in parts), Counter[str]())
    return dataclasses.replace(
        first,
        name=" + ".join(names if len(names) < 4 else [names[0], f"{len(names) - 1:,} more"]),
        x=x,
        labels=joined_labels(labels) if len(labels) == len(parts) else None,
        ids=_ids(parts),
        texts=np.concatenate(texts) if texts else None,
        cells=concatenated(cells) if alike else None,
        notes=tuple(note for part in parts for note in part.notes),
        lacking=tuple(column for column, rows in lacking.items() if 2 * rows > len(x)),
    )


def _ids(parts: Sequence[Dataset]) -> list[RowId]:
    """Their own if those tell all rows apart, and else with the input's name in front."""
    own = [(part.name, row_id) for part in parts for row_id in part.ids or range(len(part))]
    if len({str(row_id) for _, row_id in own}) == len(own):
        return [row_id for _, row_id in own]
    return [f"{name}:{row_id}" for name, row_id in own]


def _images(parts: Sequence[Dataset]) -> Rows | ImageFiles:
    arrays = [part.x for part in parts if not isinstance(part.x, ImageFiles)]
    if len(arrays) == len(parts) and len({array.shape[1:] for array in arrays}) == 1:
        first, *others = map(PixelRange.of, arrays)
        if all(other.span and first.same_units_as(other) for other in others):
            return concatenated(arrays)
    return ImageFiles.joined([_as_files(part.name, part.x) for part in parts])


def _as_files(name: str, images: Rows | ImageFiles) -> ImageFiles:
    """At 8 bits, to go with images of other sizes or units."""
    if isinstance(images, ImageFiles):
        return images
    count, height, width, channels = images.shape
    check_loaded_size(name, count * height * width * channels)
    pixels = PixelRange.of(images)
    pixels = BYTES if images.dtype == np.uint8 and pixels.same_units_as(BYTES) else pixels
    start = b"P%d %d %d 255\n" % (5 if channels == 1 else 6, width, height)  # a PGM or PPM header
    span = pixels.span or 1
    scaled = (255 * (part.astype(float) - pixels.low) / span for part in chunks(images))
    each = (image.tobytes() for part in scaled for image in part.round().astype(np.uint8))
    return ImageFiles([Encoded(f"{name}, row {row}", start + own) for row, own in enumerate(each)])
