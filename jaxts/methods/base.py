"""What the training loop asks of a method."""

import abc
import dataclasses
from typing import ClassVar, NamedTuple, Self

import jax

from jaxts.models.model import Adversary, Model, Params, Statistics


class Batch(NamedTuple):
    """One step's data. There is no field for target labels, so no method can read them."""

    source: jax.Array
    source_labels: jax.Array
    target: jax.Array


class Loss(NamedTuple):
    terms: dict[str, jax.Array]  # by name, before weighting
    statistics: Statistics  # of this batch's clean passes; an entry left out is not updated


@dataclasses.dataclass(frozen=True)
class Method(abc.ABC):
    """A frozen dataclass of hyper-parameters, registered as a pytree so that numbers are traced."""

    name: ClassVar[str]
    sees_target: ClassVar[bool] = True
    adversary: ClassVar[Adversary | None] = None

    @abc.abstractmethod
    def loss(self, model: Model, params: Params, batch: Batch, key: jax.Array) -> Loss:
        """The loss terms, with stop-gradients that route each to the weights it may update."""

    @abc.abstractmethod
    def weights(self, progress: jax.Array) -> dict[str, jax.Array | float]:
        """Each term's weight once the fraction `progress` of training is done."""

    def ramps_end(self) -> float:
        """The fraction of training after which the weights stay as they are."""
        return 0.0

    def without_idle_terms(self) -> Self:
        """A copy to trace, in which costly terms of weight zero are switched off."""
        return self
