"""Tables with typed columns: pandas DataFrames and Parquet files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.data.dataset import Dataset, listed
from jaxts.data.faults import blamed_on
from jaxts.data.formats.roles import Roles, Wanted, assign
from jaxts.data.labels import Where, column_labels, labels_for
from jaxts.data.layouts import LARGEST, check_loaded_size
from jaxts.errors import InputError


def read_parquet(path: Path, wanted: Wanted) -> Dataset:
    import pandas as pd
    import pyarrow.parquet

    with blamed_on(path, "Parquet"):
        size = pyarrow.parquet.read_metadata(path)
        check_loaded_size(str(path), 8 * size.num_rows * size.num_columns)
        frame = pd.read_parquet(path)
    return read_frame(str(path), frame, wanted)


def read_frame(name: str, frame: Any, wanted: Wanted) -> Dataset:
    import pandas as pd

    if frame.index.name in {wanted.label_column, wanted.id_column or "id"} - {None, *frame.columns}:
        frame = frame.reset_index()
    header = None if isinstance(frame.columns, pd.RangeIndex) else list(map(title, frame.columns))
    if header is None and wanted.label_column in set(map(str, frame.columns)):
        header = list(map(str, frame.columns))
    roles = roles_of(name, header, frame.shape[1], wanted)
    return from_columns(name, frame, header, roles, wanted, "row {}".format)


def title(cell: object) -> str:
    return " ".join(str(cell).split())


def roles_of(name: str, header: Sequence[str] | None, width: int, wanted: Wanted) -> Roles:
    if header is not None:
        return assign(name, header, wanted)
    if wanted.labels == "required":
        raise InputError(f"{name}: has no header; add one that names the label column 'label'")
    return assign(name, [f"column {place + 1}" for place in range(width)], Wanted("ignored"))


def from_columns(
    name: str, frame: Any, header: Sequence[str] | None, roles: Roles, wanted: Wanted, where: Where
) -> Dataset:
    def column(place: int) -> str:
        return f"column {header[place]!r}" if header else f"column {place + 1}"

    def read_labels() -> np.ndarray | None:
        if len(roles.labels) == 1:
            cells = frame.iloc[:, roles.labels[0]].to_numpy(object)
            return column_labels(name, cells, lambda r: f"{where(r)}, {column(roles.labels[0])}")
        if header and roles.labels:
            cause = f"any of {listed([header[place] for place in roles.labels])} could be the label"
        elif header and wanted.labels == "required":
            cause = f"needs labels, but none of {listed(header)} is named 'label'"
        else:
            return None
        raise InputError(f"{name}: {cause}; choose the column with --label-column")

    if not len(frame):
        raise InputError(f"{name}: has no rows")
    x = _numbers(frame.iloc[:, roles.features])
    if not (usable := np.abs(x) <= LARGEST).all():
        row, feature = divmod(int(usable.argmin()), x.shape[1])
        place = roles.features[feature]
        cause = _fault(frame.iat[row, place], x[row, feature], usable[:, feature].any())
        raise InputError(f"{name}: {where(row)}, {column(place)} {cause}")

    labels, notes = labels_for(wanted.labels, read_labels)
    columns = tuple(header[place] for place in roles.features) if header else None
    ids = None if roles.id is None else [str(cell) for cell in frame.iloc[:, roles.id].tolist()]
    return Dataset(name, x, labels, columns, ids, roles.notes + notes)


def _numbers(frame: Any) -> np.ndarray:
    """NaN stands for whatever is not a number."""
    import pandas as pd

    numeric = np.array([dtype.kind in "buif" for dtype in frame.dtypes])
    x = np.empty(frame.shape)
    x[:, numeric] = frame.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan)
    for place in np.flatnonzero(~numeric):  # through text, so that a date is not a number
        x[:, place] = pd.to_numeric(frame.iloc[:, place].map(title).astype(object), errors="coerce")
    return x


def _fault(cell: object, value: float, has_numbers: bool) -> str:
    text = title(cell)
    if text in ("", "nan", "None", "<NA>"):
        return "is blank or NaN; fill it in or remove the row"
    if not np.isnan(value):
        return f"holds {text}, which is infinite or too large for float32"
    advice = (
        "" if has_numbers else "; remove the column, or give it as --label-column or --id-column"
    )
    return f"holds {text[:40]!r}, which is not a plain number{advice}"
