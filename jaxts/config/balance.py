"""The class shares that `target_balance` stands for, and those to train on."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from jaxts.data.dataset import Label, listed
from jaxts.data.labels import meaning
from jaxts.errors import InputError

_FORMS = "estimated, source, even, or shares such as cat=0.7,dog=0.3"
_MISTAKEN = 0.2  # of all rows
_THERE = 0.25  # of its share of the source; a class with less may be absent, and is not filled up


@dataclasses.dataclass(frozen=True)
class Balance:
    """What is known of the classes' shares, and what the user aims for."""

    of_source: np.ndarray  # [K]
    known: np.ndarray | None  # [K] of the target; None if they are to be estimated
    for_accuracy: bool

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], classes: tuple[Label, ...], labels: np.ndarray
    ) -> Self:
        of_source = np.bincount(labels, minlength=len(classes)) / len(labels)
        known = known_shares(settings["target_balance"], classes, of_source)
        return cls(of_source, known, settings["metric"] == "accuracy")

    @property
    def classes(self) -> int:
        return len(self.of_source)

    def shares(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=self.classes) / len(labels)

    def passes_for_the_sources(self, guessed: np.ndarray) -> bool:
        """Whether the guesses' own mistakes would explain how their shares differ from those.

        Never with two classes, where guesses understate a real difference and much is at stake.
        """
        shares = self.shares(guessed)
        moved = np.abs(shares - self.of_source).sum() / 2
        all_there = (shares >= _THERE * self.of_source).all()
        return bool(all_there and moved < _MISTAKEN * (1 - 2 / self.classes))

    def mix(self, estimated: np.ndarray) -> np.ndarray:
        """The shares to train on. Every class keeps some, since an estimate may be wrong."""
        shares, even = estimated if self.known is None else self.known, 1 / self.classes
        if self.for_accuracy:  # an estimate is trusted half way
            mix = (shares + 0.1 * even) ** (0.5 if self.known is None else 1)
        else:  # even, among the classes that are there
            mix = np.minimum(shares, 0.2 * even) + 0.02 * even
        return (mix / mix.sum()).astype(np.float32)


def row_weights(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Weights that add up to 1, under which the classes among `labels` count as in `shares`."""
    weights = shares[labels] / np.bincount(labels)[labels]
    return weights / weights.sum()


def as_setting(balance: Any) -> Any:
    """Shares given as a mapping are stored as JSON, in which a name may hold any character."""
    if not isinstance(balance, Mapping):
        return balance
    return json.dumps({str(name): share for name, share in balance.items()}, default=float)


def known_shares(balance: str, classes: tuple[Label, ...], counts: np.ndarray) -> np.ndarray | None:
    """[K] shares that add up to 1; None if they are to be estimated. `counts` are the source's."""
    if balance == "estimated":
        return None
    shares = {"source": counts, "even": np.ones(len(classes))}.get(balance)
    shares = _by_name(balance, classes) if shares is None else shares
    return shares / shares.sum()


def _by_name(balance: str, classes: tuple[Label, ...]) -> np.ndarray:
    try:
        if balance.startswith("{"):
            pairs = json.loads(balance, object_pairs_hook=list)
        else:
            pairs = [part.rsplit("=", 1) for part in balance.split(",")]
        given = [(name, float(str(share).removesuffix("%"))) for name, share in pairs]
    except ValueError:
        raise InputError(f"target-balance must be {_FORMS}, not {balance!r}") from None
    if len({str(share).endswith("%") for _, share in pairs if float(str(share).rstrip("%"))}) > 1:
        raise InputError("target-balance mixes percentages and fractions")
    places: dict[Label, int] = {meaning(label): place for place, label in enumerate(classes)}
    places |= {str(label): place for place, label in enumerate(classes)}
    found = [places.get(name, places.get(meaning(name))) for name, _ in given]
    if None in found:
        name = given[found.index(None)][0]
        raise InputError(f"target-balance: {name!r} is not a class; they are {listed(classes)}")
    if wrong := [label for place, label in enumerate(classes) if found.count(place) != 1]:
        raise InputError(
            f"target-balance must give each class once, with 0 if it is absent: see {listed(wrong)}"
        )
    shares = np.array([given[found.index(place)][1] for place in range(len(classes))])
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.sum() > 0):
        raise InputError("target-balance needs shares of 0 or more, and not all of them 0")
    return shares
