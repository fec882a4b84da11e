"""Lists of `path label` lines, as Office-Home, VisDA and DomainNet ship them."""

import re
from collections.abc import Sequence
from pathlib import Path

from jaxts.data.dataset import Dataset
from jaxts.data.formats.text import Text
from jaxts.data.image_files import SUFFIXES, ImageFiles
from jaxts.data.labels import LabelUse, labels_by_line
from jaxts.errors import InputError

# The path ends at its extension, so both it and the label may hold spaces.
_ENDING = "|".join(map(re.escape, SUFFIXES))
_LINE = re.compile(rf'"?(.+(?:{_ENDING}))"?(?:[\s,;]+(.*))?', re.IGNORECASE)


def is_image_list(lines: Sequence[str]) -> bool:
    """By the first of them that is no comment. A table of images starts with its header."""
    return bool(_LINE.fullmatch(next((line for line in lines if not _is_comment(line)), "")))


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def root_of(folder: Path, first: str) -> Path:
    """Lists are often kept in a folder of their own, such as image_list/, beside the images."""
    roots = (folder, folder.resolve().parent)
    return next((root for root in roots if (root / first).is_file()), folder)


def _is_comment(line: str) -> bool:
    return line == "#" or line.startswith("# ")


def read_image_list(text: Text, use: LabelUse) -> Dataset:
    path, numbers, names, cells = text.path, [], [], []
    for number, line in text.numbered_lines():
        if _is_comment(line):
            continue
        if not (found := _LINE.fullmatch(line)):
            raise InputError(f"{path}: line {number}, {line[:60]!r}, does not name an image file")
        numbers.append(number)
        names.append(found[1].replace("\\", "/"))
        cells.append(unquoted(found[2] or ""))
    labels, notes = labels_by_line(str(path), cells, numbers, use)
    root = root_of(path.parent, names[0])
    images = ImageFiles([root / name for name in names])
    return Dataset(str(path), images, labels, ids=names, notes=text.notes + notes)
