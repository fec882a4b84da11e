"""The files of a search folder. docs/run-folder.md gives their format."""

import json
import math
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors.numpy

from jaxts.errors import InputError
from jaxts.models.parts import Variables
from jaxts.runs.folder import Folder, reading, write_json
from jaxts.runs.manifest import Manifest
from jaxts.runs.search.records import Checkpoint, Records, Search, TrialRecord
from jaxts.runs.tensor_files import load_tensors, save_tensors


class Key(NamedTuple):
    trial: int
    step: int


class SearchFolder(Folder):
    kind = "search"
    description_name = "search.json"

    def search(self) -> Search:
        return self._parse(Search.from_json)

    _held = search

    def trial_manifest(self, trial: int) -> Manifest:
        return self.search().manifest(trial)

    def chosen(self) -> Key:
        if (summary := self.summary()) is None:
            raise InputError(f"{self.path}: the search has not finished; repeat its command")
        with reading(self._summary):
            return Key(summary["selected_trial"], summary["selected_step"])

    def write_trial(self, trial: int, record: TrialRecord) -> None:
        """The JSON file comes last, and marks the trial as done."""
        path = self.path / "trials" / f"{trial}.json"
        path.parent.mkdir(exist_ok=True)
        arrays = {
            "probabilities": record.probabilities,
            "predicted": np.array([c.predicted for c in record.checkpoints], np.int16),
            "confidence": np.array([c.confidence for c in record.checkpoints], np.float16),
        }
        save_tensors(path.with_suffix(".safetensors"), arrays)
        evaluations = [
            {"step": c.step, "ramped": c.ramped}
            | {name: value if math.isfinite(value) else None for name, value in c.values.items()}
            for c in record.checkpoints
        ]
        write_json(
            path, {"status": record.status, "seconds": record.seconds, "evaluations": evaluations}
        )

    def records(self) -> Records:
        """Of the trials that are done."""
        paths = (self.path / "trials").glob("[0-9]*.json")
        return dict(sorted((int(path.stem), _read_trial(path)) for path in paths))

    def write_weights(self, key: tuple[int, int], variables: Variables) -> None:
        self._weights(key).parent.mkdir(exist_ok=True)
        save_tensors(self._weights(key), variables)

    def weights(self, key: tuple[int, int], manifest: Manifest) -> Variables:
        like = jax.eval_shape(manifest.model.init, jax.random.key(0))
        return load_tensors(self._weights(key), Variables(*like))

    def keep_only(self, keys: Collection[tuple[int, int]]) -> None:
        """Remove the weights and views of other checkpoints, and whatever a killed write left."""
        names = {self._weights(key).name for key in keys}
        for kind in ("weights", "views"):
            for path in (self.path / kind).glob("*-*.safetensors*"):
                if path.name not in names:
                    path.unlink()

    def view(self, key: tuple[int, int]) -> Path:
        return self.path / "views" / self._weights(key).name

    def _weights(self, key: tuple[int, int]) -> Path:
        return self.path / "weights" / f"{key[0]}-{key[1]}.safetensors"


def _read_trial(path: Path) -> TrialRecord:
    with reading(path):
        stored = json.loads(path.read_bytes())
        try:
            arrays = safetensors.numpy.load_file(path.with_suffix(".safetensors"))
        except safetensors.SafetensorError as error:
            raise ValueError(error) from None
        checkpoints = []
        for line, predicted, confidence in zip(
            stored["evaluations"], arrays["predicted"], arrays["confidence"], strict=True
        ):
            step, ramped = line.pop("step"), line.pop("ramped")
            values = {name: math.nan if value is None else value for name, value in line.items()}
            checkpoints.append(
                Checkpoint(int(path.stem), step, values, predicted, confidence, ramped)
            )
        return TrialRecord(
            stored["status"], stored["seconds"], checkpoints, arrays["probabilities"]
        )
