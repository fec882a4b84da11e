"""Progress as a watcher of the loop: a run's bar on a terminal, and plain lines otherwise."""

import contextlib
import datetime
from collections.abc import Iterator
from pathlib import Path

import jax
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from jaxts.config.manifest import Manifest
from jaxts.config.space import trial_title
from jaxts.runner.history import History, Watcher
from jaxts.selection.records import BASELINE, Record, Records, Spent
from jaxts.selection.rules import best


def starting_line(manifest: Manifest, records: Records, folder: Path) -> str:
    first = manifest.trials[BASELINE]
    devices = f"on {jax.device_count()} × {jax.devices()[0].platform}"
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
    before = history.records.get(BASELINE, Record())
    columns = TextColumn(title), BarColumn(16), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, "{task.description}", console=console, refresh_per_second=2)
    waiting = "compiling, then on to the first evaluation"
    task = bar.add_task(waiting, total=steps, completed=before.step)

    def of_search(history: History, trial: int, _: object) -> None:
        if (record := history.records[trial]).has_ended:
            leader = best(record.evaluations, "transfer_score")
            score = f", best score {leader.values['transfer_score']:.4f}" if leader else ""
            name = f"Trial {trial} ({trial_title(manifest.trials[trial].entry)})"
            console.out(f"{name} {record.status} after {record.seconds:.0f} s{score}")

    def of_run(history: History, trial: int, state: object) -> None:
        nonlocal before
        if state is None:
            return
        record = history.records[trial]
        _, step, values, *_ = record.evaluations[-1]
        lately = Spent(*(now - then for now, then in zip(record.spent, before.spent, strict=True)))
        pace = (lately.training + lately.scoring + lately.saving) / (step - before.step)
        left = datetime.timedelta(seconds=round((steps - step) * pace))
        status = f"{left} left, score {values['transfer_score']:.4f}"
        status = f"{lately.steps_per_second:,.1f} steps/s, {status}" if lately.steps else status
        if console.is_interactive:
            bar.update(task, completed=step, description=status)
        else:
            console.out(f"{title} step {step}/{steps}: {status}")
        if record.has_ended and (spent := record.spent).steps:
            console.out(f"Trained for {spent.training:,.1f} s. Apart from that: {spent.others()}")
        before = record

    with bar if console.is_interactive and not manifest.is_search else contextlib.nullcontext():
        yield of_search if manifest.is_search else of_run
