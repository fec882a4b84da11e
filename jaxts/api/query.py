"""Asking for the target labels that are worth most."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxts.api.labelling import DataAgain, Labelling, Work
from jaxts.data.dataset import Label
from jaxts.data.forms import Data
from jaxts.errors import InputError
from jaxts.files import write_atomically
from jaxts.refining.strata import choose
from jaxts.report.questions import labelling_page
from jaxts.store.ledger import Question
from jaxts.store.opening import locked_run
from jaxts.store.sheet import Sheet


class Asked(NamedTuple):
    ids: list[Label]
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
) -> list[Label]:
    """The ids of the target rows whose labels are worth most: those of `predict`, or row numbers.

    It also writes `query-N.csv` to fill in, and `query-N.html` to label them on, in the folder.
    A later query builds on what `refine` has been given, and asks for no row twice.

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
        sheet = Sheet(labelling.manifest.schema, excerpt, places, number)
        asked = Asked(sheet.ids, path / f"{sheet.name}.csv", path / f"{sheet.name}.html")
        if asked.csv.exists() and asked.csv.read_bytes() != sheet.csv():
            raise InputError(f"{asked.csv}: exists and may hold labels; move it, and ask again")
        write_atomically(asked.csv, sheet.csv())
        write_atomically(asked.page, labelling_page(sheet, path))
        rows = excerpt.rows[places].tolist()
        ledger.questions += map(Question, [number] * count, rows, sheet.ids, sizes.tolist())
        labelling.save()
    return asked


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
    present = _present_model(labelling, work)
    return choose(work.refiner, present, free, work.places(labelled), count, random)


def _present_model(labelling: Labelling, work: Work) -> np.ndarray:
    """Its [N, K] probabilities."""
    if (step := labelling.ledger.current) is None:
        return work.refiner.unrefined
    correction = labelling.ledger.correction(step)
    return labelling.excerpt().refined(step.candidates, correction, work.in_excerpt)
