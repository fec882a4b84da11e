"""Improving a folder's model with a few target labels, and going back."""

import collections
import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.api.job import conclude
from jaxts.api.labelling import DataAgain, Labelling
from jaxts.data.answer_lines import Labels, lines_of
from jaxts.data.answers import BLANK, NONE_OF_THESE, NOT_SURE, read_answers
from jaxts.data.forms import Data
from jaxts.errors import InputError
from jaxts.refining.estimate import Estimate
from jaxts.refining.refiner import Answers
from jaxts.report import trust
from jaxts.runner.exhibits import row_ids
from jaxts.store.folder import Folder
from jaxts.store.ledger import Given, Ledger, Question, Step, labelled
from jaxts.store.opening import locked_run, open_folder

MAX_LABELS = 4_000


@dataclasses.dataclass(frozen=True)
class Refinement:
    """The counts cover earlier answers too, but for `blank` and `changed`.

    Each `Estimate` is an accuracy on the target, as `value`, with a 90% interval, `low` to `high`.
    """

    folder: Path
    labels: int
    not_sure: int
    none_of_these: int
    blank: int
    changed: int  # earlier answers that these replace with another
    accuracy: Estimate
    before: Estimate  # of the model without labels
    unadapted: Estimate  # of the model that did not adapt
    unadapted_name: str
    labels_to_halve: int  # about how many more would halve the interval
    rows_left: int  # of the target, that have no answer
    notes: list[str]


def refine(
    folder: str | os.PathLike[str],
    labels: Labels,
    *,
    source: Data | None = None,
    target: Data | None = None,
    **options: Any,
) -> Refinement:
    """Weigh and correct the folder's models with target labels, and estimate the accuracy.

    `load`, `predict`, `export` and the report then use the refined model. The labels add to those
    of earlier calls, and replace any for the same rows.

    Args:
        folder: of a run or a search that has finished.
        labels: `{id: label}`, or a file or a DataFrame with those columns, or a list of such. The
            rows may be `query`'s or your own. A blank, "not sure" or "none of these" is skipped.
        source, target: the data that training had, if the folder is of format 1 or does not keep
            one of the rows.
        **options: `id_column`, `label_column` and `charset`, and the others of `query`.

    Raises:
        InputError: for an unknown id or class, or two answers for one row. Nothing has changed.
    """
    again, path = DataAgain.of(source, target, options), Path(folder)
    with locked_run(path):
        labelling = Labelling(path, again)
        ledger, (new, blank) = labelling.ledger, _read(labelling, labels, again)
        answers = {given.row: given for given in (ledger.current.answers if ledger.current else ())}
        changed = sum(answers.get(given.row, given) != given for given in new)
        answers |= {given.row: given for given in new}
        _check_count(new, [*answers.values()], blank)
        step = ledger.current
        if step is None or step.answers != [*answers.values()]:
            step = _fit(labelling, [*answers.values()])
        labelling.save()
        conclude(Folder(path), labelling.summary)
    counts = step.labels, step.skipped(NOT_SURE), step.skipped(NONE_OF_THESE), blank, changed
    name = trust.unadapted_name(labelling.manifest, labelling.candidates[1])
    return Refinement(
        path,
        *counts,
        *(step.accuracy, step.before, step.unadapted),
        name,
        step.labels_to_halve,
        labelling.manifest.schema.target.rows - len(step.answers),
        trust.remarks(labelling.manifest, ledger, step),
    )


def undo_refine(folder: str | os.PathLike[str]) -> int:
    """Go back to the model from before the latest `refine`, and return how many labels that has."""
    with locked_run(path := Path(folder)):
        ledger = Ledger.of(opened := open_folder(path))
        if ledger.current is None:
            raise InputError(f"{path}: has no refinement to undo")
        ledger.in_use = ledger.current.parent
        ledger.save()
        conclude(opened, opened.summary() or {})
    return ledger.current.labels if ledger.current else 0


def _read(labelling: Labelling, labels: Labels, again: DataAgain) -> tuple[list[Given], int]:
    """The answers, and the number of blanks."""
    schema, encoding = labelling.manifest.schema, labelling.manifest.schema.encoding
    like = (encoding.id, encoding.label) if encoding else (schema.id_column, schema.label_column)
    lines = list(lines_of(labels, again.options, like))
    if labelling.inputs:
        ids, rows = row_ids(labelling.inputs.target), [*range(schema.target.rows)]
    else:
        ids, rows = labelling.excerpt().notes.ids, labelling.excerpt().rows.tolist()
    unknown = f"is no row of {schema.target.name}, whose ids are like {ids[0]!r}"
    if len(rows) < schema.target.rows:
        unknown = (
            f"is not among the {len(rows):,} rows that the folder keeps; if it is one of "
            f"{schema.target.name}, give the --source and the --target that training had"
        )
    found = read_answers(lines, ids, schema.classes, unknown)
    answers = [
        Given(rows[place], ids[place], None, answer)
        if isinstance(answer, str)
        else Given(rows[place], ids[place], schema.classes[answer], None)
        for place, answer in found.items()
        if answer != BLANK
    ]
    return answers, len(found) - len(answers)


def _check_count(new: Sequence[Given], answers: Sequence[Given], blank: int) -> None:
    count = len(labelled(answers))
    if not (new and count):
        skipped = collections.Counter([repr(given.skipped) for given in new] + ["blank"] * blank)
        only = ", ".join(f"{number:,} {name}" for name, number in skipped.items())
        raise InputError(f"labels: no row is given a class{f', only {only}' if only else ''}")
    if count > MAX_LABELS:
        raise InputError(
            f"labels: there are {count:,}, and the limit is {MAX_LABELS:,}; give so many rows to "
            "jaxts adapt as a further --source"
        )


def _fit(labelling: Labelling, answers: list[Given]) -> Step:
    """It is added to the ledger, which is yet to be saved."""
    ledger, classes = labelling.ledger, labelling.manifest.schema.classes
    usable = labelled(answers)
    work = labelling.work(rows := [given.row for given in usable])
    indices = np.array([classes.index(given.label) for given in usable])
    own = Answers(work.places(rows), indices, weights_of(rows, ledger.questions))
    refiner = work.refiner
    correction, accuracy = refiner.fit(own)
    used = correction.weights > 0
    step = Step(
        len(ledger.steps) + 1,
        ledger.in_use,
        answers,
        labelling.candidates[0][0],
        [key for key, is_used in zip(work.candidates, used, strict=True) if is_used],
        accuracy,
        refiner.test(refiner.unrefined, own),
        refiner.test(work.unadapted, own),
    )
    ledger.add(step, correction._replace(weights=correction.weights[used]))
    return step


def weights_of(rows: Sequence[int], questions: Sequence[Question]) -> np.ndarray:
    """Each query is a sample of its own, in which a row stands for its cluster.

    Rows that no query asked for are taken as a simple random sample.
    """
    asked = {question.row: (question.query, question.cluster) for question in questions}
    queries, sizes = np.array([asked.get(row, (0, 1)) for row in rows]).T
    return sizes * np.bincount(queries)[queries] / np.bincount(queries, sizes)[queries]
