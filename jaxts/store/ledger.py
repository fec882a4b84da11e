"""`labels.json`: which target rows were asked about, and which labels reached which model."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from jaxts.data.arrays import digest
from jaxts.data.dataset import Label, RowId, as_id
from jaxts.files import write_json
from jaxts.refining.correction import Correction
from jaxts.refining.estimate import Estimate, Metric
from jaxts.selection.records import Key
from jaxts.store.folder import Folder, read_json, reading
from jaxts.store.tensors import read_tensors, save_tensors


class Question(NamedTuple):
    query: int  # counted from 1
    row: int  # its number in the target
    id: RowId
    cluster: int  # how many rows it was drawn from
    key: str  # as its sheet has it

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        # The sheets of 0.2.0 had keys that came from the id alone, and it did not store them.
        return cls(**stored | {"key": stored.get("key", f"k{digest(stored['id'])[:10]}")})


class Given(NamedTuple):
    row: int
    id: RowId
    label: Label | None
    skipped: str | None  # in place of a label: "not sure" or "none of these"


def labelled(answers: Iterable[Given]) -> list[Given]:
    """Those that name a class, in the order of their rows."""
    return sorted(given for given in answers if given.skipped is None)


@dataclasses.dataclass(frozen=True)
class Step:
    """One refinement."""

    number: int  # counted from 1
    parent: int | None  # the one that it builds on
    answers: list[Given]  # its own, and those that it builds on
    features: Key  # the checkpoint whose features its correction takes
    candidates: list[Key]  # that its correction weighs
    accuracy: Estimate
    before: Estimate  # of the model without labels
    unadapted: Estimate
    metric: Metric = "accuracy"  # that it aims at, and that those three are estimates of

    @property
    def labelled_rows(self) -> list[int]:
        return [given.row for given in labelled(self.answers)]

    @property
    def labels(self) -> int:
        return len(self.labelled_rows)

    @property
    def labels_to_halve(self) -> int:
        """How many more: an interval narrows with the root of their number."""
        return 3 * self.labels

    def skipped(self, answer: str) -> int:
        return sum(given.skipped == answer for given in self.answers)

    def to_json(self) -> dict[str, Any]:
        estimates = {name: getattr(self, name)._asdict() for name in _ESTIMATES}
        return vars(self) | estimates | {"answers": [given._asdict() for given in self.answers]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        typed: dict[str, Any] = {
            "answers": [Given(**given | {"id": as_id(given["id"])}) for given in stored["answers"]],
            "features": tuple(stored["features"]),
            "candidates": [*map(tuple, stored["candidates"])],
        }
        typed |= {name: Estimate(**stored[name]) for name in _ESTIMATES}
        return cls(**stored | typed)


_ESTIMATES = ("accuracy", "before", "unadapted")


@dataclasses.dataclass
class Ledger:
    """It is written last, so a kill before that changes nothing."""

    folder: Folder
    questions: list[Question]
    steps: list[Step]
    in_use: int | None

    @classmethod
    def of(cls, folder: Folder) -> Self:
        if (stored := read_json(folder.labels)) is None:
            return cls(folder, [], [], None)
        with reading(folder.labels):
            questions = [*map(Question.from_json, stored["questions"])]
            steps = [*map(Step.from_json, stored["refinements"])]
            if stored["in_use"] not in (None, *range(1, len(steps) + 1)):
                raise ValueError(f"it has no refinement {stored['in_use']}")
            return cls(folder, questions, steps, stored["in_use"])

    @property
    def current(self) -> Step | None:
        return self.steps[self.in_use - 1] if self.in_use else None

    def free(self, rows: np.ndarray) -> np.ndarray:
        """The places of those of `rows` that have been neither asked nor answered."""
        return np.flatnonzero(~self.covered(rows))

    def covered(self, rows: np.ndarray) -> np.ndarray:
        """Return a mask of those of `rows` that have been asked or answered."""
        answered = [given.row for given in self.current.answers] if self.current else []
        return np.isin(rows, [own.row for own in self.questions] + answered)

    def chosen_by_user(self, step: Step) -> int:
        """How many of its labels no query asked for."""
        asked = {question.row for question in self.questions}
        return sum(row not in asked for row in step.labelled_rows)

    def correction(self, step: Step) -> Correction:
        arrays, _ = read_tensors(path := self.folder.file(f"refinements/{step.number}"))
        with reading(path):
            return Correction(**arrays)

    def add(self, step: Step, correction: Correction) -> None:
        save_tensors(self.folder.file(f"refinements/{step.number}"), correction)
        self.steps.append(step)
        self.in_use = step.number

    def save(self) -> None:
        questions = [question._asdict() for question in self.questions]
        steps = [step.to_json() for step in self.steps]
        write_json(
            self.folder.labels,
            {"in_use": self.in_use, "questions": questions, "refinements": steps},
        )
