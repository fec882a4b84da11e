"""Running a model that target labels have refined."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.data.arrays import Rows, chunks
from jaxts.models.heads import HeadOutput
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.refining.correction import Correction, softmax
from jaxts.runner.inference import infer
from jaxts.selection.records import Key
from jaxts.store.folder import Folder
from jaxts.store.ledger import Ledger, Step

Run = Callable[[Network, Variables, Any], HeadOutput]


@dataclasses.dataclass(frozen=True)
class Refined:
    """Its models may take the target in two forms, by whether they saw it in training."""

    manifest: Manifest
    step: Step
    correction: Correction
    weights: dict[Key, Variables]  # of the candidates, and of the model that gives the features

    @classmethod
    def stored_in(cls, folder: Folder, manifest: Manifest) -> Self | None:
        if (step := (ledger := Ledger.of(folder)).current) is None:
            return None
        weights = {key: folder.weights(manifest, key) for key in (step.features, *step.candidates)}
        return cls(manifest, step, ledger.correction(step), weights)

    @property
    def forms(self) -> list[bool]:
        return sorted({*map(self._form, self.weights)})

    def logits(self, rows: Mapping[bool, Rows]) -> np.ndarray:
        parts = zip(*map(chunks, rows.values()), strict=True)
        return np.concatenate([self.of(dict(zip(rows, own, strict=True)), infer) for own in parts])

    def of(self, rows: Mapping[bool, Any], run: Run) -> Any:
        """The logits of one batch, in NumPy or traced."""
        outputs = {
            key: run(self.manifest.network(key[0]), variables, rows[self._form(key)])
            for key, variables in self.weights.items()
        }
        features: Any = outputs[self.step.features].features
        if self.manifest.takes_rows:
            both = [rows[self._form(self.step.features)], features]
            features = features.__array_namespace__().concatenate(both, axis=1)
        probabilities = [softmax(outputs[key].logits) for key in self.step.candidates]
        return self.correction.logits(probabilities, features)

    def _form(self, key: Key) -> bool:
        return self.manifest.trials[key[0]].sees_target
