"""Drawing batches in which both domains have the same mix of classes.

Scaling, BatchNorm and alignment all make the two batches look alike. That is right only if they
hold the same classes in the same shares, so the rows are drawn that way.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxts import randomness
from jaxts.candidates.linear import Linear

_CERTAIN = 10  # a lead in logits


class Strata(NamedTuple):
    """A domain's rows by class, and how often each class is drawn."""

    order: Any  # [N] rows, sorted by class
    bounds: Any  # [K + 1] where each class starts in that order
    cumulative: Any  # [K] shares

    @classmethod
    def of(cls, labels: np.ndarray, shares: np.ndarray) -> Self:
        counts = np.bincount(labels, minlength=len(shares))
        cumulative = np.cumsum(np.where(counts > 0, shares, 0))
        order, bounds = np.argsort(labels, kind="stable"), np.cumsum([0, *counts])
        return cls(np.int32(order), np.int32(bounds), np.float32(cumulative / cumulative[-1]))

    def draw(self, key: jax.Array, count: int) -> jax.Array:
        """`count` rows. Each class gets its share to within one row, so rare ones come steadily."""
        class_key, row_key = jax.random.split(key)
        places = (jnp.arange(count) + randomness.uniform(class_key, ())) / count
        classes = (self.cumulative < jnp.minimum(places, 1)[:, None]).sum(axis=1)
        start, end = self.bounds[classes], self.bounds[classes + 1]
        return self.order[start + randomness.indices(row_key, count, end - start)]


class Guessed(NamedTuple):
    """A teacher that has a class for each target row, but no model to read a row with."""

    of_rows: Any  # [N]
    classes: Any  # [K] from 0 up

    def logits(self, rows: Any) -> Any:
        """For the rows in these places, in NumPy or traced."""
        return (self.of_rows[rows][..., None] == self.classes) * np.float32(_CERTAIN)


class Guide(NamedTuple):
    """What training is told of the target's classes. With none, all rows are drawn alike."""

    source: Strata | None = None
    target: Strata | None = None  # by the teacher's guesses
    teacher: Linear | Guessed | None = None

    def looked_up(self, target_rows: Any) -> Any:
        """The teacher's logits, if it needs the places of the rows. If not, the step asks it."""
        return self.teacher.logits(target_rows) if isinstance(self.teacher, Guessed) else None


UNGUIDED = Guide()
