"""Printing results as a table or as JSON, with what they were measured on."""

import importlib.metadata
import json
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.race import Timing
from jaxts.runtime.platform import cores

_PACKAGES = ("jaxts-uda", "jax", "flax", "faiss-cpu", "scikit-learn", "torch")
TIMING_COLUMNS = ("Median ms", "Range ms", "Compile s", "Peak MiB")


def environment() -> dict[str, Any]:
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    about = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", about)
    return {
        "processor": model[1] if model else platform.machine(),
        "vectors": next((kind for kind in ("avx512f", "avx2", "asimd") if kind in about), "other"),
        "cores": cores(),
        "device": jax.devices()[0].device_kind,
        "python": platform.python_version(),
        **{name: installed[name] for name in _PACKAGES if name in installed},
    }


def timing_cells(timing: Timing) -> list[str]:
    return [
        _milliseconds(timing.median),
        f"{_milliseconds(timing.fastest)}–{_milliseconds(timing.slowest)}",
        f"{timing.compile_seconds:.1f}",
        f"{timing.peak_mib:,.0f}",
    ]


def _milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.{2 if seconds < 0.01 else 1}f}"


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    Console(width=200, markup=False).print(table)


def print_records(records: Sequence[dict[str, Any]]) -> None:
    """A table with a column for each key."""
    print_table(
        [key.replace("_", " ").capitalize() for key in records[0]],
        ([f"{v:.5g}" if isinstance(v, float) else str(v) for v in row.values()] for row in records),
    )


def print_environment() -> None:
    print(", ".join(f"{name} {value}" for name, value in environment().items()))


def print_json(results: dict[str, Any]) -> None:
    print(json.dumps({"environment": environment(), **results}, indent=2, default=vars))
