"""The classes' shares of each domain, and those that adapting has changed."""

from typing import Any

import numpy as np

_MOST_ROWS = 20
_LEAST_ROWS, _FACTOR = 5, 1.5  # a change is large if it has this many rows and this ratio
_FAR = 0.1  # of the target; a change of this size is large at any ratio


def compared(
    names: list[str], source: np.ndarray, predicted: np.ndarray, unadapted: np.ndarray | None
) -> dict[str, Any]:
    """Each array holds [K] counts. `unadapted` is of the same target rows as `predicted`."""
    counts = [source, predicted] if unadapted is None else [source, predicted, unadapted]
    shares = np.array([own / own.sum() for own in counts])
    changed = [] if unadapted is None else _changed(unadapted, predicted)
    by_gap = np.argsort(-np.ptp(shares, axis=0), kind="stable").tolist()
    shown = sorted([*dict.fromkeys([*changed, *by_gap])][:_MOST_ROWS])
    return {
        "balance": [(names[index], shares[:, index]) for index in shown],
        "largest_share": shares.max(),
        "changed": [(names[index], shares[2, index], shares[1, index]) for index in changed],
        "rows": int(predicted.sum()),
    }


def _changed(before: np.ndarray, after: np.ndarray) -> list[int]:
    """The classes whose share has changed much. Those that shrank, the larger risk, come first."""
    fewer, more = np.minimum(before, after), np.maximum(before, after)
    gaps = more - fewer
    is_large = (gaps >= _LEAST_ROWS) & ((more >= _FACTOR * fewer) | (gaps >= _FAR * after.sum()))
    order = np.lexsort((-gaps / np.sqrt(more.clip(1)), after > before))
    return order[is_large[order]].tolist()
