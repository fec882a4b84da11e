"""The nearest rows by FAISS, on the host.

Its exact search runs on the old OpenBLAS in its wheel, which is four times slower on a processor
that it does not know. So a large set is scanned as 4-bit codes, which needs no BLAS, and the best
hits are measured again.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np

_EXACT_CHUNK, _SCANNED_CHUNK = 2_048, 16_384  # rows
_MAX_THREADS = 16  # each holds a chunk and one of OpenBLAS's limited buffers
_SCANNED_WIDTHS = range(32, 513)  # fewer cost little, and more would overflow FAISS's 16-bit sums
_LEVELS = 4  # of each feature, so that two make a code
_LEVEL_ROWS = 1_024  # that set them
_HITS = 16  # of each chunk
_CHECKED = 16  # uniform points, and outlying rows; twice as many other rows
_OUTLYING_SHARE = 0.25  # of the rows, at most, taken to be like the outlying ones
_TOLERANCE = 0.0015  # of the Hopkins statistic: half of what is promised, as it is an estimate

_Found = tuple[np.ndarray, np.ndarray]  # [M, hits] squared distances and indices


@dataclasses.dataclass(frozen=True)
class Rows:
    """They are moved into the queries' frame a chunk at a time, to hold no second copy."""

    given: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def __getitem__(self, which: slice | np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # the caller turns non-finite rows into NaN
            chunk = self.given[which] - self.centre
            chunk /= self.scale
        return chunk


def nearest(queries: np.ndarray, rows: Rows, excluded: np.ndarray, *, exact: bool) -> np.ndarray:
    """For each query, the index of its nearest row other than the `excluded` one.

    Unless `exact`, some may be only nearly the nearest, if that hardly moves the Hopkins statistic.
    Its uniform points are the queries that exclude nothing.
    """
    count, width = rows.given.shape
    if not exact and count > _SCANNED_CHUNK and width in _SCANNED_WIDTHS:
        found = _by_scan(queries, rows, excluded)
        with np.errstate(invalid="ignore"):  # NaN fails the check
            if _shift_of_hopkins(queries, rows, excluded, found) <= _TOLERANCE:
                return found
    return _exactly(queries, rows, excluded)


def _exactly(queries: np.ndarray, rows: Rows, excluded: np.ndarray) -> np.ndarray:
    return _best(lambda chunk: faiss.knn(queries, rows[chunk], 2), rows, excluded, _EXACT_CHUNK)


def _by_scan(queries: np.ndarray, rows: Rows, excluded: np.ndarray) -> np.ndarray:
    """On the rows where they lie: it takes plain differences, which need no frame."""
    count = len(rows.given)
    sample = _in_pairs(rows.given[np.random.RandomState(0).randint(count, size=_LEVEL_ROWS)])
    # A grid of each feature's quarters serves as well as k-means, which would take longer than all.
    with np.errstate(invalid="ignore", over="ignore"):
        levels = np.sort(sample, axis=0).reshape(_LEVELS, -1, sample.shape[1]).mean(axis=1)
        queries = _in_pairs(queries * rows.scale + rows.centre)

    grid = np.array([*itertools.product(range(_LEVELS), repeat=2)])
    centroids = levels.T.reshape(-1, 2, _LEVELS)[:, [0, 1], grid].ravel()

    def search(which: slice) -> _Found:
        chunk, width = _in_pairs(rows.given[which]), queries.shape[1]
        index = faiss.IndexPQFastScan(width, width // 2, 4)
        faiss.copy_array_to_vector(centroids, index.pq.centroids)
        index.is_trained = True
        index.add(chunk)
        distances, hits = index.search(queries, _HITS)
        # The hits are measured again.
        arrays = map(faiss.swig_ptr, (distances, queries, chunk, hits))
        faiss.fvec_L2sqr_by_idx(*arrays, width, len(queries), _HITS)  # type: ignore[attr-defined]
        return distances, hits

    return _best(search, rows, excluded, math.ceil(count / math.ceil(count / _SCANNED_CHUNK)))


def _best(
    search: Callable[[slice], _Found], rows: Rows, excluded: np.ndarray, size: int
) -> np.ndarray:
    """Search the chunks side by side, with FAISS kept to one thread for each.

    That is much faster than FAISS's threads sharing one product. And on macOS, starting those can
    crash if another library, such as scikit-learn, has loaded its own OpenMP runtime.
    """

    def of_chunk(start: int) -> _Found:
        faiss.omp_set_num_threads(1)  # for this thread alone
        distances, hits = search(slice(start, start + size))
        indices = np.where(hits < 0, -1, hits + start)
        return _closest(np.where(indices == excluded[:, None], np.inf, distances), indices)

    with ThreadPoolExecutor(min(faiss.omp_get_max_threads(), _MAX_THREADS)) as threads:
        of_chunks = threads.map(of_chunk, range(0, len(rows.given), size))
        _, indices = _closest(*map(np.hstack, zip(*of_chunks, strict=True)))
    return indices[:, 0].astype(np.int32)


def _closest(distances: np.ndarray, indices: np.ndarray) -> _Found:
    """Each query's best hit. FAISS gives the index −1 where it has found none."""
    distances = np.where(indices < 0, np.inf, distances)
    best = distances.argmin(axis=1, keepdims=True)
    return np.take_along_axis(distances, best, 1), np.take_along_axis(indices, best, 1)


def _shift_of_hopkins(
    queries: np.ndarray, rows: Rows, excluded: np.ndarray, found: np.ndarray
) -> float:
    """How far `found` may move it, going by an exact search for some of the queries.

    Misses come in groups: rows beyond the grid, or in one cell of it. So the sample spans the whole
    range of distances, and the rows furthest out are added.
    """
    scanned = np.linalg.norm(queries - rows[found], axis=1)

    def spanning(own: np.ndarray, count: int) -> np.ndarray:
        return own[np.argsort(scanned[own])[np.linspace(0, len(own) - 1, count, dtype=int)]]

    points, drawn = np.flatnonzero(excluded < 0), np.flatnonzero(excluded >= 0)
    reach = np.linalg.norm(queries[drawn] - np.median(queries[drawn], axis=0), axis=1)
    outlying = np.resize(drawn[np.argsort(-reach)], _CHECKED)
    checked = np.concatenate([spanning(points, _CHECKED), outlying, spanning(drawn, 2 * _CHECKED)])
    best = _exactly(queries[checked], rows, excluded[checked])
    misses = scanned[checked] - np.linalg.norm(queries[checked] - rows[best], axis=1)
    of_u, of_outlying, of_w = map(np.mean, np.split(misses, [_CHECKED, 2 * _CHECKED]))
    u, w = scanned[points].mean(), scanned[drawn].mean()
    # Misses of the two kinds pull opposite ways, so the larger bounds their sum.
    return float(
        np.maximum(w * of_u, u * np.maximum(of_w, _OUTLYING_SHARE * of_outlying)) / (u + w) ** 2
    )


def _in_pairs(matrix: np.ndarray) -> np.ndarray:
    even = np.pad(matrix, [(0, 0), (0, 1)]) if matrix.shape[1] % 2 else matrix
    return np.ascontiguousarray(even, np.float32)
