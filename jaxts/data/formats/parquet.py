"""Parquet files, and folders of them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.faults import blamed_on
from jaxts.data.formats.frames import read_frame
from jaxts.data.layouts import check_loaded_size
from jaxts.data.options import ReadOptions
from jaxts.data.tables.table import Table

PARQUET = (".parquet", ".pq")


def read_parquet(path: Path, options: ReadOptions, parts: Sequence[str] = ()) -> Table:
    """A file, or the `parts` of a folder, whose subfolders such as `label=cat` are columns."""
    import pyarrow.dataset

    with blamed_on(path, "Parquet"):
        files = [str(path / part) for part in parts] or [str(path)]
        fragments = list(pyarrow.dataset.dataset(files).get_fragments())
        check_loaded_size(str(path), sum(_size(fragment.metadata) for fragment in fragments))
        # By default, the first part's columns and types would stand for all.
        schemas = [fragment.physical_schema for fragment in fragments]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
        frame = pyarrow.dataset.dataset(files, schema).to_table().to_pandas(date_as_object=False)
        # The folders' values stay text, since Arrow would take both 007 and 7 for the number 7.
        keys = dict.fromkeys(re.findall(r"([^/=]+)=[^/]*/", "/".join(parts)), "string")
        hive = pyarrow.dataset.partitioning(pyarrow.schema(keys), flavor="hive")
        folders = [pyarrow.dataset.get_partition_keys(hive.parse(part)) for part in parts]
        rows = [fragment.metadata.num_rows for fragment in fragments]
        for key in (key for key in keys if key not in schema.names):
            frame[key] = np.array([own.get(key) for own in folders], object).repeat(rows)
        for column, names in _class_names(schema.metadata or {}).items():
            if column in frame and frame[column].dtype.kind in "iu":
                frame[column] = frame[column].map(dict(enumerate(names)))
    return read_frame(str(path), frame, options, path.parent)


def _size(metadata: Any) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(place) for group in groups for place in range(group.num_columns))
    return sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """Hugging Face stores a class as its place among these, and a missing one as −1."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    described = ((column, kind) for column, kind in features.items() if isinstance(kind, dict))
    return {column: kind["names"] for column, kind in described if "names" in kind}
