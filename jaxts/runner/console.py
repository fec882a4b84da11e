"""Lines and counters on standard error."""

import datetime
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Chunk = TypeVar("Chunk", bound=Sized)

_SECONDS_BETWEEN_LINES = 15


def counted(
    parts: Iterable[Chunk], done: int, total: int, title: str, *, enabled: bool
) -> Iterator[Chunk]:
    """Pass on chunks of the rows after `done`: with a bar on a terminal, and else with lines."""
    # Imported here, which a quick prediction never reaches.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    announce(title + f", from row {done:,} on" * bool(done), enabled=enabled)
    console = Console(stderr=True)
    columns = BarColumn(16), MofNCompleteColumn(), TimeRemainingColumn()
    hidden = not (enabled and console.is_interactive)
    first, start = done, time.monotonic()
    shown = start
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=total, completed=done)
        for part in parts:
            yield part
            done, now = done + len(part), time.monotonic()
            bar.advance(task, len(part))
            if hidden and done < total and now - shown >= _SECONDS_BETWEEN_LINES:
                speed, shown = (done - first) / (now - start), now
                left = datetime.timedelta(seconds=round((total - done) / speed))
                announce(f"{done:,}/{total:,}: {speed:,.1f} rows/s, {left} left", enabled=enabled)


def announce(message: str, *, enabled: bool) -> None:
    from rich.console import Console

    Console(stderr=True, quiet=not enabled).out(message, highlight=False)
