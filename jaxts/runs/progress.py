"""Progress on standard error: a bar on a terminal, plain lines elsewhere."""

import contextlib
import datetime
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from jaxts.runs.selection import Evaluation

Chunk = TypeVar("Chunk", bound=Sized)


@contextlib.contextmanager
def show_progress(
    title: str, first_step: int, steps: int, *, enabled: bool
) -> Iterator[Callable[[Evaluation], None]]:
    """Yields a function to call with each evaluation."""
    console = Console(stderr=True, quiet=not enabled, markup=False, highlight=False, soft_wrap=True)
    columns = (
        TextColumn(title),
        BarColumn(16),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "{task.description}",
    )
    bar = Progress(*columns, console=console, refresh_per_second=2)
    task = bar.add_task(
        "compiling, then on to the first evaluation", total=steps, completed=first_step
    )
    last_step, last_time = first_step, time.monotonic()

    def report(evaluation: Evaluation) -> None:
        nonlocal last_step, last_time
        step, now = evaluation["step"], time.monotonic()
        speed = (step - last_step) / (now - last_time)
        left = datetime.timedelta(seconds=round((steps - step) / speed))
        status = f"{speed:.3g} steps/s, {left} left, score {evaluation['transfer_score']:.4f}"
        if console.is_interactive:
            bar.update(task, completed=step, description=status)
        else:
            console.print(f"{title} step {step}/{steps}: {status}")
        last_step, last_time = step, now

    with bar if console.is_interactive else contextlib.nullcontext():
        yield report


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
