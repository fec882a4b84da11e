"""Rounding a set's length and width up, so that like data shares a compiled program."""

import math
from typing import Any

import jax
import numpy as np

from jaxts.candidates.linear import Linear, Sample
from jaxts.data.arrays import Rows, size_in_bytes
from jaxts.models.network import Network
from jaxts.training.balance import Guessed, Guide
from jaxts.training.loop import TrainingData
from jaxts.training.recipe import Plan
from jaxts.training.step import TrainState

# Of one domain. Less costs next to nothing, and more would cost more than compiling does.
_LEAST_BYTES, _MOST_BYTES = 2**24, 2**27
_ENOUGH_ROWS = 2**16  # however small they are
_SAMPLE_UNIT = 512  # rows
_WIDTHS = (64, 128, 256)  # beyond these, the added columns would slow each step too much
_FEW_VALUES = 2**19  # in a widened set
_FEW_DRAWS = 2**17  # rows over all steps, which take less time than compiling does


def padded_width(width: int, rows: int) -> int | None:
    """The width that a small, narrow set of feature rows is padded to. None for any other."""
    return next((own for own in _WIDTHS if width <= own <= _FEW_VALUES // rows), None)


def training_width(network: Network, plan: Plan, data: TrainingData) -> int | None:
    """As `padded_width`, if the network's first layer is dense and its training is short."""
    takes_rows = network.architecture.is_dense() and network.architecture.backbone == "none"
    if not takes_rows or plan.steps * plan.batch_size > _FEW_DRAWS:
        return None
    return padded_width(network.channels, max(len(data.source), len(data.target)))


def widened_data(data: TrainingData, width: int) -> TrainingData:
    """The added columns hold zeros, so their weights get no gradient and stay zero too."""
    sets: Any = {
        name: widened(getattr(data, name), width) for name in ("source", "target", "scored")
    }
    return data._replace(**sets, width=np.int32(data.source.shape[1]))


def with_inputs(state: TrainState, width: int) -> TrainState:
    """The state with its first layer cut or padded to `width` inputs, in the optimiser too."""

    def resized(path: Any, leaf: Any) -> Any:
        name = jax.tree_util.keystr(path, simple=True, separator=".")
        return cut_or_padded(leaf, width) if name.endswith("encoder.dense1.kernel") else leaf

    return jax.tree.map_with_path(resized, state)


def padded(data: TrainingData) -> TrainingData:
    """The added rows lie beyond `sizes`, so no step draws one."""
    source, target = _room(data.source), _room(data.target)
    return data._replace(
        source=cut_or_padded(data.source, source),
        source_labels=cut_or_padded(data.source_labels, source),
        target=cut_or_padded(data.target, target),
        sizes=(np.int32(len(data.source)), np.int32(len(data.target))),
    )


def padded_for(data: TrainingData, guide: Guide) -> Guide:
    """With an entry for each row and column of the padded `data`."""
    source, target = (
        strata and strata._replace(order=cut_or_padded(strata.order, len(rows)))
        for strata, rows in ((guide.source, data.source), (guide.target, data.target))
    )
    teacher = guide.teacher
    if isinstance(teacher, Guessed):
        teacher = teacher._replace(of_rows=cut_or_padded(teacher.of_rows, len(data.target)))
    elif teacher is not None:
        teacher = with_kernel_of(teacher, data.target.shape[1])
    return Guide(source, target, teacher)


def with_kernel_of(linear: Linear, width: int) -> Linear:
    """The model with its kernel cut or padded to `width` inputs."""
    return linear._replace(kernel=cut_or_padded(linear.kernel, width))


def padded_sample(rows: np.ndarray, width: int, labels: np.ndarray | None = None) -> Sample:
    (count, columns), room = rows.shape, _room_of_a_sample(len(rows))
    padded_labels = None if labels is None else cut_or_padded(labels, room)
    whole = cut_or_padded(widened(rows, width), room)
    return Sample(whole, np.arange(room) < count, padded_labels, np.int32(columns))


def _room_of_a_sample(count: int) -> int:
    """Here the added rows take time too, so a large set grows by an eighth at most."""
    unit = max(_SAMPLE_UNIT, 1 << max(0, count.bit_length() - 4))
    return math.ceil(count / unit) * unit


def _room(rows: Rows) -> int:
    row_bytes = size_in_bytes(rows) // len(rows)
    least = min(_LEAST_BYTES // row_bytes, _ENOUGH_ROWS)
    room = 1 << (max(len(rows), least) - 1).bit_length()
    return room if room * row_bytes <= _MOST_BYTES else len(rows)


def filled_with_repeats(rows: np.ndarray, count: int) -> np.ndarray:
    """The rows, repeated from the first until there are `count`."""
    return rows if len(rows) == count else np.resize(rows, (count, *rows.shape[1:]))


def cut_or_padded(rows: Rows, count: int) -> Any:
    """The first `count` rows, with rows of zeros in place of any that are lacking."""
    if len(rows) >= count:
        return rows if len(rows) == count else rows[:count]
    whole = np.zeros((count, *rows.shape[1:]), rows.dtype)
    whole[: len(rows)] = rows[:]
    return whole


def widened(rows: Rows, width: int) -> np.ndarray:
    added = width - rows.shape[1]
    return np.pad(rows[:], [(0, 0), (0, added)]) if added else rows[:]
