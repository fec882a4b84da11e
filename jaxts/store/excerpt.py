"""What a finished folder keeps of its data, so that labelling and the report need no network."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxts.data.dataset import RowId
from jaxts.refining.correction import Correction, softmax
from jaxts.selection.records import Key
from jaxts.store.exhibits import Exhibit
from jaxts.store.folder import Folder, reading
from jaxts.store.tensors import read_tensors, save_tensors

SHOWN_ROWS = 1_024  # the first ones, which a query chooses among


class Notes(NamedTuple):
    ids: list[RowId]  # of each row
    candidates: list[Key]  # the first gives the `features`
    reference: Key | None  # the one that did not adapt; without it, `baseline` stands in
    columns: list[str]  # of the exhibits' cells
    exhibits: list[Exhibit]  # of the shown rows
    examples: list[list[Exhibit]]  # typical source rows of each class
    moved: list[dict[str, Any]]  # the columns that differ most between the domains
    telling: Sequence[str] = ()  # the `columns`, by how well they tell the classes apart, if known


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """Target rows in a random order, then any that a user labelled beyond those. No labels."""

    rows: np.ndarray  # [N] their numbers in the target
    digests: np.ndarray  # [N] of their content
    inputs: np.ndarray  # [N, D] scaled feature rows; for pixels, D is 0
    features: np.ndarray  # [N, F]
    probabilities: np.ndarray  # [C, N, K] of each candidate
    unadapted: np.ndarray  # [N, K] probabilities of the model that did not adapt
    oddness: np.ndarray  # of the shown rows: their distance from the source, where 1 is far
    source_counts: np.ndarray  # [K]
    baseline: np.ndarray  # [P + 1, K] a logistic regression's kernel and bias, or no rows
    notes: Notes

    def save(self, folder: Folder) -> None:
        arrays = vars(self) | {"notes": None}
        save_tensors(folder.file("excerpt"), arrays, **self.notes._asdict())

    @classmethod
    def load(cls, folder: Folder) -> Self | None:
        if not (path := folder.file("excerpt")).exists():
            return None
        arrays, stored = read_tensors(path)
        with reading(path):
            reference = stored["reference"] and tuple(stored["reference"])
            keys: Any = {"candidates": [*map(tuple, stored["candidates"])], "reference": reference}
            return cls(**arrays, notes=Notes(**stored | keys))

    @property
    def shown(self) -> np.ndarray:
        """The numbers of the rows that have exhibits, which come first."""
        return self.rows[: len(self.notes.exhibits)]

    def probabilities_of(self, keys: list[Key], places: Any = slice(None)) -> np.ndarray:
        """[len(keys), N, K]."""
        own = self.probabilities[[*map(self.notes.candidates.index, keys)]]
        return own[:, places].astype(np.float32)

    def refined(self, keys: list[Key], correction: Correction, places: Any) -> np.ndarray:
        """[N, K] probabilities under a correction that weighs these candidates."""
        features = np.hstack(self.blocks(places))
        return softmax(correction.logits([*self.probabilities_of(keys, places)], features))

    def blocks(self, places: Any = slice(None)) -> list[np.ndarray]:
        """What a correction takes, side by side."""
        return [own[places].astype("f") for own in (self.inputs, self.features) if own.shape[1]]
