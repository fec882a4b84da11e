"""Sorting a thread's time by what it went to."""

import collections
import time

from jaxts.runner.compilation import take_seconds_compiling


class Stopwatch:
    """Whatever a lap spends on compiling is counted as that, so a thread has one at a time."""

    def __init__(self) -> None:
        self._seconds = collections.defaultdict[str, float](float)
        self._clock = time.monotonic()
        take_seconds_compiling()  # those were spent before the first lap

    def lap(self, work: str, **parts: float) -> None:
        """The time since the last lap went to `work`, but for these `parts` of it."""
        clock, parts["compiling"] = time.monotonic(), take_seconds_compiling()
        parts[work] = max(0, clock - self._clock - sum(parts.values()))
        for name, seconds in parts.items():
            self._seconds[name] += seconds
        self._clock = clock

    def take(self, shares: int) -> dict[str, float]:
        """One of equal shares of the seconds since it was last called."""
        share = {name: seconds / shares for name, seconds in self._seconds.items()}
        self._seconds.clear()
        return share
