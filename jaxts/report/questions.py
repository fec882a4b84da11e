"""The page on which a query's rows are labelled, and which saves the filled sheet."""

import base64
import hashlib
import itertools
import shlex
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jaxts.data.answers import NONE_OF_THESE, NOT_SURE, Lookup
from jaxts.data.arrays import digest
from jaxts.data.dataset import Label
from jaxts.data.spreadsheets import guarded
from jaxts.report.names import abridged
from jaxts.report.rendering import rendered
from jaxts.store.exhibits import readable_columns
from jaxts.store.sheet import Sheet


def labelling_page(sheet: Sheet, folder: Path) -> str:
    classes, notes = sheet.schema.classes, sheet.excerpt.notes
    others = {name: _spelling_of(name, classes) for name in (NOT_SURE, NONE_OF_THESE)}
    script = (files(__package__) / "templates/labelling.js").read_text("utf-8")
    examples = itertools.chain(notes.examples, itertools.repeat([]))  # the last may have none
    lines = [[str(guarded(cell)) for cell in line] for line in sheet.lines()]
    return rendered(
        "labelling.html",
        number=sheet.number,
        file=f"{sheet.name}.csv",
        folder=shlex.quote(str(folder)),
        exhibits=sheet.exhibits,
        columns=abridged(notes.columns),
        all_columns=len(readable_columns(sheet.schema)),
        are_telling=bool(notes.telling),
        classes=[
            {"label": label, "name": name, "value": guarded(label), "examples": own}
            for label, name, own in zip(classes, abridged(classes), examples, strict=False)
        ],
        others=others,
        lines=lines,
        storage=digest([lines, classes, sheet.schema.target.sha256]),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _spelling_of(answer: str, classes: Sequence[Label]) -> str:
    """In brackets if a class has that name."""
    return answer if Lookup(classes).place(answer) is None else f"({answer})"
