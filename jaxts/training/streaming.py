"""Feeding the loop from data that stays on the host or on disk."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np

from jaxts.data.arrays import size_in_bytes
from jaxts.methods.base import Batch
from jaxts.training.loop import Plan, TrainingData, draw_rows

_BYTES_IN_A_PIECE = 2**24
_RESIDENT_ON_CPU = 2**27  # streaming costs a CPU next to nothing
_RESIDENT_ON_ACCELERATOR = 2**32  # it passes through the host's memory


def should_stream(plan: Plan, data: TrainingData) -> bool:
    if plan.stream != "auto":
        return plan.stream == "always"
    limit = _RESIDENT_ON_CPU
    if jax.default_backend() != "cpu":
        memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)
        limit = min(_RESIDENT_ON_ACCELERATOR, memory / 4)
    return sum(map(size_in_bytes, data)) > limit


class Stream:
    """The batches that resident data would give, read one piece ahead on another thread.

    They depend only on the seed and the step, so there is no position to save.

    Attributes:
        seconds_waited: how long training has stood still for data.
    """

    def __init__(self, plan: Plan, data: TrainingData, seed: int) -> None:
        self._plan, self._data, self._seed = plan, data, np.uint32(seed)
        step_bytes = 2 * plan.batch_size * size_in_bytes(data.source) // len(data.source)
        self._most_steps = max(1, _BYTES_IN_A_PIECE // step_bytes)
        self.seconds_waited = 0.0

    def pieces(self, first_step: int, count: int) -> Iterator[Batch]:
        """The batches of `count` steps, in stacks of one length so that one program serves."""
        length = next(n for n in range(min(count, self._most_steps), 0, -1) if count % n == 0)
        sizes = len(self._data.source), len(self._data.target)
        steps = np.arange(first_step, first_step + count, dtype=np.int32)
        with jax.set_mesh(None):
            drawn = jax.device_get(_draw_all(self._plan, sizes, self._seed, steps))
        source_rows, target_rows = (rows.reshape(count // length, -1) for rows in drawn)

        def read(piece: int) -> Batch:
            batch = Batch(
                self._data.source[source_rows[piece]],
                self._data.source_labels[source_rows[piece]],
                self._data.target[target_rows[piece]],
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


@jax.jit(static_argnums=(0, 1))
def _draw_all(
    plan: Plan, sizes: tuple[int, int], seed: jax.Array, steps: jax.Array
) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(lambda step: draw_rows(plan, sizes, seed, step))(jnp.asarray(steps))
