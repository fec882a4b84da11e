"""Running the cheap candidates on prepared rows, and guiding the trials by them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxts.candidates import neighbours, teacher
from jaxts.candidates.linear import Linear
from jaxts.config.balance import known_shares
from jaxts.config.manifest import Manifest
from jaxts.data.arrays import Rows, chunks, sample_rows
from jaxts.models.compilation import compiled
from jaxts.training.balance import Guide, Strata

_MOST_VALUES = 2**27  # of each domain
_MOST_SOURCE_ROWS = 50_000
_MOST_COMPARED = 4_096  # rows that are each compared with as many others
_MOST_OVERDRAWN = 10  # times as often as a row would be drawn anyway


class Teaching:
    """`target` is None unless the network takes feature rows. Nothing runs until it is needed."""

    def __init__(
        self, manifest: Manifest, source: Rows, labels: np.ndarray, target: Rows | None
    ) -> None:
        self._source, self._labels, self._target = source, labels, target
        self._balance, self._classes = (
            manifest.settings["target_balance"],
            len(manifest.schema.classes),
        )
        self._for_accuracy = manifest.settings["metric"] == "accuracy"
        self._known = known_shares(self._balance, manifest.schema.classes, self._shares(labels))
        self._fitted = _by_class(
            labels, min(_MOST_SOURCE_ROWS, _MOST_VALUES // math.prod(source.shape[1:]))
        )

    def guide(self, *, sees_target: bool, taught: bool) -> Guide:
        head = self.teacher if taught and self._is_linear else None
        if self._balance == "source" and self._for_accuracy:
            return Guide(teacher=head)
        if self._target is None or not sees_target:
            return Guide(Strata.of(self._labels, self._mix(self._shares(self._labels))))
        of_target = np.minimum(self.mix, _MOST_OVERDRAWN * self._shares(self._guessed))
        return Guide(Strata.of(self._labels, self.mix), Strata.of(self._guessed, of_target), head)

    @functools.cached_property
    def mix(self) -> np.ndarray:
        """The class shares that methods which adapt train on."""
        return self._mix(self._shares(self._guessed))

    @functools.cached_property
    def logistic(self) -> Linear:
        return self._logistic(np.ones(len(self._fitted), bool))

    @functools.cached_property
    def guesses(self) -> np.ndarray:
        """[5, N, K]: each candidate's, on a sample of the target."""
        arrays = self.logistic, *self._sample(self._fitted), self._target_sample(), self._known
        return _exactly(teacher.candidates, self._for_accuracy)(*arrays)

    @functools.cached_property
    def teacher(self) -> Linear:
        blend = teacher.Blend() if self._for_accuracy else teacher.Blend(balance=0.0)
        average = _exactly(teacher.blended)(self.guesses, blend, self._known)
        mix = self._mix(self._shares(average.argmax(axis=1)))
        arrays = *self._sample(self._fitted), self._target_sample(), average, mix
        return _exactly(teacher.distilled)(*arrays)

    @functools.cached_property
    def _compared(self) -> np.ndarray:
        """The places, among the fitted rows, of those that vote as neighbours."""
        return _by_class(self._labels[self._fitted], _MOST_COMPARED)

    @functools.cached_property
    def _is_linear(self) -> bool:
        """Whether the classes are, more or less. If not, the teacher would only mislead."""
        learnt = np.random.RandomState(0).random(len(self._fitted)) < 0.7
        rows = self._compared
        arrays = self._logistic(learnt), *self._sample(self._fitted[rows]), learnt[rows]
        return not _exactly(neighbours.beats)(*arrays)

    @functools.cached_property
    def _guessed(self) -> np.ndarray:
        """A class for every target row."""
        assert self._target is not None
        parts = chunks(self._target, _MOST_COMPARED)
        if self._is_linear:
            return np.concatenate([self.teacher.logits(part).argmax(axis=1) for part in parts])
        rows = self._fitted[self._compared]
        vote, voters = _exactly(neighbours.voted, self._classes), self._sample(rows)
        return np.concatenate([vote(*voters, np.ones(len(rows), bool), part) for part in parts])

    def _logistic(self, learnt: np.ndarray) -> Linear:
        return _exactly(teacher.source_model, self._classes)(*self._sample(self._fitted), learnt)

    def _mix(self, estimated: np.ndarray) -> np.ndarray:
        """The shares to train on. Every class keeps some, since an estimate may be wrong."""
        shares, even = estimated if self._known is None else self._known, 1 / self._classes
        if self._for_accuracy:  # an estimate is trusted half way
            mix = (shares + 0.1 * even) ** (0.5 if self._known is None else 1)
        else:  # even, among the classes that are there
            mix = np.minimum(shares, 0.2 * even) + 0.02 * even
        return (mix / mix.sum()).astype(np.float32)

    def _shares(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=self._classes) / len(labels)

    def _sample(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._source[rows], self._labels[rows]

    def _target_sample(self) -> np.ndarray:
        assert self._target is not None
        most = min(_MOST_COMPARED, _MOST_VALUES // self._target.shape[1])
        return self._target[sample_rows(len(self._target), most)]


def _by_class(labels: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows with the balance of the whole, and at least one of each class."""
    order = np.random.RandomState(0).permutation(len(labels))
    order, counts = order[np.argsort(labels[order], kind="stable")], np.bincount(labels)
    places = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    turns = np.argsort(places / np.repeat(counts, counts), kind="stable")
    return np.sort(order[turns[: max(most, len(counts))]])


def _exactly(function: Callable[..., Any], *static: Any) -> Callable[..., Any]:
    """Compiled with whole float32 products, which accelerators would round. It gives NumPy's."""

    def call(*arrays: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return jax.device_get(compiled(function, *static)(*arrays))

    return call
