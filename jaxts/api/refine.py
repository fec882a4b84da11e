"""Improving a folder's model with a few target labels, and going back."""

import collections
import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.api.job import conclude
from jaxts.api.labelling import DataAgain, Labelling, Work
from jaxts.data.answer_lines import Labels, lines_of
from jaxts.data.answers import BLANK, NONE_OF_THESE, NOT_SURE, read_answers
from jaxts.data.dataset import listed
from jaxts.data.forms import Data
from jaxts.data.tables.encoding import Encoding
from jaxts.errors import InputError
from jaxts.refining import plausibility
from jaxts.refining.correction import Correction
from jaxts.refining.estimate import Estimate, Metric, margins
from jaxts.refining.refiner import Answers
from jaxts.report import trust
from jaxts.store.folder import Folder
from jaxts.store.identity import RowFinder
from jaxts.store.ledger import Given, Ledger, Question, Step, labelled
from jaxts.store.opening import locked_run, open_folder

MAX_LABELS = 4_000


@dataclasses.dataclass(frozen=True)
class Refinement:
    """The counts cover earlier answers too, but for `blank` and `changed`.

    Each `Estimate` is the `metric` on the target, as `value`, with a 90% interval, `low` to `high`.
    """

    folder: Path
    labels: int
    not_sure: int
    none_of_these: int
    blank: int  # of the rows that have no answer
    changed: int  # earlier answers that these replace with another
    accuracy: Estimate
    before: Estimate  # of the model without labels
    unadapted: Estimate  # of the model that did not adapt
    unadapted_name: str
    labels_to_halve: int  # about how many more would halve the interval
    rows_left: int  # of the target, that have no answer
    notes: list[str]
    metric: Metric  # the run's: "accuracy", or "balanced" for the mean of the classes' recalls


def refine(
    folder: str | os.PathLike[str],
    labels: Labels,
    *,
    force: bool = False,
    source: Data | None = None,
    target: Data | None = None,
    **options: Any,
) -> Refinement:
    """Weigh and correct the folder's models with target labels, and estimate the run's metric.

    `load`, `predict`, `export` and the report then use the refined model. The labels add to those
    of earlier calls, and replace any for the same rows.

    Args:
        folder: of a run or a search that has finished.
        labels: `{id: label}`, a Series, a file or a DataFrame with those columns, or a list of
            such. The rows may be `query`'s or your own. A blank, "not sure" or "none of these" is
            skipped.
        force: whether to use labels that seem to be on the wrong rows, or to be the model's own.
        source, target: the data that training had, if the folder is of format 1 or does not keep
            one of the rows.
        **options: `id_column`, `label_column` and `charset`, and the others of `query`.

    Raises:
        InputError: for such labels, an unknown id or class, a sheet that was made for other data,
            or two answers for one row. Nothing has changed.
    """
    again, path = DataAgain.of(source, target, options), Path(folder)
    with locked_run(path):
        labelling = Labelling(path, again)
        ledger, (new, blank) = labelling.ledger, _read(labelling, labels, again)
        answers = {given.row: given for given in (ledger.current.answers if ledger.current else ())}
        earlier = {row: (given.label, given.skipped) for row, given in answers.items()}
        fresh = [given for given in new if earlier.get(given.row) != (given.label, given.skipped)]
        answers |= {given.row: given for given in new}
        _check_count(new, [*answers.values()], len(blank))
        step = ledger.current
        if step is None or fresh:
            step = _fit(labelling, [*answers.values()], [] if force else labelled(fresh))
        labelling.save()
        conclude(Folder(path), labelling.summary)
    changed, kept = sum(given.row in earlier for given in fresh), blank & earlier.keys()
    skipped = step.skipped(NOT_SURE), step.skipped(NONE_OF_THESE), len(blank - kept)
    notes = trust.remarks(labelling.manifest, ledger, step)
    if kept:
        rows = listed([answers[row].id for row in sorted(kept)], 3)
        notes.insert(0, f'A blank leaves the earlier answer for {rows}; "not sure" withdraws one.')
    name = trust.unadapted_name(labelling.manifest, labelling.candidates[1])
    return Refinement(
        path,
        *(step.labels, *skipped, changed),
        *(step.accuracy, step.before, step.unadapted),
        name,
        step.labels_to_halve,
        labelling.manifest.schema.target.rows - len(step.answers),
        notes,
        step.metric,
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


def _read(labelling: Labelling, labels: Labels, again: DataAgain) -> tuple[list[Given], set[int]]:
    """Return the answers, and the rows that were left blank."""
    schema = labelling.manifest.schema
    trained = schema.encoding or Encoding((), label=schema.label_column, id=schema.id_column)
    inputs, ids = list(lines_of(labels, again.options, trained)), labelling.ids()
    finder = RowFinder(schema.target, ids, labelling.ledger.questions)
    lines = (pair for own in inputs for pair in zip(own, finder.rows_of(own), strict=True))
    found = read_answers(lines, schema.classes, finder.unknown)
    answers = [
        Given(row, ids[row], None, answer)
        if isinstance(answer, str)
        else Given(row, ids[row], schema.classes[answer], None)
        for row, answer in found.items()
        if answer != BLANK
    ]
    return answers, {row for row, answer in found.items() if answer == BLANK}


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


def _fit(labelling: Labelling, answers: list[Given], unchecked: list[Given]) -> Step:
    """Add a refinement to the ledger, unsaved, if the `unchecked` answers are plausible."""
    ledger, classes = labelling.ledger, labelling.manifest.schema.classes
    usable = labelled(answers)
    work = labelling.work(rows := [given.row for given in usable])
    indices = np.array([classes.index(given.label) for given in usable])
    own = Answers(work.places(rows), indices, weights_of(rows, ledger.questions))
    refiner = work.refiner
    correction, accuracy = refiner.fit(own)
    is_new = np.isin(rows, [given.row for given in unchecked])
    if is_new.any() and (fault := _fault(labelling, work, own.take(is_new), correction)):
        raise InputError(f"labels: {fault}. Nothing has changed; --force uses them as they are")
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
        refiner.metric,
    )
    ledger.add(step, correction._replace(weights=correction.weights[used]))
    return step


def _fault(labelling: Labelling, work: Work, new: Answers, correction: Correction) -> str | None:
    """Return the reason to think that these labels would do harm, if there is one."""
    refiner, count = work.refiner, len(new.labels)
    of_models = refiner.probabilities[:, new.places].mean(axis=0)
    if plausibility.are_like_chance(of_models, new.labels, refiner.metric):
        return (
            f"these {count:,} agree with the model no better than chance, even with classes "
            "swapped, so either the model has failed or they are on the wrong rows; see that row "
            "numbers count from 0, and that no column has slipped"
        )
    present = labelling.present_model(work)
    if any(
        plausibility.are_predictions(own[new.places], new.labels)
        for own in (present, refiner.unrefined)
    ):
        return (
            f"all {count:,} are the model's own predictions, even where it is in doubt, and a "
            "model cannot be tested on those; give only labels that a person has checked"
        )
    is_asked = np.isin(work.rows[new.places], [own.row for own in labelling.ledger.questions])
    swaps = (correction.order != np.arange(len(correction.order))).any()
    if swaps and plausibility.are_picked_for_doubt(margins(present), new.places[~is_asked]):
        return (
            "they would swap classes everywhere, but seem to be only the rows that the model had "
            "wrong; add the rows that you checked and found right, or answer a query"
        )
    return None


def weights_of(rows: Sequence[int], questions: Sequence[Question]) -> np.ndarray:
    """Each query is a sample of its own, in which a row stands for its cluster.

    Rows that no query asked for are taken as a simple random sample.
    """
    asked = {question.row: (question.query, question.cluster) for question in questions}
    queries, sizes = np.array([asked.get(row, (0, 1)) for row in rows]).T
    return sizes * np.bincount(queries)[queries] / np.bincount(queries, sizes)[queries]
