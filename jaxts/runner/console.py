"""Lines and counters on standard error."""

from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

Chunk = TypeVar("Chunk", bound=Sized)


def counted(parts: Iterable[Chunk], total: int, title: str, *, enabled: bool) -> Iterator[Chunk]:
    """Pass on chunks of `total` rows, showing how many have gone by."""
    announce(title, enabled=enabled)
    console = Console(stderr=True)
    columns = BarColumn(16), MofNCompleteColumn(), TimeRemainingColumn()
    hidden = not (enabled and console.is_interactive)
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=total)
        for part in parts:
            yield part
            bar.advance(task, len(part))


def announce(message: str, *, enabled: bool) -> None:
    Console(stderr=True, quiet=not enabled).out(message, highlight=False)
