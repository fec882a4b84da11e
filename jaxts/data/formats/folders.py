"""A folder of images: flat, or with a folder for each class."""

import collections
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jaxts.data.dataset import Dataset, listed
from jaxts.data.image_files import ImageFiles, is_image
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.errors import InputError

_SPLIT = r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev(?:elopment)?|eval(?:uation)?|holdout"
_SPLIT_NAME = re.compile(rf"(?:.*[-_ .=/])?({_SPLIT})(?:\d*|set|[-_ ./].*)", re.IGNORECASE)


def read_folder(folder: Path, files: list[str], use: LabelUse, level: int | None) -> Dataset:
    """`files` are the names below it, and `level` how far down the class folders are, from 1."""
    names = [name for name in files if is_image(name)]
    others = [name for name in files if not is_image(name)]
    if not names:
        advice = f"; to read tables, give {folder / '*.csv'}" * any(".csv" in n for n in others)
        raise InputError(f"{folder}: holds no image files; it holds {listed(others, 3)}{advice}")
    labels, notes = labels_for(use, lambda: _folder_labels(folder, names, use, level))
    if others:
        notes += (f"{folder}: left out files that are not images: {listed(others, 3)}",)
    images = ImageFiles([folder / name for name in names])
    return Dataset(str(folder), images, labels, ids=names, notes=notes)


def splits_among(names: Iterable[str]) -> list[str]:
    """A name for each split, if there are several. One alone may be a class, such as trains."""
    found = {split[1].lower(): name for name in names if (split := _SPLIT_NAME.fullmatch(name))}
    return sorted(found.values()) if len(found) > 1 else []


def _folder_labels(
    folder: Path, names: list[str], use: LabelUse, given: int | None
) -> np.ndarray | None:
    """By default the first level at which paths part, as Office-31 has `amazon/images/CLASS`."""
    above = [name.rpartition("/")[0] for name in names]
    parts = {path: path.split("/") if path else [] for path in set(above)}
    if len(parts) == 1 and (use == "optional" or not above[0]):
        if use == "optional":
            return None
        raise InputError(
            f"{folder}: needs labels; put the images in a folder for each class, or give a table "
            "of their names and labels as --source-labels"
        )
    level = given - 1 if given else _parting(list(parts.values()))
    for name, path in zip(names, above, strict=True):
        if len(parts[path]) <= level:
            raise InputError(f"{folder}: {name!r} is not in a class folder, as other images are")
    if not given:
        _check_are_classes(folder, list(parts.values()), level)
    found = [parts[path][level] for path in above]
    return checked_labels(str(folder), found, len(names), lambda row: repr(names[row]))


def _parting(paths: list[list[str]]) -> int:
    level, depth = 0, max(map(len, paths))
    while level < depth - 1 and len({tuple(path[: level + 1]) for path in paths}) == 1:
        level += 1
    return level


def _check_are_classes(folder: Path, paths: list[list[str]], level: int) -> None:
    tops = sorted({path[level] for path in paths})
    as_classes = f"if they are classes, give --class-level {level + 1}"
    if splits := splits_among(tops):
        raise InputError(
            f"{folder}: {listed(splits)} are splits, not classes; give one of them, or {as_classes}"
        )
    # Each domain holds the same class folders, perhaps below one such as images/.
    owners = collections.defaultdict(set)
    for top in tops:
        own = [path for path in paths if path[level] == top]
        inner = max(level + 1, _parting(own))
        for name in {path[inner] for path in own if len(path) > inner}:
            owners[name].add(top)
    shared = [name for name, own in owners.items() if len(own) > 1]
    if len(shared) > 1 and 2 * len(shared) >= len(owners) and not splits_among(shared):
        root = folder.joinpath(*paths[0][:level])
        sources = " ".join(f"--source {shlex.quote(str(root / top))}" for top in tops[:4])
        raise InputError(
            f"{folder}: {listed(tops, 4)} hold the same folders, {listed(sorted(shared), 4)}. "
            f"If the former are domains, give {sources}{' …' * (len(tops) > 4)}; "
            f"{as_classes} with --source {shlex.quote(str(folder))}"
        )
