"""Keeping the text of a table's categories out of the files that people pass on."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from jaxts.data.schema import Schema
from jaxts.data.tables.encoding import Encoding

Categories = Mapping[str, Sequence[str]]  # by the name of their column


def categories_of(schema: Schema) -> Categories:
    columns = schema.encoding.columns if schema.encoding else ()
    return {column.name: column.categories for column in columns if column.categories}


def concealed(schema: Schema) -> dict[str, Any]:
    """Give the stored `columns` and `encoding`, with a digest in place of each category."""
    if schema.encoding is None:
        return {"columns": schema.columns, "encoding": None}
    digests = {name: _digests(name, texts) for name, texts in categories_of(schema).items()}
    stored = _with(schema.encoding, schema.columns, digests)
    # Under another key, so that code which compares cells with them fails and does not misread.
    for column in stored["encoding"]["columns"]:
        column["digests"] = column.pop("categories")
    return stored


def revealed(config: dict[str, Any], categories: Categories) -> dict[str, Any]:
    """Undo `concealed` in the content of a `config.json`."""
    if not (stored := config["encoding"]):
        return config
    columns = [dict(column) for column in stored["columns"]]
    for column in columns:
        if column.pop("digests") != _digests(name := column["name"], categories.get(name, ())):
            raise ValueError(f"it is missing, or lacks this run's categories of {name!r}")
    encoding = Encoding.from_json(stored | {"columns": columns})
    return config | _with(encoding, config["columns"], categories)


def _digests(name: str, texts: Sequence[str]) -> list[str]:
    return [hashlib.sha256(f"{name}={text}".encode()).hexdigest()[:16] for text in texts]


def _with(encoding: Encoding, header: Sequence[str] | None, own: Categories) -> dict[str, Any]:
    columns = (
        dataclasses.replace(c, categories=tuple(own.get(c.name, ()))) for c in encoding.columns
    )
    encoding = dataclasses.replace(encoding, columns=tuple(columns))
    names = encoding.features if header and own else header
    return {"columns": names, "encoding": dataclasses.asdict(encoding)}
