"""Reading a large CSV, beside `pandas.read_csv`.

In a new process, the time depends on how fast the system hands out memory. So they also take turns
in one process.
"""

import argparse
import collections
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks import reporting
from jaxts.data.arrays import chunks
from jaxts.data.reading import read

COLUMNS = 50
READERS = ("jaxts", "pandas")
KINDS = {
    "numbers": "numbers to four places",
    "mixed": "10 categories, 10 with blanks, a date, an id",
    "distinct": "a text column that never repeats",
}


def write(path: Path, kind: str, rows: int) -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, COLUMNS - 1)).round(4)).add_prefix("c")
    if kind == "mixed":
        for name in table.columns[:10]:
            table[name] = random.choice([f"kind {k}" for k in range(6)], rows)
        for name in table.columns[10:20]:
            table[name] = table[name].mask(random.random(rows) < 0.1)
        table["c20"] = (np.datetime64("2020-01-01") + random.integers(999, size=rows)).astype(str)
        table["c21"] = np.arange(rows)
    if kind == "distinct":
        table["c0"] = [f"name {row:x}" for row in range(rows)]
    table["label"] = random.choice(["cat", "dog", "fox"], rows)
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pyarrow.table(table), path, options)


def measure(path: Path, reader: str) -> tuple[float, float]:
    """Seconds, and the MiB by which the peak memory grew."""
    before, start = _peak(), time.perf_counter()
    if reader == "pandas":
        pd.read_csv(path)
    else:  # a large table's features are put together only as they are used
        collections.deque(chunks(read(path, name="t", labels="required").table), maxlen=0)
    return time.perf_counter() - start, _peak() - before


def in_turns(path: Path, repeats: int) -> float:
    """The ratio of the fastest times."""
    ours, theirs = np.min([[measure(path, r)[0] for r in READERS] for _ in range(repeats)], axis=0)
    return ours / theirs


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=5, help="the fastest counts")
    options = parser.parse_args(arguments)

    repeats = options.repeats
    lines, context = [], multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        for kind, rows in ((kind, rows) for kind in KINDS for rows in options.rows):
            pool.apply(write, (path := Path(folder, "table.csv"), kind, rows))
            runs = [[pool.apply(measure, (path, r)) for r in READERS] for _ in range(repeats)]
            (ours, our_memory), (theirs, their_memory) = np.min(runs, axis=0)
            figures = ours, theirs, ours / theirs, pool.apply(in_turns, (path, repeats))
            memory = f"{our_memory:.0f}", f"{their_memory:.0f}"
            lines.append([KINDS[kind], f"{rows:,}", *(f"{x:.2f}" for x in figures), *memory])
    times = "jaxts, s", "pandas, s", "Ratio", "In one process"
    reporting.print_table(("Columns", "Rows", *times, "jaxts, MiB", "pandas, MiB"), lines)
    reporting.print_environment()


if __name__ == "__main__":
    main()
