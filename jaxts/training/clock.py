"""Reading the host's clock in the middle of a program, to time its parts apart."""

import time
from typing import Any

import jax
import numpy as np

from jaxts.scores.host import call_host
from jaxts.training.step import TrainState

_WRAP = 2**32  # microseconds, or 71 minutes


def read_clock(state: TrainState) -> tuple[jax.Array, TrainState]:
    """Once `state` is computed, and before anything reads the state that is returned."""
    reading = call_host(_now, jax.ShapeDtypeStruct((), np.uint32), state.step)
    return jax.lax.optimization_barrier((reading, state))


def seconds_since(reading: Any) -> float:
    return (int(_now()) - int(reading)) % _WRAP / 1e6


def _now(*_: object) -> np.ndarray:
    return np.array(time.monotonic_ns() // 1_000 % _WRAP, np.uint32)
