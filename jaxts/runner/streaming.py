"""Feeding the loop from data that stays on the host or on disk."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from jaxts.data.arrays import size_in_bytes
from jaxts.methods.forward import Batch
from jaxts.runner.compilation import compiled
from jaxts.training.balance import UNGUIDED, Guide
from jaxts.training.loop import TrainingData, draw_rows
from jaxts.training.recipe import Recipe

_BYTES_IN_A_PIECE = 2**24


class Stream:
    """The batches that resident data would give, read one piece ahead on another thread.

    They depend only on the seed and the step, so there is no position to save.

    Attributes:
        seconds_waited: how long training has stood still for data.
    """

    def __init__(self, recipe: Recipe, data: TrainingData, guide: Guide = UNGUIDED) -> None:
        self._recipe, self._data, self._guide = recipe, data, guide
        step_bytes = 2 * recipe.plan.batch_size * size_in_bytes(data.source) // len(data.source)
        self._most_steps = max(1, _BYTES_IN_A_PIECE // step_bytes)
        self.seconds_waited = 0.0

    def pieces(self, first_step: int, count: int) -> Iterator[Batch]:
        """The batches of `count` steps, in stacks of one length so that one program serves."""
        length = next(n for n in range(min(count, self._most_steps), 0, -1) if count % n == 0)
        sizes = len(self._data.source), len(self._data.target)
        steps = np.arange(first_step, first_step + count, dtype=np.int32)
        drawn = jax.device_get(compiled(_draw_all, sizes)(self._recipe, self._guide, steps))
        source_rows, target_rows = (rows.reshape(count // length, -1) for rows in drawn)

        def read(piece: int) -> Batch:
            batch = Batch(
                self._data.source[source_rows[piece]],
                self._data.source_labels[source_rows[piece]],
                self._data.target[target_rows[piece]],
                self._guide.looked_up(target_rows[piece]),
            )
            return jax.tree.map(lambda rows: rows.reshape(length, -1, *rows.shape[1:]), batch)

        with ThreadPoolExecutor(1) as reader:
            upcoming = reader.submit(read, 0)
            for following in range(1, len(source_rows) + 1):
                asked = time.perf_counter()
                batches = upcoming.result()
                self.seconds_waited += time.perf_counter() - asked
                if following < len(source_rows):
                    upcoming = reader.submit(read, following)
                yield batches


def _draw_all(
    sizes: tuple[int, int], recipe: Recipe, guide: Guide, steps: jax.Array
) -> list[jax.Array]:
    return jax.vmap(lambda step: draw_rows(recipe.plan, sizes, guide, step))(steps)
