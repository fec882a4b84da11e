"""Tables with typed columns, as pandas DataFrames hold them."""

from pathlib import Path
from typing import Any

from jaxts.data.dataset import listed
from jaxts.data.options import ReadOptions
from jaxts.data.tables.names import is_id_name
from jaxts.data.tables.table import Body, Table, title
from jaxts.errors import InputError


def read_frame(name: str, frame: Any, options: ReadOptions, folder: Path = Path()) -> Table:
    import pandas as pd

    index, unnamed = frame.index, isinstance(frame.columns, pd.RangeIndex)
    called = str(index.name)
    wanted = called in (options.label_column, options.id_column) or is_id_name(called)
    if wanted and index.name not in (None, *frame.columns):
        frame, unnamed = frame.reset_index(), False
    try:
        body = Body([own.infer_objects() if own.dtype == "O" else own for _, own in frame.items()])
    except UnicodeEncodeError as error:
        cause = "holds half of a character, such as a cut emoji; remove it"
        raise InputError(f"{name}: {listed([error.object])} {cause}") from None
    header = None if unnamed else tuple(map(title, frame.columns))
    only_counts = index.name is None and index.equals(pd.RangeIndex(len(index)))
    index = None if only_counts or called == options.label_column else index
    width = frame.shape[1]
    return Table(name, header, width, lambda _: body, folder, counts_from=1 - unnamed, index=index)
