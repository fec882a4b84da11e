"""Arrays that are read a few rows at a time, so that they need not fit in memory."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

_VALUES_AT_ONCE = 2**22

Index = slice | np.ndarray


@dataclasses.dataclass(frozen=True)
class LazyRows:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], np.ndarray]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Index, /) -> np.ndarray:
        return self.read(rows)


Rows = np.ndarray | LazyRows


def on_disk(path: Path) -> LazyRows:
    """An `.npy` file. Each read maps it anew: a lasting map would keep its pages resident."""
    header = np.lib.format.open_memmap(path, "r")
    shape, dtype, offset = header.shape, header.dtype, header.offset
    order: Any = "C" if header.flags.c_contiguous else "F"

    def read(rows: Index) -> np.ndarray:
        return np.array(np.memmap(path, dtype, "r", offset, shape, order)[rows])

    return LazyRows(shape, dtype, read)


def mapped(function: Callable[[np.ndarray], np.ndarray], array: Rows) -> LazyRows:
    """`function`, which treats each row alone, applied to whichever rows are read."""
    first = function(array[:1])
    return LazyRows((len(array), *first.shape[1:]), first.dtype, lambda rows: function(array[rows]))


def converted(
    function: Callable[[Any], Any], array: Any, row_shape: tuple[int, ...], dtype: Any = np.float32
) -> Any:
    """As `mapped`, to rows that may be far smaller: a read takes its input in chunks.

    An array that is being traced, as for an export, is converted at once.
    """
    if is_traced(array):
        return function(array)

    def read(rows: Index) -> np.ndarray:
        return np.concatenate([function(part) for part in chunks(subset(array, rows))])

    return LazyRows((len(array), *row_shape), np.dtype(dtype), read)


def is_traced(array: Any) -> bool:
    return not isinstance(array, Rows)


def subset(array: Rows, rows: Index) -> LazyRows:
    kept = np.arange(*rows.indices(len(array))) if isinstance(rows, slice) else rows
    return LazyRows((len(kept), *array.shape[1:]), array.dtype, lambda rows: array[kept[rows]])


def concatenated(arrays: Sequence[Rows]) -> LazyRows:
    starts = np.cumsum([0, *map(len, arrays)])
    shape, dtype = arrays[0].shape[1:], np.result_type(*(array.dtype for array in arrays))

    def read(rows: Index) -> np.ndarray:
        places = np.arange(*rows.indices(starts[-1])) if isinstance(rows, slice) else rows
        owners = np.searchsorted(starts, places, "right") - 1
        found = np.empty((len(places), *shape), dtype)
        for owner in np.unique(owners):
            found[owners == owner] = arrays[owner][places[owners == owner] - starts[owner]]
        return found

    return LazyRows((int(starts[-1]), *shape), dtype, read)


def side_by_side(left: Rows, right: Rows) -> LazyRows:
    shape = len(left), left.shape[1] + right.shape[1]
    dtype = np.result_type(left.dtype, right.dtype)
    return LazyRows(shape, dtype, lambda rows: np.hstack([left[rows], right[rows]]))


def chunks(array: Rows, most_rows: int | None = None) -> Iterator[np.ndarray]:
    """All rows in order, a few million values at a time."""
    size = max(1, _VALUES_AT_ONCE // max(1, math.prod(array.shape[1:])))
    size = min(size, most_rows or size)
    return (array[start : start + size] for start in range(0, len(array), size))


def size_in_bytes(array: Rows) -> int:
    return math.prod(array.shape) * array.dtype.itemsize


def sample_rows(total: int, most: int) -> np.ndarray:
    """Drawn at random, since files are often sorted by class, but the same in every run."""
    return np.sort(np.random.RandomState(0).permutation(total)[:most])


def hold_out(labels: np.ndarray) -> np.ndarray:
    """A mask of a tenth of the rows, from 2 to 500. Each class keeps one to train on."""
    order = np.random.RandomState(0).permutation(len(labels))
    spare = np.delete(order, np.unique(labels[order], return_index=True)[1])
    return np.isin(np.arange(len(labels)), spare[: min(500, max(2, round(0.1 * len(labels))))])


def fingerprint(*arrays: Rows) -> str:
    """A digest that changes when any value, shape or type does."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(f"{array.dtype}{array.shape}".encode())
        for chunk in chunks(array):
            state.update(np.ascontiguousarray(chunk).data)
    return state.hexdigest()


def digest(content: Any) -> str:
    """Of anything that suits JSON."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
