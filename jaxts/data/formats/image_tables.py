"""Tables with a column of images: their paths, or their bytes as Hugging Face stores them."""

from typing import Any

import numpy as np

from jaxts.data.dataset import Dataset, listed
from jaxts.data.formats.image_lists import root_of
from jaxts.data.image_files import Encoded, ImageFiles, is_image, is_image_content
from jaxts.data.tables.cells import Cells
from jaxts.data.tables.roles import Sorted
from jaxts.errors import InputError

_FEW_NUMBERS = 8  # columns that may describe an image; more are likely its features


def images_in(found: Sorted, *, expected: bool, with_id: bool) -> Dataset | None:
    """None if it is a table of features. Images are `expected` if the source had them.

    `with_id` lets a column that was taken for the id, such as image_id, hold them.
    """
    table = found.table
    numeric = sum(cells.series.dtype.kind in "iuf" for cells in found.cells.values())
    shown = {name: cells for name, cells in found.cells.items() if _shows_images(cells)}
    may_be_id = found.id and with_id and not shown and (expected or numeric <= _FEW_NUMBERS)
    if may_be_id and _shows_images(cells := found.others[str(found.id)]):
        first = _unpacked(cells.first)[0]
        if (root_of(table.folder, first) / first).is_file() and (found.id != "id" or not numeric):
            shown = {str(found.id): cells}
    if not shown:
        return None
    if len(shown) > 1:
        cause = f"any of {listed(list(shown))} could be the images"
        raise InputError(f"{table.name}: {cause}; give the others as --ignore-column")
    ((column, cells),) = shown.items()
    files, contents = zip(*map(_unpacked, cells.series), strict=True)
    if (blank := np.array([not any(pair) for pair in zip(files, contents, strict=True)])).any():
        raise cells.fault(blank, "holds no image")
    root = root_of(table.folder, files[0])
    exists = contents[0] or (root / files[0]).is_file()
    if numeric > _FEW_NUMBERS and not (expected or contents[0]):
        if not exists:
            return None  # they name the rows of a table of features
        raise InputError(
            f"{table.name}: holds both images and {numeric:,} columns of numbers; give "
            f"--id-column {column} to train on the numbers, or --ignore-column for them"
        )
    if not exists:
        advice = "paths start from the table's folder; if they only name rows, give --id-column"
        raise cells.fault(np.array([True]), f"names {{}}, which does not exist; {advice}")
    stored = [
        Encoded(f"{table.name}, row {row}", data) if data else root / file
        for row, (file, data) in enumerate(zip(files, contents, strict=True))
    ]
    ids = found.ids or (list(files) if all(files) else None)
    images = Dataset(table.name, ImageFiles(stored), found.labels, ids=ids, notes=found.notes)
    others = [name for name in found.cells if name != column]
    note = f"left out the columns beside its images: {listed(others)}"
    return images.noted(note) if others else images


def _shows_images(cells: Cells) -> bool:
    if cells.series.dtype.kind != "O":
        return False
    file, content = _unpacked(cells.first)
    return is_image_content(content) if content else is_image(file)


def _unpacked(cell: Any) -> tuple[str, bytes]:
    """The path and the content. Either may be empty."""
    if isinstance(cell, dict):
        return cell.get("path") or "", cell.get("bytes") or b""
    if isinstance(cell, bytes):
        return "", cell
    is_path = isinstance(cell, str) or hasattr(cell, "__fspath__")
    return str(cell).strip().replace("\\", "/") if is_path else "", b""
