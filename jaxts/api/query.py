"""Asking for the target labels that are worth most."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxts.api.labelling import DataAgain, Labelling
from jaxts.data.arrays import digest
from jaxts.data.dataset import RowId
from jaxts.data.forms import Data
from jaxts.errors import InputError, warn_of
from jaxts.files import write_atomically
from jaxts.refining.strata import choose
from jaxts.report.questions import labelling_page
from jaxts.store.identity import is_numbered
from jaxts.store.ledger import Question
from jaxts.store.opening import locked_run
from jaxts.store.sheet import Sheet


class Asked(NamedTuple):
    ids: list[RowId]
    csv: Path
    page: Path


def query(
    folder: str | os.PathLike[str],
    count: int = 20,
    *,
    seed: int = 0,
    source: Data | None = None,
    target: Data | None = None,
    **options: Any,
) -> list[RowId]:
    """Return the ids of the target rows whose labels are worth most.

    They are those of `predict`: a row's path, its entry in the id column or a DataFrame's index,
    or else its number. The folder gets a sheet `query-N-RUN.csv` to fill in, and a page
    `query-N.html` to label them on. A later query builds on what `refine` has been given, and
    asks for no row twice.

    Args:
        folder: of a run or a search that has finished.
        count: how many rows. All queries together may ask for 1,024.
        seed: another gives other rows, which are as good.
        source, target: the data that training had, if the folder is of format 1.
        **options: for that data: `task`, `encoder`, and how to read it, as for `fit`.
    """
    return ask(Path(folder), count, seed, DataAgain.of(source, target, options)).ids


def ask(path: Path, count: int, seed: int, again: DataAgain) -> Asked:
    for name, value, least in (("count", count, 1), ("seed", seed, 0)):
        if not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
    with locked_run(path):
        labelling = Labelling(path, again)
        ledger, excerpt = labelling.ledger, labelling.excerpt()
        number = max((question.query for question in ledger.questions), default=0) + 1
        places, sizes = _chosen(labelling, count, np.random.default_rng([seed, number]))
        run = digest(labelling.manifest.identity())
        sheet = Sheet(labelling.manifest.schema, excerpt, places, number, run)
        asked = Asked(sheet.ids, path / f"{sheet.name}.csv", path / f"query-{number}.html")
        if asked.csv.exists() and asked.csv.read_bytes() != sheet.csv():
            raise InputError(f"{asked.csv}: exists and may hold labels; move it, and ask again")
        write_atomically(asked.csv, sheet.csv())
        write_atomically(asked.page, labelling_page(sheet, path))
        fields = sheet.rows, sheet.ids, sizes.tolist(), sheet.keys
        ledger.questions += map(Question, [number] * count, *fields)
        labelling.save()
    if _may_lack_its_index(labelling):
        warn_of(
            [
                f"{path}: was made before a DataFrame's index gave the ids, so these are row "
                "numbers; look them up with iloc, and answer with a dict or on the sheet"
            ]
        )
    return asked


def _may_lack_its_index(labelling: Labelling) -> bool:
    """Whether an earlier release trained it on a table in memory, and it still numbers the rows."""
    schema, stored = labelling.manifest.schema, labelling.folder.description() or {}
    in_memory = schema.encoding is not None and schema.target.name == "target"
    return stored.get("format_version") == 2 and in_memory and is_numbered(labelling.excerpt())


def _chosen(
    labelling: Labelling, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    ledger = labelling.ledger
    free = ledger.free(labelling.excerpt().shown)
    if count > len(free):
        raise InputError(
            f"{labelling.folder.path}: has {len(free):,} rows left to ask about, not {count:,}; "
            "refine also takes labels for rows of your own choice"
        )
    labelled = ledger.current.labelled_rows if ledger.current else []
    work = labelling.work(labelled)
    present, digests = labelling.present_model(work), labelling.excerpt().digests
    # A copy of a row that is asked about teaches nothing, so copies only fill up a query.
    known = ledger.covered(labelling.excerpt().rows)
    novel = free[~np.isin(digests[free], digests[known])]
    _, first, copies = np.unique(digests[novel], return_index=True, return_counts=True)
    distinct, copies = novel[np.sort(first)], copies[np.argsort(first)]
    if count <= len(distinct):
        return choose(work.refiner, present, distinct, work.places(labelled), count, random, copies)
    others = random.permutation(np.setdiff1d(free, distinct))[: count - len(distinct)]
    places = np.concatenate([distinct, others])
    _, contents, asked = np.unique(digests[places], return_inverse=True, return_counts=True)
    rows = (digests[free] == digests[places, None]).sum(axis=1)
    return places, rows // asked[contents]
