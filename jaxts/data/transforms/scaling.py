"""Scaling feature rows, whatever the units of their columns, to a typical length of 1."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxts.data.arrays import Rows, chunks, sample_rows

_SAMPLED_VALUES = 2**23
_FEWEST_SAMPLED_ROWS = 64
_NARROW = 32  # features
_COLUMNS_WORTH = 24  # an embedding's variance; its hundreds would drown the columns beside it
_ROUNDING = 2**-21  # of a value: four steps of float32
_RESIDUE = 1e-12  # what float64 leaves of a sum that should be 0
_FAR = 0.5  # a squared distance, as a share of the source's variance


class Scaling(NamedTuple):
    """`gain · asinh((x − centre) / spread)`, with each row then drawn towards length 1.

    The asinh tames counts, long tails and outliers.
    """

    centre: np.ndarray  # [D] float64
    spread: np.ndarray  # [D] float64
    gain: np.ndarray  # [D] float32; 0 for a column that is left out

    @classmethod
    def of(
        cls, rows: Rows, like: "Scaling | None" = None, embeddings: Sequence[slice] = ()
    ) -> Self:
        """The centre is the median, and the spread the geometric mean of the distances from it.

        Distances within rounding do not count, so a rare word is not blown up as it would be by
        its standard deviation. `like` is the source's scaling: a column that it leaves out has
        untrained weights, and is left out here too. One that is constant only here, and may not be
        in new rows, takes its spread.

        The columns of each of the `embeddings`, which have length 1, keep their proportions.
        """
        most = max(_FEWEST_SAMPLED_ROWS, _SAMPLED_VALUES // rows.shape[1])
        sample = rows[sample_rows(len(rows), most)].astype(np.float64)
        centre = np.quantile(sample, 0.5, axis=0, method="lower")
        logs, counts = np.zeros((2, len(centre)))
        rounding = np.minimum(_ROUNDING * np.abs(centre), 0.5)  # whole numbers are exact
        for column in np.flatnonzero(((span := np.ptp(sample, axis=0)) > 0) & (span < _RESIDUE)):
            if 5 * len(np.unique(sample[:, column])) < len(sample):  # tiny units seldom repeat
                rounding[column] = _RESIDUE
        for chunk in chunks(rows):
            distances = np.abs(chunk - centre)
            distances *= distances > rounding
            counts += np.count_nonzero(distances, axis=0)
            logs += np.log(distances, out=distances, where=distances > 0).sum(axis=0)
        spread = np.exp(logs / np.maximum(counts, 1))
        used = counts > 0
        if like is not None:
            spread, used = np.where(used, spread, like.spread), like.gain > 0
        used = used.astype(np.float64)
        for block in embeddings:  # a spread that far exceeds their values leaves them linear
            spread[block] = 1
            used[block] *= np.sqrt(_COLUMNS_WORTH / (sample[:, block].var(axis=0).sum() or 1))
        length = np.sqrt(cls(centre, spread, used)._by_column(sample).var(axis=0).sum())
        return cls(centre, spread, (used / (length or 1)).astype(np.float32))

    def apply(self, rows: Any) -> Any:
        """As float32. Exports trace it."""
        scaled = self._by_column(rows)
        # A long review would otherwise cluster with other long ones, whatever it says. The floor
        # keeps the length of a narrow row, where it carries much of the information.
        floor = _NARROW / scaled.shape[1]
        return scaled * ((1 + floor) / ((scaled**2).sum(axis=1, keepdims=True) + floor)) ** 0.5

    def is_far(self, source: Rows, labels: np.ndarray, target: Rows) -> bool:
        """Whether the target lies further off than any mix of the source's classes would."""
        rows, others = (
            sample_rows(len(r), _SAMPLED_VALUES // r.shape[1] + _FEWEST_SAMPLED_ROWS)
            for r in (source, target)
        )
        scaled, wanted = self.apply(source[rows]), self.apply(target[others]).mean(axis=0)
        members = np.unique(labels[rows], return_inverse=True)[1]
        gaps = np.zeros((members.max() + 1, scaled.shape[1]))
        np.add.at(gaps, members, scaled - wanted)
        gaps /= np.bincount(members)[:, None]
        nearest = gaps.mean(axis=0)
        for step in range(100):  # Frank and Wolfe's method, over the hull of the class means
            nearest += 2 / (step + 3) * (gaps[np.argmin(gaps @ nearest)] - nearest)
        return bool(nearest @ nearest > _FAR * scaled.var(axis=0).sum())

    def _by_column(self, rows: Any) -> Any:
        xp = rows.__array_namespace__()
        return self.gain * xp.asinh((rows - self.centre) / self.spread).astype("f")
