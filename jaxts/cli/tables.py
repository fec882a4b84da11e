"""Tables of figures, as plain text."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table


def table(
    titles: Sequence[str], rows: Iterable[Sequence[str]], *, ends_in_text: bool = False
) -> str:
    """No cell is cut, wrapped or read as markup. Text comes last, so that it moves no column."""
    columns = [Column(title, justify="right") for title in titles]
    columns[-1].justify = "left" if ends_in_text else "right"
    grid = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*row)
    text = io.StringIO()
    plain = {"markup": False, "emoji": False, "force_jupyter": False}
    Console(file=text, width=10_000, color_system=None, **plain).print(grid)  # type: ignore[arg-type]
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
