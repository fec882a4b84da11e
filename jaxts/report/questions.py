"""A query's two files: the CSV to fill in, and the page that saves the same."""

import base64
import dataclasses
import hashlib
import itertools
import shlex
from importlib.resources import files
from pathlib import Path

import numpy as np

from jaxts.data.answer_lines import SHEET_COLUMNS
from jaxts.data.answers import NONE_OF_THESE, NOT_SURE, key_of, spelling_of
from jaxts.data.arrays import digest
from jaxts.data.dataset import Label
from jaxts.data.schema import Schema
from jaxts.data.spreadsheets import as_csv, guarded
from jaxts.report.rendering import rendered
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
    def ids(self) -> list[Label]:
        return [self.excerpt.notes.ids[place] for place in self.places]

    def csv(self) -> bytes:
        text = as_csv(self._lines())
        return (_MARK * (not text.isascii()) + text).encode(errors="replace")

    def page(self, folder: Path) -> str:
        classes, notes = self.schema.classes, self.excerpt.notes
        others = {name: spelling_of(name, classes) for name in (NOT_SURE, NONE_OF_THESE)}
        script = (files(__package__) / "templates/labelling.js").read_text("utf-8")
        examples = itertools.chain(notes.examples, itertools.repeat([]))  # the last may have none
        lines = [[str(guarded(cell)) for cell in line] for line in self._lines()]
        return rendered(
            "labelling.html",
            number=self.number,
            folder=shlex.quote(str(folder)),
            exhibits=self._exhibits,
            columns=notes.columns,
            classes=[*zip(classes, map(guarded, classes), examples, strict=False)],
            others=others,
            lines=lines,
            storage=digest([lines, classes, self.schema.target.sha256]),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    @property
    def _exhibits(self) -> list[Exhibit]:
        return [self.excerpt.notes.exhibits[place] for place in self.places]

    def _lines(self) -> list[list[object]]:
        """The key finds a row whose id a spreadsheet has rewritten."""
        first = self._exhibits[0]
        header = [*SHEET_COLUMNS, *["text"] * ("text" in first)]
        lines: list[list[object]] = [[*header, *self.excerpt.notes.columns * ("cells" in first)]]
        for row_id, own in zip(self.ids, self._exhibits, strict=True):
            shown = [own["text"]] if "text" in own else []
            lines.append([row_id, "", key_of(row_id), *shown, *own.get("cells", ())])
        return lines
