"""The CSV file in which a query asks for labels."""

import dataclasses

import numpy as np

from jaxts.data.answer_lines import SHEET_COLUMNS
from jaxts.data.dataset import RowId, as_id
from jaxts.data.schema import Schema
from jaxts.data.spreadsheets import as_csv
from jaxts.store.excerpt import Excerpt
from jaxts.store.exhibits import Exhibit
from jaxts.store.identity import key_of

_MARK = "\ufeff"  # tells Excel that the file is UTF-8


@dataclasses.dataclass(frozen=True)
class Sheet:
    """It holds no model's guess, which would sway the answers."""

    schema: Schema
    excerpt: Excerpt
    places: np.ndarray
    number: int
    run: str  # a digest that tells the folder's work from any other

    @property
    def name(self) -> str:
        """Its file's name, without a suffix. No other run's sheet has it."""
        return f"query-{self.number}-{self.run[:6]}"

    @property
    def ids(self) -> list[RowId]:
        return [as_id(self.excerpt.notes.ids[place]) for place in self.places]

    @property
    def rows(self) -> list[int]:
        return self.excerpt.rows[self.places].tolist()

    @property
    def keys(self) -> list[str]:
        return [key_of(self.schema.target, row) for row in self.rows]

    @property
    def exhibits(self) -> list[Exhibit]:
        return [self.excerpt.notes.exhibits[place] for place in self.places]

    def csv(self) -> bytes:
        text = as_csv(self.lines())
        return (_MARK * (not text.isascii()) + text).encode(errors="replace")

    def lines(self) -> list[list[object]]:
        first = self.exhibits[0]
        header = [*SHEET_COLUMNS, *["text"] * ("text" in first)]
        lines: list[list[object]] = [[*header, *self.excerpt.notes.columns * ("cells" in first)]]
        for row_id, key, own in zip(self.ids, self.keys, self.exhibits, strict=True):
            shown = [own["text"]] if "text" in own else []
            lines.append([row_id, "", key, *shown, *own.get("cells", ())])
        return lines
