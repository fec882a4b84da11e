"""Lists of `path label` lines, as Office-Home, VisDA and DomainNet ship them."""

import re
from pathlib import Path

import numpy as np

from jaxts.data.dataset import Dataset
from jaxts.data.formats.lines import numbered_lines, unquoted
from jaxts.data.image_files import SUFFIXES, ImageFiles
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.errors import InputError

# The path ends at its extension, so both it and the label may hold spaces.
_ENDING = "|".join(map(re.escape, SUFFIXES))
_LINE = re.compile(rf'"?(.+(?:{_ENDING}))"?(?:[\s,;]+(.*))?', re.IGNORECASE)


def is_listed_image(line: str) -> bool:
    return bool(_LINE.fullmatch(line))


def read_image_list(path: Path, use: LabelUse) -> Dataset:
    numbers, names, cells = [], [], []
    for number, line in numbered_lines(path):
        if line == "#" or line.startswith("# "):
            continue
        if not (found := _LINE.fullmatch(line)):
            raise InputError(f"{path}: line {number}, {line[:60]!r}, does not name an image file")
        numbers.append(number)
        names.append(found[1].replace("\\", "/"))
        cells.append(unquoted(found[2] or ""))

    # Lists are often kept in a folder of their own, such as image_list/, beside the images.
    roots = (path.parent, path.absolute().parent.resolve().parent)
    root = next((root for root in roots if (root / names[0]).is_file()), roots[0])
    for number, name in zip(numbers, names, strict=True):
        if not (root / name).is_file():
            raise InputError(
                f"{path}: line {number} names {root / name}, which does not exist; paths start "
                "from the list's folder, or all from the one above it"
            )

    def read_labels() -> np.ndarray | None:
        if use == "optional" and not any(cells):
            return None
        return checked_labels(str(path), cells, len(cells), lambda row: f"line {numbers[row]}")

    labels, notes = labels_for(use, read_labels)
    return Dataset(str(path), ImageFiles(names, root), labels, ids=names, notes=notes)
