"""Tables with typed columns: pandas DataFrames and Parquet files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxts.data.dataset import listed
from jaxts.data.faults import blamed_on
from jaxts.data.layouts import check_loaded_size
from jaxts.data.options import ReadOptions
from jaxts.data.tables.names import is_id_name
from jaxts.data.tables.table import Body, Table, title
from jaxts.errors import InputError

PARQUET = (".parquet", ".pq")


def read_parquet(path: Path, options: ReadOptions, parts: Sequence[str] = ()) -> Table:
    """A file, or the `parts` of a folder, whose subfolders such as `label=cat` are columns."""
    import pyarrow.dataset

    with blamed_on(path, "Parquet"):
        files = [str(path / part) for part in parts] or [str(path)]
        layout = {"partitioning": "hive", "partition_base_dir": str(path)} if parts else {}
        dataset = pyarrow.dataset.dataset(files, **layout)
        fragments = list(dataset.get_fragments())
        check_loaded_size(str(path), sum(_size(fragment.metadata) for fragment in fragments))
        # By default, the first part's columns and types would stand for all.
        schemas = [dataset.schema, *(fragment.physical_schema for fragment in fragments[1:])]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
        found = pyarrow.dataset.dataset(files, schema, **layout).to_table()
        frame = found.to_pandas(date_as_object=False)
        for column, names in _class_names(schema.metadata or {}).items():
            if column in frame and frame[column].dtype.kind in "iu":
                frame[column] = frame[column].map(dict(enumerate(names)))
    return read_frame(str(path), frame, options, path.parent)


def read_frame(name: str, frame: Any, options: ReadOptions, folder: Path = Path()) -> Table:
    import pandas as pd

    index, unnamed = frame.index, isinstance(frame.columns, pd.RangeIndex)
    called = str(index.name)
    wanted = called in (options.label_column, options.id_column) or is_id_name(called)
    if wanted and index.name not in (None, *frame.columns):
        frame, unnamed = frame.reset_index(), False
    try:
        body = Body([_plain(series) for _, series in frame.items()])
    except UnicodeEncodeError as error:
        cause = "holds half of a character, such as a cut emoji; remove it"
        raise InputError(f"{name}: {listed([error.object])} {cause}") from None
    header = None if unnamed else tuple(map(title, frame.columns))
    only_counts = index.name is None and index.equals(pd.RangeIndex(len(index)))
    index = None if only_counts or called == options.label_column else index
    width = frame.shape[1]
    return Table(name, header, width, lambda _: body, folder, counts_from=1 - unnamed, index=index)


def _plain(series: Any) -> Any:
    return series.infer_objects() if series.dtype == object else series


def _size(metadata: Any) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(place) for group in groups for place in range(group.num_columns))
    return sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """Hugging Face stores a class as its place among these, and a missing one as −1."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    described = ((column, kind) for column, kind in features.items() if isinstance(kind, dict))
    return {column: kind["names"] for column, kind in described if "names" in kind}
