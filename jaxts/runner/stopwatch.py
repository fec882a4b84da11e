"""Sorting a thread's time by what it went to."""

import collections
import threading
import time

from jaxts.runner.compilation import seconds_compiling


class Stopwatch:
    """Whatever a lap spends on compiling is counted as that.

    It may be handed on to a thread that was started after it.
    """

    def __init__(self) -> None:
        self._seconds = collections.defaultdict[str, float](float)
        self._clock, self._thread = time.monotonic(), threading.local()
        self._thread.compiling = seconds_compiling()

    def lap(self, work: str, **parts: float) -> None:
        """The time since the last lap went to `work`, but for these `parts` of it."""
        clock, compiling = time.monotonic(), seconds_compiling()
        parts["compiling"] = compiling - getattr(self._thread, "compiling", 0.0)
        parts[work] = max(0, clock - self._clock - sum(parts.values()))
        for name, seconds in parts.items():
            self._seconds[name] += seconds
        self._clock, self._thread.compiling = clock, compiling

    def take(self, shares: int) -> dict[str, float]:
        """One of equal shares of the seconds since it was last called."""
        share = {name: seconds / shares for name, seconds in self._seconds.items()}
        self._seconds.clear()
        return share
