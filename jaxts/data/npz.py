"""Reading `.npz` files with images in `x` and, optionally, labels in `y`."""

from pathlib import Path

import numpy as np

from jaxts.data.dataset import Dataset, from_arrays
from jaxts.errors import InputError


def read_npz(path: Path, *, with_labels: bool = True) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = archive.files
            x = archive.get("x")
            y = archive.get("y") if with_labels else None
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own
        cause = str(error)
        if "allow_pickle" in cause:
            cause = "it holds Python objects; save text labels as y.astype(str)"
        raise InputError(f"{path}: cannot be read as an .npz of plain arrays ({cause})") from None
    if x is None:
        raise InputError(f"{path}: has no array named x; it holds {', '.join(names) or 'nothing'}")
    return from_arrays(str(path), x, y)
