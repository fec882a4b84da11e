"""Threads that work as their caller would."""

import collections
import contextvars
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from jax._src.config import config_states  # JAX has no public way to list or hand on its contexts

Item = TypeVar("Item")
_AHEAD = 2  # items, so that the next is begun without waiting for the caller
_abandoned = contextvars.ContextVar[threading.Event | None]("abandoned", default=None)


def threads(count: int) -> ThreadPoolExecutor:
    """They get this thread's context variables, and its contexts such as `jax.enable_x64`."""
    variables = contextvars.copy_context()
    settings = [(state, state.get_local()) for state in config_states.values()]

    def inherit() -> None:
        for variable, value in variables.items():
            variable.set(value)
        for state, value in settings:
            state.set_local(value)

    return ThreadPoolExecutor(count, initializer=inherit)


def made_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Yield the same items, each made while the caller uses those before.

    The first is made on the caller's thread and the others on a second. Closing the generator waits
    for the one that is being made, or until that calls `stop_if_abandoned`.
    """
    item = next(items, None)
    thread, abandoned = threads(1), threading.Event()
    try:
        thread.submit(_abandoned.set, abandoned)
        coming = collections.deque(thread.submit(next, items, None) for _ in range(_AHEAD - 1))
        while item is not None:
            coming.append(thread.submit(next, items, None))
            yield item
            item = coming.popleft().result()
    finally:
        abandoned.set()
        thread.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """End the making of an item that `made_ahead`'s caller no longer wants, as after Ctrl-C."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError
