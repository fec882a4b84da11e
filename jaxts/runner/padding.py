"""Rounding a set's size up, so that like data shares a compiled program."""

import math
from typing import Any

import numpy as np

from jaxts.candidates.linear import Sample
from jaxts.data.arrays import Rows, size_in_bytes
from jaxts.training.balance import Guessed, Guide
from jaxts.training.loop import TrainingData

# Of one domain. Less costs next to nothing, and more would cost more than compiling does.
_LEAST_BYTES, _MOST_BYTES = 2**24, 2**27
_ENOUGH_ROWS = 2**16  # however small they are
_SAMPLE_UNIT = 512  # rows


def padded(data: TrainingData) -> TrainingData:
    """The added rows lie beyond `sizes`, so no step draws one."""
    source, target = _room(data.source), _room(data.target)
    return TrainingData(
        extended(data.source, source),
        extended(data.source_labels, source),
        extended(data.target, target),
        data.scored,
        (np.int32(len(data.source)), np.int32(len(data.target))),
    )


def padded_for(data: TrainingData, guide: Guide) -> Guide:
    """With an entry for each row of the padded `data`."""
    source, target = (
        strata and strata._replace(order=extended(strata.order, len(rows)))
        for strata, rows in ((guide.source, data.source), (guide.target, data.target))
    )
    teacher = guide.teacher
    if isinstance(teacher, Guessed):
        teacher = teacher._replace(of_rows=extended(teacher.of_rows, len(data.target)))
    return Guide(source, target, teacher)


def padded_sample(rows: np.ndarray, labels: np.ndarray | None = None) -> Sample:
    count, room = len(rows), _room_of_a_sample(len(rows))
    padded_labels = None if labels is None else extended(labels, room)
    return Sample(extended(rows, room), np.arange(room) < count, padded_labels)


def _room_of_a_sample(count: int) -> int:
    """Here the added rows take time too, so a large set grows by an eighth at most."""
    unit = max(_SAMPLE_UNIT, 1 << max(0, count.bit_length() - 4))
    return math.ceil(count / unit) * unit


def _room(rows: Rows) -> int:
    row_bytes = size_in_bytes(rows) // len(rows)
    least = min(_LEAST_BYTES // row_bytes, _ENOUGH_ROWS)
    room = 1 << (max(len(rows), least) - 1).bit_length()
    return room if room * row_bytes <= _MOST_BYTES else len(rows)


def extended(rows: Rows, count: int) -> Any:
    if len(rows) == count:
        return rows
    whole = np.zeros((count, *rows.shape[1:]), rows.dtype)
    whole[: len(rows)] = rows[:]
    return whole
