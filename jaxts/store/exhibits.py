"""The stored form of a row that a page shows, and choosing the examples of each class."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxts.data.schema import Schema
from jaxts.data.tables.encoding import MOST_SHOWN, Column
from jaxts.data.tables.table import numbered
from jaxts.store.views import largest_classes

Exhibit = dict[str, Any]
"""Its "id", and any of "thumbnail", a data URL, "text" and "cells"."""


class Size(NamedTuple):
    side: int  # of a thumbnail
    letters: int  # of a text


SMALL, LARGE = Size(64, 300), Size(192, 3_000)  # as an example, and to be labelled
_MOST_CLASSES = 400  # with examples; at two thumbnails each they stay under 4 MB
_MOST_EXAMPLES = 4  # at each end of a class
_LONGEST_ID = 120


def columns_of(schema: Schema) -> Sequence[Column]:
    """The columns of a table, or one for each feature of an array."""
    if schema.encoding:
        return schema.encoding.columns
    return [*map(Column, schema.columns or numbered(schema.width))]


def readable_columns(schema: Schema) -> list[str]:
    """The names of the columns that a person can read. An embedding's would say nothing."""
    if not (schema.encoding or (schema.is_table and schema.width <= MOST_SHOWN)):
        return []
    return [column.name for column in columns_of(schema) if column.kind not in ("text", "list")]


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[:letters]}…"


def data_url(picture: Image.Image) -> str:
    kind, encoded = "png" if max(picture.size) <= 32 else "jpeg", io.BytesIO()
    picture.save(encoded, kind, quality=70)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"


def small(exhibit: Exhibit) -> Exhibit:
    """Of `SMALL` size."""
    exhibit = exhibit | {"id": exhibit["id"][-_LONGEST_ID:]}
    if "text" in exhibit:
        exhibit["text"] = shortened(exhibit["text"], SMALL.letters)
    if url := exhibit.get("thumbnail"):
        picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        if max(picture.size) > SMALL.side:
            picture.thumbnail((SMALL.side, SMALL.side))
            exhibit["thumbnail"] = data_url(picture)
    return exhibit


def examples_by_class(
    probabilities: np.ndarray, show: Callable[[np.ndarray], list[Exhibit]]
) -> list[dict[str, Any]]:
    """The "most" and the "least" confident rows of each "class". `show` takes their places."""
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    counts = np.bincount(predicted, minlength=probabilities.shape[1])
    classes = largest_classes(counts, _MOST_CLASSES)
    each = min(_MOST_EXAMPLES, _MOST_CLASSES // len(classes))
    by_confidence, ends = np.argsort(-confidence, kind="stable"), {}
    for index in classes.tolist():
        places = by_confidence[predicted[by_confidence] == index].tolist()
        top = min(each, (len(places) + 1) // 2)
        ends[index] = {"most": places[:top], "least": places[top:][::-1][:each]}
    wanted = [place for own in ends.values() for end in own.values() for place in end]
    shown = {
        place: small(exhibit) | {"confidence": float(confidence[place])}
        for place, exhibit in zip(wanted, show(np.array(wanted)), strict=True)
    }
    return [
        {"class": index, **{name: [shown[place] for place in end] for name, end in own.items()}}
        for index, own in ends.items()
    ]
