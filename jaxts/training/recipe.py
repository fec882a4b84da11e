"""All the settings of one training."""

import dataclasses
from typing import Any, Literal, Self

import jax
import numpy as np

from jaxts.methods.base import Method
from jaxts.models.architecture import Architecture
from jaxts.scores.hopkins import DEFAULT_PROBES
from jaxts.scores.neighbors import Neighbors
from jaxts.settings import setting
from jaxts.training.augmentation import Augmentation
from jaxts.training.optimizer import Optimization


@dataclasses.dataclass(frozen=True)
class Plan:
    """How long to train, and how to evaluate."""

    steps: int = setting(1200, "optimiser steps", at_least=1, at_most=10**9)
    eval_every: int = setting(100, "steps between evaluations", at_least=1)
    batch_size: int = setting(32, "rows from each domain in a step", at_least=2, at_most=2**16)
    seed: int = setting(0, "seed of the weights, batches and noise", at_least=0, below=2**32)
    target_balance: str = setting(
        "estimated", "the target's class shares: estimated, source, even, or as in cat=0.7,dog=0.3"
    )
    metric: Literal["accuracy", "balanced"] = setting(
        "accuracy", "what to aim for; balanced counts each class alike, however rare"
    )
    choose_after: float = setting(
        0.5, "fraction of training before which no checkpoint is chosen", at_least=0, at_most=1
    )
    early_stop: bool = setting(False, "stop once the Transfer Score has settled")
    score_rows: int = setting(10_000, "most target rows that an evaluation scores", at_least=2)
    probes: int = setting(DEFAULT_PROBES, "probes of the Hopkins statistic", at_least=1)
    neighbors: Literal["auto", "faiss", "xla"] = setting(
        "auto", "its nearest-neighbour search; auto is faiss, or xla in a search on an accelerator"
    )
    stream: Literal["auto", "always", "never"] = setting(
        "auto", "read each batch when it is due, in place of holding the data on the device"
    )

    def neighbor_search(self) -> Neighbors:
        """A manifest has settled "auto" already. In any other plan it means FAISS."""
        return "faiss" if self.neighbors == "auto" else self.neighbors


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True)
class Recipe:
    """A pytree. Recipes that differ only in its leaves share a compilation: the seed, and the
    fractional numbers of the optimiser, the augmentation and the method."""

    plan: Plan
    architecture: Architecture
    optimization: Optimization
    augmentation: Augmentation
    method: Method

    def settings(self) -> dict[str, Any]:
        sections = dataclasses.asdict(self).values()
        return {name: value for section in sections for name, value in section.items()}

    def with_seed(self, seed: Any) -> Self:
        return dataclasses.replace(self, plan=dataclasses.replace(self.plan, seed=seed))

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Plan, Architecture]]:
        seed = np.uint32(self.plan.seed) if isinstance(self.plan.seed, int) else self.plan.seed
        augmentation = None if self.augmentation.is_off() else self.augmentation
        traced = seed, self.optimization, augmentation, self.method
        return traced, (dataclasses.replace(self.plan, seed=0), self.architecture)

    @classmethod
    def tree_unflatten(cls, static: tuple[Plan, Architecture], traced: tuple[Any, ...]) -> Self:
        seed, optimization, augmentation, method = traced
        return cls(*static, optimization, augmentation or Augmentation(), method).with_seed(seed)
