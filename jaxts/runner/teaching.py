"""Running the cheap candidates on feature rows."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxts.candidates import neighbours, teacher
from jaxts.candidates.linear import Linear, Sample
from jaxts.config.balance import Balance
from jaxts.data.arrays import Rows, chunks, sample_rows
from jaxts.runner.compilation import compiled
from jaxts.runner.padding import cut_or_padded, padded_sample, padded_width, with_kernel_of

_MOST_VALUES = 2**27  # of each domain
_FEW_VALUES = 2**21  # take less time than optimising their program would
_MOST_SOURCE_ROWS = 50_000
_MOST_COMPARED = 4_096  # rows that are each compared with as many others


class Teaching:
    """Nothing runs until it is needed. `target` is None if no trial may see it."""

    def __init__(
        self,
        balance: Balance,
        source: Rows,
        labels: np.ndarray,
        target: Rows | None,
        blend: teacher.Blend,
    ) -> None:
        self._source, self._labels, self._target = source, labels, target
        self.balance, self._classes, self._blend = balance, balance.classes, blend
        self._fitted = by_class(
            labels, min(_MOST_SOURCE_ROWS, _MOST_VALUES // math.prod(source.shape[1:]))
        )
        rows = max(len(self._fitted), 0 if target is None else min(len(target), _MOST_COMPARED))
        self._width = padded_width(source.shape[1], rows) or source.shape[1]
        # A large sample is made anew for each use, or it would stay in memory during training.
        keep: Any = functools.cache if rows * self._width <= _FEW_VALUES else lambda make: make
        self._source_sample: Callable[[], Sample] = keep(lambda: self._sample(self._fitted))
        self._voters: Callable[[], Sample] = keep(self._sample_voters)
        self._target_sample: Callable[[], Sample] = keep(self._sample_target)

    def settled(self) -> "Teaching":
        """Or one that takes the balance to be the source's, if the estimate comes near it."""
        balance = self.balance
        estimates = balance.known is None and self._target is not None
        if not (estimates and balance.passes_for_the_sources(self.guessed)):
            return self
        same = dataclasses.replace(balance, known=balance.of_source)
        again = Teaching(same, self._source, self._labels, self._target, self._blend)
        again._padded_logistic, again.is_linear = self._padded_logistic, self.is_linear
        return again

    @functools.cached_property
    def mix(self) -> np.ndarray:
        """The class shares that methods which adapt train on."""
        return self.balance.mix(self.balance.shares(self.guessed))

    @property
    def logistic(self) -> Linear:
        return self._unpadded(self._padded_logistic)

    @functools.cached_property
    def _padded_logistic(self) -> Linear:
        return self._logistic(np.ones(len(self._fitted), bool))

    @functools.cached_property
    def guesses(self) -> np.ndarray:
        """[5, N, K]: each candidate's, on a sample of the target."""
        balance, target = self.balance, self._target_sample()
        count = int(target.real.sum())
        static = balance.for_accuracy, teacher.neighbour_count(count, self._classes)
        arrays = self._padded_logistic, self._source_sample(), target, balance.known
        return _exactly(teacher.candidates, *static)(*arrays)[:, :count]

    @functools.cached_property
    def teacher(self) -> Linear:
        balance, blend, target = self.balance, self._blend, self._target_sample()
        blend = blend if balance.for_accuracy else blend._replace(balance=0.0)
        guesses = np.stack([cut_or_padded(own, len(target.rows)) for own in self.guesses])
        average = _exactly(teacher.blended)(guesses, target, blend, balance.known)
        mix = balance.mix(balance.shares(average[target.real].argmax(axis=1)))
        source = self._source_sample()
        return self._unpadded(_exactly(teacher.distilled)(source, target, average, mix))

    @functools.cached_property
    def _compared(self) -> np.ndarray:
        """The places, among the fitted rows, of those that vote as neighbours."""
        return by_class(self._labels[self._fitted], _MOST_COMPARED)

    @functools.cached_property
    def is_linear(self) -> bool:
        """Whether the classes are, more or less. If not, the teacher would only mislead."""
        learnt = np.random.RandomState(0).random(len(self._fitted)) < 0.7
        voters = self._voters()
        arrays = (
            self._logistic(learnt),
            voters,
            cut_or_padded(learnt[self._compared], len(voters.rows)),
        )
        return not _exactly(neighbours.beats)(*arrays)

    @functools.cached_property
    def guessed(self) -> np.ndarray:
        """A class for every target row."""
        assert self._target is not None
        parts = chunks(self._target, _MOST_COMPARED)
        if self._blend is teacher.MIXTURE or self.is_linear:
            return np.concatenate([self.teacher.logits(part).argmax(axis=1) for part in parts])
        vote, voters = _exactly(neighbours.voted, self._classes), self._voters()
        samples = (padded_sample(part, self._width) for part in parts)
        return np.concatenate([vote(voters, voters.real, own.rows)[own.real] for own in samples])

    def _logistic(self, learnt: np.ndarray) -> Linear:
        source = self._source_sample()
        arrays = source, cut_or_padded(learnt, len(source.rows)), self._blend.strength
        return _exactly(teacher.source_model, self._classes)(*arrays)

    def _unpadded(self, linear: Linear) -> Linear:
        return with_kernel_of(linear, self._source.shape[1])

    def _sample(self, rows: np.ndarray) -> Sample:
        return padded_sample(self._source[rows], self._width, self._labels[rows])

    def _sample_voters(self) -> Sample:
        return self._sample(self._fitted[self._compared])

    def _sample_target(self) -> Sample:
        assert self._target is not None
        most = min(_MOST_COMPARED, _MOST_VALUES // self._target.shape[1])
        return padded_sample(self._target[sample_rows(len(self._target), most)], self._width)


def by_class(labels: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows with the balance of the whole, and at least one of each class."""
    order = np.random.RandomState(0).permutation(len(labels))
    order, counts = order[np.argsort(labels[order], kind="stable")], np.bincount(labels)
    places = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    turns = np.argsort(places / np.repeat(counts, counts), kind="stable")
    return np.sort(order[turns[: max(most, len(counts))]])


def _exactly(function: Callable[..., Any], *static: Any) -> Callable[..., Any]:
    """Compiled with whole float32 products, which accelerators would round. It gives NumPy's."""

    def call(*arrays: Any) -> Any:
        brief = sum(map(np.size, jax.tree.leaves(arrays))) <= _FEW_VALUES
        with jax.default_matmul_precision("highest"):
            return jax.device_get(compiled(function, *static, brief=brief)(*arrays))

    return call
