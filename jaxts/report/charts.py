"""The geometry of the charts. The template draws them as SVG, and escapes their text."""

import contextlib
import importlib
import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxts.store.views import COLORED_CLASSES, View, largest_classes

LEFT, RIGHT, TOP, BOTTOM = 46, 310, 8, 150  # the plotting area of a curve
SIDE = 300  # of a scatter plot
_MOST_POINTS = 300
# Paul Tol's muted scheme, which people with any kind of colour blindness can tell apart.
_CLASS_COLORS = (
    *("#332288", "#cc6677", "#117733", "#ddcc77", "#88ccee"),
    *("#882255", "#44aa99", "#999933", "#aa4499", "#000000"),
)
LETTERS = "ABCDEFGHIJ"
_OTHER_COLOR = "#c8c8c8"

Series = Sequence[tuple[int, float]]


class Marks(NamedTuple):
    """Steps to point out on each curve."""

    last: int
    too_early: float  # before it, no checkpoint can be chosen
    saturation: int | None
    chosen: int


def curve(title: str, series: Series, baseline: Series, marks: Marks) -> dict[str, Any]:
    series, baseline = (_thinned(points, marks.chosen) for points in (series, baseline))
    values = [value for _, value in (*series, *baseline)] or [0.0]
    ticks = _ticks(min(values), max(values))
    last = max([marks.last, *(step for step, _ in baseline)])

    def x(step: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * step / last, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    return {
        "title": title,
        "line": [(x(step), y(value)) for step, value in series],
        "baseline": [(x(step), y(value)) for step, value in baseline],
        "y_ticks": [(y(tick), f"{tick:.5g}") for tick in ticks],
        "x_ticks": [(x(step), f"{step:,}") for step in sorted({0, last // 2, last})],
        "too_early": x(marks.too_early),
        "saturation": marks.saturation and x(marks.saturation),
        "chosen": [(x(step), y(value)) for step, value in series if step == marks.chosen],
    }


def _thinned(series: Series, kept_step: int) -> Series:
    stride = max(1, math.ceil(len(series) / _MOST_POINTS))
    return [
        (step, value)
        for index, (step, value) in enumerate(series)
        if math.isfinite(value) and (index % stride == 0 or step in (kept_step, series[-1][0]))
    ]


def _ticks(low: float, high: float) -> list[float]:
    """Round values that span the range."""
    span = max(high - low, 1e-3 * abs(high), 1e-9)
    unit = 10 ** math.floor(math.log10(span / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= span / 4)
    first = math.floor(low / step)
    return [step * n for n in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def class_colors(counts: np.ndarray) -> dict[int, str]:
    largest = largest_classes(counts, COLORED_CLASSES)
    return dict(zip(largest.tolist(), _CLASS_COLORS, strict=False))


def scatter(view: View, target_classes: np.ndarray, colors: dict[int, str]) -> dict[str, Any]:
    places = embed(np.concatenate([view.source_features, view.target_features]))
    places = 10 + (SIDE - 20) * (places - places.min(axis=0)) / (np.ptp(places, axis=0) + 1e-12)
    classes = np.concatenate([view.source_labels, target_classes])
    sources = len(view.source_labels)
    points = [
        {"x": x, "y": y, "target": row >= sources, "color": colors.get(index, _OTHER_COLOR)}
        for row, ((x, y), index) in enumerate(
            zip(places.round(1).tolist(), classes.tolist(), strict=True)
        )
    ]
    # A letter on each class, so that nothing rests on colour alone.
    letters = [
        (LETTERS[place], *np.median(places[:sources][view.source_labels == index], axis=0).round(1))
        for place, index in enumerate(colors)
        if index in view.source_labels
    ]
    return {"points": sorted(points, key=lambda p: p["color"] != _OTHER_COLOR), "letters": letters}


def prepare_embedding() -> None:
    """Import its library on a spare core, while programs compile."""

    def load() -> None:
        with contextlib.suppress(Exception):  # Python may be exiting; `embed` meets any other fault
            importlib.import_module("sklearn.manifold")

    threading.Thread(target=load).start()


def embed(features: np.ndarray) -> np.ndarray:
    """t-SNE to two dimensions."""
    from sklearn.manifold import TSNE  # takes over a second to import

    centred = np.nan_to_num(features - features.mean(axis=0, dtype=np.float64))
    if not centred.any():
        return np.zeros((len(features), 2))
    tsne = TSNE(perplexity=min(30, len(features) / 4), max_iter=400, random_state=0)
    return tsne.fit_transform(centred / np.abs(centred).max()).astype(np.float64)
