"""What each trial is told of the target's classes."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxts.candidates.linear import Linear
from jaxts.config.balance import Balance
from jaxts.config.manifest import Manifest
from jaxts.config.resolving import section_of
from jaxts.methods import RCA
from jaxts.runner import hosts
from jaxts.runner.prepared import Prepared
from jaxts.runner.scouting import can_scout, scouted_classes
from jaxts.training.augmentation import COLOURS, Augmentation
from jaxts.training.balance import Guessed, Guide, Strata

_MOST_OVERDRAWN = 10  # times as often as a row would be drawn anyway


class _Lesson(NamedTuple):
    balance: Balance
    guessed: np.ndarray | None = None  # a class for each target row
    teacher: Linear | Guessed | None = None  # if it is fit to be followed


class Guiding:
    """Guesses come from the teacher for feature rows, and from a scout for pixels."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._lock = prepared, threading.Lock()
        self._scouted: dict[Augmentation, list[int]] = {}

    def guide(self, trial: int, devices: Sequence[jax.Device]) -> Guide:
        return self._guide(trial, lambda: self._lesson(trial, devices))

    def likely_guide(self, trial: int) -> Guide:
        """One with the same shapes, unless a scout fails, that does not wait for the scout."""
        if self._prepared.manifest.takes_rows:
            return self.guide(trial, ())
        made_up = np.arange(len(self._prepared.inputs.target)) % self._prepared.balance.classes
        return self._guide(trial, lambda: self._from_guesses(made_up))

    def scouts(self, trial: int) -> bool:
        """Whether the trial's guide waits for a scout."""
        takes_pixels = not self._prepared.manifest.takes_rows
        return takes_pixels and self._needs_guesses(trial) and can_scout(self._prepared)

    def _is_taught(self, trial: int) -> bool:
        # A trial that gives the teacher no weight gets it too, and so shares the others' program.
        manifest = self._prepared.manifest
        is_rca = isinstance(manifest.recipe(trial).method, RCA)
        return is_rca and any(own.settings.get("teacher") for own in manifest.trials)

    @property
    def _as_they_come(self) -> bool:
        return self._prepared.manifest.has_source_balance and self._prepared.balance.for_accuracy

    def _needs_guesses(self, trial: int) -> bool:
        sees_target = self._prepared.manifest.recipe(trial).method.sees_target
        return sees_target and (self._is_taught(trial) or not self._as_they_come)

    def _guide(self, trial: int, learn: Callable[[], _Lesson]) -> Guide:
        lesson = learn() if self._needs_guesses(trial) else _Lesson(self._prepared.balance)
        balance, guessed, teacher = lesson
        labels = self._prepared.source[0].labels
        teacher = teacher if self._is_taught(trial) else None
        if self._as_they_come:
            return Guide(teacher=teacher)
        if guessed is None:
            return Guide(Strata.of(labels, balance.mix(balance.of_source)))
        mix = balance.mix(shares := balance.shares(guessed))
        of_target = Strata.of(guessed, np.minimum(mix, _MOST_OVERDRAWN * shares))
        return Guide(Strata.of(labels, mix), of_target, teacher)

    def expected_shares(self, trial: int, devices: Sequence[jax.Device]) -> np.ndarray | None:
        """Of the target, for a search to judge this trial by; None leaves it to the validators."""
        manifest, known = self._prepared.manifest, self._prepared.balance.known
        if not (manifest.is_search and manifest.adapts):
            return None
        if known is not None:
            return known
        balance, guessed, _ = self._lesson(trial, devices)
        return None if guessed is None else balance.shares(guessed)

    def _lesson(self, trial: int, devices: Sequence[jax.Device]) -> _Lesson:
        with self._lock:  # trials on other devices need the same one
            rows = self._prepared.manifest.takes_rows
            return self._of_rows() if rows else self._of_pixels(trial, devices)

    def _of_rows(self) -> _Lesson:
        teaching = self._prepared.teaching
        # Rounding may differ between hosts, but their programs must not.
        teacher = teaching.teacher if hosts.from_first(lambda: teaching.is_linear) else None
        return _Lesson(teaching.balance, teaching.guessed, teacher)

    def _of_pixels(self, trial: int, devices: Sequence[jax.Device]) -> _Lesson:
        augmentation = scout_augmentation(self._prepared.manifest, trial)
        if augmentation not in self._scouted:
            own = scouted_classes(self._prepared, augmentation, devices)
            # Rounding may differ between hosts, but their batches must not.
            self._scouted[augmentation] = hosts.from_first(lambda: [*map(int, own)])
        return self._from_guesses(self._scouted[augmentation])

    def _from_guesses(self, classes: ArrayLike) -> _Lesson:
        balance = self._prepared.balance
        if not len(guessed := np.array(classes, np.int32)):
            return _Lesson(balance)
        return _Lesson(balance, guessed, Guessed(guessed, np.arange(balance.classes, dtype="i")))


def scout_augmentation(manifest: Manifest, trial: int) -> Augmentation:
    """Trials share a scout unless they colour the source differently."""
    own = manifest.trials[trial].settings
    colours = {name: own[name] for name in COLOURS if name in own}
    return section_of(Augmentation, manifest.settings | colours)
