"""Timing contenders side by side.

Each contender lives in a process of its own, so that it has its own thread pools and its peak
memory is its own. They take turns, so that a machine that speeds up or slows down treats all alike.
"""

import contextlib
import dataclasses
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

Work = Callable[[], object]
"""Does the timed work once, and returns only when the device has finished it."""


@dataclasses.dataclass(frozen=True)
class Contender:
    prepare: Callable[[], Work]  # runs in the contender's process, so it must pickle
    units: int = 1  # steps, or other units, in one call of the work


@dataclasses.dataclass(frozen=True)
class Timing:
    """Seconds for each unit of work."""

    median: float
    fastest: float
    slowest: float
    compile_seconds: float  # what the first call took beyond a median one
    peak_mib: float  # host memory of the process, libraries included
    work_mib: float  # how far the calls raised that peak


def fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, Timing]:
    """If a contender cannot start, the others are still timed, and the error gives their times."""
    with contextlib.ExitStack() as stack:
        workers, idle_mib, first, errors = {}, {}, {}, {}
        for name, contender in contenders.items():
            print(f"Preparing {name}", file=sys.stderr)
            worker = stack.enter_context(fresh_process())
            try:
                idle_mib[name] = worker.submit(_prepare, contender.prepare).result()
                first[name] = worker.submit(_time_once).result()
                workers[name] = worker
            except Exception as error:
                errors[name] = error

        calls: dict[str, list[float]] = {name: [] for name in workers}
        for _ in range(rounds):
            for name, worker in workers.items():
                calls[name].append(worker.submit(_time_once).result())

        timings = {}
        for name, seconds in calls.items():
            units, median = contenders[name].units, statistics.median(seconds)
            peak = workers[name].submit(_own_peak_mib).result()
            timings[name] = Timing(
                median=median / units,
                fastest=min(seconds) / units,
                slowest=max(seconds) / units,
                compile_seconds=max(0, first[name] - median),
                peak_mib=peak,
                work_mib=peak - idle_mib[name],
            )
    if errors:
        times = "".join(f" {name} took {1e3 * t.median:.4g} ms." for name, t in timings.items())
        raise ExceptionGroup(f"{' and '.join(errors)} failed.{times}", [*errors.values()])
    return timings


_work: Work  # set in each contender's process


def _prepare(prepare: Callable[[], Work]) -> float:
    global _work
    _work = prepare()
    return _own_peak_mib()


def _time_once() -> float:
    start = time.perf_counter()
    _work()
    return time.perf_counter() - start


def _own_peak_mib() -> float:
    # Not `getrusage`, whose peak starts from the parent's.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**10
