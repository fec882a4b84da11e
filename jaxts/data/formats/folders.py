"""A folder of images: flat, or with a folder for each class."""

from pathlib import Path

import numpy as np

from jaxts.data.dataset import Dataset, listed
from jaxts.data.image_files import ImageFiles, is_image, list_names
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.errors import InputError

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def read_folder(folder: Path, use: LabelUse) -> Dataset:
    files = list(list_names(folder))
    names = [name for name in files if is_image(name)]
    others = [name for name in files if not is_image(name)]
    if not names:
        raise InputError(f"{folder}: holds no image files; it holds {listed(others, 3)}")
    labels, notes = labels_for(use, lambda: _folder_labels(folder, names, use))
    if others:
        notes += (f"{folder}: left out files that are not images: {listed(others, 3)}",)
    return Dataset(str(folder), ImageFiles(names, folder), labels, ids=names, notes=notes)


def _folder_labels(folder: Path, names: list[str], use: LabelUse) -> np.ndarray | None:
    """The first level at which the paths part, as Office-31 has `amazon/images/CLASS`."""
    above = [name.rpartition("/")[0] for name in names]
    parts = {path: path.split("/") if path else [] for path in set(above)}
    if len(parts) == 1 and (use == "optional" or not above[0]):
        if use == "optional":
            return None
        raise InputError(f"{folder}: needs labels; put the images in a folder for each class")
    level, depth = 0, max(map(len, parts.values()))
    while level < depth - 1 and len({tuple(p[: level + 1]) for p in parts.values()}) == 1:
        level += 1
    for name, path in zip(names, above, strict=True):
        if len(parts[path]) <= level:
            raise InputError(f"{folder}: {name!r} is not in a class folder, as other images are")
    classes = sorted({p[level] for p in parts.values()})
    if {name.lower() for name in classes} <= _SPLITS and depth > level + 1:
        raise InputError(f"{folder}: {listed(classes)} are splits, not classes; give one of them")
    found = [parts[path][level] for path in above]
    return checked_labels(str(folder), found, len(names), lambda row: repr(names[row]))
