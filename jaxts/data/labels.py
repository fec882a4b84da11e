"""Class labels: whole numbers or text, with the same meaning in every format."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from jaxts.errors import InputError

Label = int | str
LabelUse = Literal["required", "optional", "ignored"]  # of a source, a target, an input to predict
Found = tuple[np.ndarray | None, tuple[str, ...]]  # labels, and notes for the user
Where = Callable[[int], str]  # names a row in a message

_MISSING = ("", "nan", "<NA>")  # what an empty cell becomes in a column of text
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}  # but only among numbers
_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")
_SCIENTIFIC = re.compile(r"[+-]?[0-9]\.[0-9]+[eE]\+0[0-9]")  # as numpy.savetxt writes integers
_AMOUNT = re.compile(r"-?[$€£¥₹]?(?!0\d)\d[\d.,]* ?[$€£¥₹%]?")
_MOST_GRADES = 12
_LIST = re.compile(r"[\[({].*[\])}]")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")


def meaning(label: Label) -> Label:
    """What labels are matched by: "7", "+7" and "7.0" mean 7, and "007" means itself."""
    text = unicodedata.normalize("NFC", str(label).strip())  # macOS decomposes folder names
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return text


def matched_by(label: Label) -> Label:
    """Its `meaning`, with True as 1: formats that have such a type give it as a number."""
    return {"false": 0, "true": 1}.get(str(label).lower(), meaning(label))


def is_placeholder(label: str) -> bool:
    return label.lower() in _PLACEHOLDERS


def may_be_measurements(classes: Sequence[Label]) -> bool:
    """Whether they are many amounts, and not classes that are numbered from 0 or 1."""
    texts, count = set(map(str, classes)), len(classes)
    are_numbered = texts <= set(map(str, range(count + 1)))
    return count > _MOST_GRADES and not are_numbered and all(map(_AMOUNT.fullmatch, texts))


def require_one_to_a_row(name: str, classes: Sequence[Label]) -> None:
    """Refuse a class that lists names, or that joins others which are classes by themselves."""
    parts = {}
    for text in map(str, classes):
        gaps = r"'\s*'|[|;,]" if "'" in text or not _LIST.fullmatch(text) else r"[|;,\s]+"
        parts[text] = [part.strip(" '\"[](){}") for part in re.split(gaps, text)]
    alone = {own[0] for own in parts.values() if len(own) == 1}
    for text, own in parts.items():
        if own[1:] and (alone.issuperset(own) or text.startswith(("['", '["', "{'"))):
            raise InputError(
                f"{name}: the label {text[:60]!r} gives several labels to a row, but jaxts "
                "predicts one class; give each row one plain label, or train a model for each"
            )


def joined_labels(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The labels of several inputs, in one spelling."""
    if len(parts) == 1 or all(part.dtype.kind in "iu" for part in parts):
        return np.concatenate(parts, dtype=None if len(parts) == 1 else np.int64, casting="unsafe")
    spellings: dict[Label, str] = {}
    names, rows = zip(*(np.unique(part, return_inverse=True) for part in parts), strict=True)
    spelt = ([spellings.setdefault(matched_by(x), str(meaning(x))) for x in own] for own in names)
    return np.concatenate([*map(np.take, spelt, rows)])


def labels_for(use: LabelUse, find: Callable[[], np.ndarray | None]) -> Found:
    """What `find` gives, if it is wanted. A fault in a target's labels must not stop training."""
    try:
        return None if use == "ignored" else find(), ()
    except InputError as error:
        if use == "required":
            raise
        return None, (f"{error}; its labels are not used",)


def checked_labels(name: str, y: Any, rows: int, where: Where = "row {} of y".format) -> np.ndarray:
    """[rows] integers if every label is one, and text otherwise."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError(f"{name}: y must hold one label for each of the {rows} rows") from None
    if labels.shape not in ((rows,), (rows, 1), (1, rows)):
        advice = "; take the argmax of one-hot labels" if labels.shape[:-1] == (rows,) else ""
        raise InputError(
            f"{name}: y must hold one label for each of the {rows} rows, "
            f"but has shape {list(labels.shape)}{advice}"
        )
    labels = labels.reshape(rows)
    if labels.dtype.kind in "OT":  # as pandas hands out a column
        given = ("" if label is None else label for label in labels)
        labels = np.array([own if isinstance(own, bytes | float) else str(own) for own in given])
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "backslashreplace")
    if labels.dtype.kind == "U":
        return _from_text(name, labels, where)
    if labels.dtype.kind in "iu":
        return labels
    if labels.dtype.kind not in "bf":
        raise InputError(f"{name}: y must hold whole numbers or text, not {labels.dtype}")
    numbers = labels.astype(np.float64)
    whole = (np.abs(numbers) < 2**63) & (numbers == np.round(numbers))
    if not whole.all():
        row = int(whole.argmin())
        raise InputError(f"{name}: {where(row)} is {labels[row]}, which is not a class label")
    return labels.astype(np.int64)


def _from_text(name: str, labels: np.ndarray, where: Where) -> np.ndarray:
    distinct, rows = np.unique(np.char.strip(labels), return_inverse=True)
    meanings = [meaning(label) for label in distinct]
    words = {label for label in meanings if isinstance(label, str)}
    if not words:
        return np.array(meanings, np.int64)[rows]
    gaps = len(words) < len(meanings) and all(map(is_placeholder, words))
    if (missing := np.isin(distinct, list(words) if gaps else _MISSING)[rows]).any():
        raise InputError(f"{name}: {where(int(missing.argmax()))} has no label")
    return distinct[rows]


def labels_by_line(name: str, cells: list[str], lines: list[int], use: LabelUse) -> Found:
    """From a file with a row on each of these lines. A target's may all lack a label."""
    if use == "optional" and not any(cells):
        return None, ()
    return labels_for(use, lambda: column_labels(name, cells, lambda row: f"line {lines[row]}"))


def column_labels(name: str, cells: Any, where: Where) -> np.ndarray:
    """Labels from a column of a file, where fractions are measurements rather than names."""
    labels = checked_labels(name, cells, len(cells), where)
    if labels.dtype.kind == "U" and all(map(_NUMBER.fullmatch, np.unique(labels))):
        checked_labels(name, labels.astype(np.float64), len(labels), where)
    return labels
