"""The CSV file in which a query asks for labels."""

import dataclasses

import numpy as np

from jaxts.data.answer_lines import SHEET_COLUMNS
from jaxts.data.answers import key_of
from jaxts.data.dataset import Label
from jaxts.data.schema import Schema
from jaxts.data.spreadsheets import as_csv
from jaxts.store.excerpt import Excerpt
from jaxts.store.exhibits import Exhibit

_MARK = "\ufeff"  # tells Excel that the file is UTF-8


@dataclasses.dataclass(frozen=True)
class Sheet:
    """It holds no model's guess, which would sway the answers."""

    schema: Schema
    excerpt: Excerpt
    places: np.ndarray
    number: int

    @property
    def name(self) -> str:
        """The name of its CSV file and its page, without a suffix."""
        return f"query-{self.number}"

    @property
    def ids(self) -> list[Label]:
        return [self.excerpt.notes.ids[place] for place in self.places]

    @property
    def exhibits(self) -> list[Exhibit]:
        return [self.excerpt.notes.exhibits[place] for place in self.places]

    def csv(self) -> bytes:
        text = as_csv(self.lines())
        return (_MARK * (not text.isascii()) + text).encode(errors="replace")

    def lines(self) -> list[list[object]]:
        """The key finds a row whose id a spreadsheet has rewritten."""
        first = self.exhibits[0]
        header = [*SHEET_COLUMNS, *["text"] * ("text" in first)]
        lines: list[list[object]] = [[*header, *self.excerpt.notes.columns * ("cells" in first)]]
        for row_id, own in zip(self.ids, self.exhibits, strict=True):
            shown = [own["text"]] if "text" in own else []
            lines.append([row_id, "", key_of(row_id), *shown, *own.get("cells", ())])
        return lines
