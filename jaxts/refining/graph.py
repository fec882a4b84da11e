"""Links between target rows that are alike, along which a label spreads."""

import functools

import numpy as np
import scipy.linalg
import scipy.sparse

_NEIGHBOURS = 7
_REACH = 0.93  # the share of a value that each step passes on
_NARROW = 32  # features
_COMPONENTS = 64


def standardized(rows: np.ndarray) -> np.ndarray:
    """Centred, with a mean squared length of 1."""
    return (rows - rows.mean(axis=0)) / spread_of(rows)


def spread_of(rows: np.ndarray) -> float:
    return float(np.sqrt(rows.var(axis=0, dtype=np.float64).sum())) or 1.0


class Graph:
    """Rows are near by cosine if they are wide, and by distance if narrow, as for the teacher."""

    def __init__(self, rows: np.ndarray, classes: int) -> None:
        rows, total = standardized(rows), len(rows)
        floor = _NARROW / rows.shape[1]
        self._rows = rows = rows / np.sqrt(np.square(rows).sum(axis=1, keepdims=True) + floor)
        count = min(total - 1, max(2, min(_NEIGHBOURS, total // (2 * classes))))
        distances = np.square(rows).sum(axis=1) / 2 - rows @ rows.T
        np.fill_diagonal(distances, np.inf)
        ends = np.arange(total).repeat(count), distances.argpartition(count - 1)[:, :count].ravel()
        links = scipy.sparse.csr_array((np.ones(total * count, "f"), ends), (total, total))
        links += links.T
        share = scipy.sparse.diags_array(links.sum(axis=1) ** -0.5)  # or hubs would decide for all
        self._step = share @ links @ share

    def likeness(self, places: np.ndarray) -> np.ndarray:
        """[N, len(places)] columns of the kernel (I − reach · S)⁻², scaled to a diagonal of 1."""
        return self._diffused @ self._diffused[places].T

    @functools.cached_property
    def layout(self) -> np.ndarray:
        """[N, D] leading components, averaged over neighbours so that clusters draw together."""
        from sklearn.utils.extmath import randomized_svd  # takes a second to import

        left, values, _ = randomized_svd(self._rows, _COMPONENTS, n_iter=2, random_state=0)
        start = places = left * values
        for _ in range(6):
            places = 0.2 * start + 0.8 * (self._step @ places)
        return standardized(places)

    @functools.cached_property
    def _diffused(self) -> np.ndarray:
        system = np.eye(len(self._rows), dtype="f") - _REACH * self._step.toarray()
        inverse = scipy.linalg.inv(system, overwrite_a=True)
        return inverse / np.linalg.norm(inverse, axis=1, keepdims=True)
