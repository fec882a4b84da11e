"""What the verbs return."""

import dataclasses
from pathlib import Path
from typing import Any, Self

from jaxts.api.predictor import Predictor


@dataclasses.dataclass(frozen=True)
class Result:
    """A finished run. `model` predicts with its chosen checkpoint, as `load(folder)` does."""

    folder: Path
    selected_step: int
    last_step: int
    transfer_score: float
    oracle_accuracy: float | None  # a fraction, when target labels were given
    settings: dict[str, Any] = dataclasses.field(repr=False)
    model: Predictor | None = dataclasses.field(compare=False, repr=False)

    @classmethod
    def of(
        cls,
        folder: Path,
        settings: dict[str, Any],
        summary: dict[str, Any],
        model: Predictor | None,
    ) -> Self:
        figures = {name: summary[name] for name in ("selected_step", "last_step", "transfer_score")}
        accuracy = summary.get("oracle_accuracy")
        return cls(folder, **figures, oracle_accuracy=accuracy, settings=settings, model=model)


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """A finished search, as in its `summary.json`. `model` is the choice, as is `load(folder)`."""

    folder: Path
    verdict: str
    reasons: list[str]
    rule: str
    selected_trial: int
    selected_step: int
    ranking: list[dict[str, Any]]  # each trial's best checkpoint, best first
    rejected: list[dict[str, Any]]  # the trials that have none, and why
    model: Predictor | None = dataclasses.field(compare=False, repr=False)
    # The models that it averages, the selected one first; and its accuracy, if labels were given.
    members: list[dict[str, int]] = dataclasses.field(default_factory=list)
    oracle_accuracy: float | None = None
