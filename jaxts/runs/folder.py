"""The files of a run folder. docs/run-folder.md gives their format."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from jaxts.errors import InputError
from jaxts.runs.atomic import partial_path, write_atomically
from jaxts.runs.checkpoints import Checkpoints
from jaxts.runs.config import Config
from jaxts.runs.manifest import Manifest
from jaxts.runs.preprocessing import Preprocessing, scales
from jaxts.runs.selection import Evaluation, select
from jaxts.runs.tensor_files import load_tensors, save_tensors


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.tensorboard = path / "tensorboard"
        self._preprocessing = path / "preprocessing.safetensors"
        self._config = path / "config.json"
        self._metrics = path / "metrics.jsonl"
        self._summary = path / "summary.json"
        self._lock = path / ".lock"

    @contextlib.contextmanager
    def claim(self, manifest: Manifest) -> Iterator[None]:
        """Hold the folder for this run. One that holds anything else is refused untouched."""
        self.require_free_for(manifest)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self._lock).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another process is training in this folder") from None
        with held:
            self.require_free_for(manifest)  # another run may have come and gone meanwhile
            if not self._config.exists():
                _write_json(self._config, manifest.to_json())
            yield

    def require_free_for(self, manifest: Manifest) -> None:
        if self._config.exists():
            held, wanted = self.manifest().identity(), manifest.identity()
            # Other data brings other defaults, so it is the cause to name.
            for name in ("source", "target", *wanted):
                if held[name] != wanted[name]:
                    difference = (
                        f"its {name} data differ"
                        if name in ("source", "target")
                        else "its backbone started from other weights or code"
                        if name == "pretrained"
                        else f"its {name.replace('_', '-')} is {held[name]}, not {wanted[name]}"
                    )
                    raise InputError(
                        f"{self.path}: holds a different run ({difference}); choose another folder"
                    )
        elif self.path.is_dir():
            if set(self.path.iterdir()) - {self._lock, partial_path(self._config)}:
                raise InputError(f"{self.path}: is not empty and not a run; choose another folder")
        elif self.path.exists():
            raise InputError(f"{self.path}: is a file, not a folder")

    def manifest(self) -> Manifest:
        if not self._config.is_file():
            raise InputError(f"{self.path}: is not a run folder; it has no {self._config.name}")
        with _reading(self._config):
            return Manifest.from_json(json.loads(self._config.read_bytes()))

    def write_preprocessing(self, preprocessing: Preprocessing) -> None:
        if scales(preprocessing.manifest) and not self._preprocessing.exists():
            save_tensors(self._preprocessing, preprocessing.tensors())

    def preprocessing(self, manifest: Manifest) -> Preprocessing:
        like = Preprocessing.abstract_tensors(manifest)
        tensors = load_tensors(self._preprocessing, like) if scales(manifest) else like
        return Preprocessing(manifest, **tensors)

    def evaluations(self) -> list[Evaluation]:
        """The evaluations up to the latest checkpoint.

        A line is written before its checkpoint, so a kill can leave one that training will redo.
        """
        steps = self.checkpoints.steps()
        if not steps:
            return []
        with _reading(self._metrics):
            lines = [json.loads(line) for line in self._metrics.read_bytes().splitlines()]
            saved = [line for line in lines if line["step"] <= steps[-1]]
            if not saved or saved[-1]["step"] != steps[-1]:
                raise InputError(f"it has no line for step {steps[-1]}, the latest checkpoint")
        return saved

    def chosen(self, config: Config) -> Evaluation:
        """The best evaluation so far, or the latest while the ramps are not over."""
        evaluations = self.evaluations()
        if not evaluations:
            raise InputError(f"{self.path}: holds no checkpoint")
        return select(evaluations, config).best or evaluations[-1]

    def write_evaluations(self, evaluations: list[Evaluation]) -> None:
        write_atomically(self._metrics, "".join(json.dumps(line) + "\n" for line in evaluations))

    def summary(self) -> dict[str, Any] | None:
        """None until the run has finished."""
        if not self._summary.exists():
            return None
        with _reading(self._summary):
            return dict(json.loads(self._summary.read_bytes()))

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        _write_json(self._summary, summary)


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=2) + "\n")


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: cannot be read: it has no entry {error}") from None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
