"""Progress as a watcher of the loop: a run's bar on a terminal, and plain lines otherwise."""

import contextlib
import datetime
import time
from collections.abc import Iterator
from pathlib import Path

import jax
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.runner.loop import History, Watcher
from jaxts.selection.records import BASELINE, Record, Records
from jaxts.selection.rules import best


def starting_line(manifest: Manifest, records: Records, folder: Path) -> str:
    first = manifest.trials[BASELINE]
    devices = f"on {jax.device_count()} × {jax.default_backend()}"
    devices += ", streaming" * (first.plan.stream == "always")
    if manifest.is_search:
        done = sum(record.has_ended for record in records.values())
        return f"Searching in {folder}: {done} of {len(manifest.trials)} trials done, {devices}"
    verb = "Resuming" if records else "Training"
    return f"{verb} {first.architecture.describe()} in {folder}, {devices}"


@contextlib.contextmanager
def watch_progress(manifest: Manifest, history: History, *, enabled: bool) -> Iterator[Watcher]:
    console = Console(stderr=True, quiet=not enabled, markup=False, highlight=False, soft_wrap=True)
    title, steps = manifest.method, manifest.settings["steps"]
    last_step, last_time = history.records.get(BASELINE, Record()).step, time.monotonic()
    columns = TextColumn(title), BarColumn(16), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, "{task.description}", console=console, refresh_per_second=2)
    waiting = "compiling, then on to the first evaluation"
    task = bar.add_task(waiting, total=steps, completed=last_step)

    def of_search(history: History, trial: int, _: object) -> None:
        if (record := history.records[trial]).has_ended:
            leader = best(record.evaluations, "transfer_score")
            score = f", best score {leader.values['transfer_score']:.4f}" if leader else ""
            name = f"Trial {trial} ({trial_title(manifest.trials[trial].entry)})"
            console.out(f"{name} {record.status} after {record.seconds:.0f} s{score}")

    def of_run(history: History, trial: int, state: object) -> None:
        nonlocal last_step, last_time
        if state is None:
            return
        _, step, values, *_ = history.records[trial].evaluations[-1]
        speed = (step - last_step) / max(time.monotonic() - last_time, 1e-6)
        left = datetime.timedelta(seconds=round((steps - step) / speed))
        status = f"{speed:.3g} steps/s, {left} left, score {values['transfer_score']:.4f}"
        if console.is_interactive:
            bar.update(task, completed=step, description=status)
        else:
            console.out(f"{title} step {step}/{steps}: {status}")
        last_step, last_time = step, time.monotonic()

    with bar if console.is_interactive and not manifest.is_search else contextlib.nullcontext():
        yield of_search if manifest.is_search else of_run
