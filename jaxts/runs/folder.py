"""The files of a run folder. docs/run-folder.md gives their format."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

import filelock

from jaxts.errors import InputError
from jaxts.runs.atomic import partial_path, write_atomically
from jaxts.runs.checkpoints import Checkpoints
from jaxts.runs.config import Config
from jaxts.runs.environment import environment
from jaxts.runs.manifest import Manifest
from jaxts.runs.preprocessing import Preprocessing, scales
from jaxts.runs.selection import Evaluation, select
from jaxts.runs.tensor_files import load_tensors, save_tensors

Parsed = TypeVar("Parsed")
_DIFFERENCES = {
    "source": "its source data differ",
    "target": "its target data differ",
    "pretrained": "its backbone started from other weights or code",
    "trials": "its trials differ",
}


class Description(Protocol):
    def identity(self) -> dict[str, Any]: ...

    def to_json(self) -> dict[str, Any]: ...


class Folder:
    """What the folders of a run and of a search have in common."""

    kind: ClassVar[str]
    description_name: ClassVar[str]  # the file that says what the folder holds

    def __init__(self, path: Path) -> None:
        self.path = path
        self._description = path / self.description_name
        self._preprocessing = path / "preprocessing.safetensors"
        self.report = path / "report.html"
        self._environment = path / "environment.json"
        self._summary = path / "summary.json"
        self._lock = path / ".lock"

    def exists(self) -> bool:
        return self._description.is_file()

    @contextlib.contextmanager
    def claim(self, description: Description) -> Iterator[None]:
        """Hold the folder for this work. One that holds anything else is refused untouched."""
        self.require_free_for(description)
        self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            self.require_free_for(description)  # another run may have come and gone meanwhile
            if not self.exists():
                write_json(self._description, description.to_json())
            if not self._summary.exists():
                write_json(self._environment, environment())
            yield

    def locked(self) -> contextlib.AbstractContextManager[Any]:
        try:
            return filelock.FileLock(self._lock).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another process is training in this folder") from None

    def require_free_for(self, description: Description) -> None:
        if self.exists():
            held, wanted = self._held().identity(), description.identity()
            # Other data brings other defaults, so it is the cause to name.
            for name in ("source", "target", *wanted):
                if held[name] != wanted[name]:
                    difference = _DIFFERENCES.get(name) or (
                        f"its {name.replace('_', '-')} is {held[name]}, not {wanted[name]}"
                    )
                    raise InputError(
                        f"{self.path}: holds a different {self.kind} ({difference}); "
                        "choose another folder"
                    )
        elif self.path.is_dir():
            if set(self.path.iterdir()) - {self._lock, partial_path(self._description)}:
                raise InputError(
                    f"{self.path}: is not empty and not a {self.kind}; choose another folder"
                )
        elif self.path.exists():
            raise InputError(f"{self.path}: is a file, not a folder")

    def _held(self) -> Description:
        raise NotImplementedError

    def _parse(self, from_json: Callable[[Any], Parsed]) -> Parsed:
        if not self.exists():
            raise InputError(
                f"{self.path}: is not a {self.kind} folder; it has no {self.description_name}"
            )
        with reading(self._description):
            return from_json(json.loads(self._description.read_bytes()))

    def environment(self) -> dict[str, Any]:
        return _read_json(self._environment) or {}

    def summary(self) -> dict[str, Any] | None:
        """None until the work has finished."""
        return _read_json(self._summary)

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_json(self._summary, summary)

    def write_preprocessing(self, preprocessing: Preprocessing) -> None:
        if scales(preprocessing.manifest) and not self._preprocessing.exists():
            save_tensors(self._preprocessing, preprocessing.tensors())

    def preprocessing(self, manifest: Manifest) -> Preprocessing:
        like = Preprocessing.abstract_tensors(manifest)
        tensors = load_tensors(self._preprocessing, like) if scales(manifest) else like
        return Preprocessing(manifest, **tensors)


class RunFolder(Folder):
    kind = "run"
    description_name = "config.json"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.tensorboard = path / "tensorboard"
        self._metrics = path / "metrics.jsonl"

    def manifest(self) -> Manifest:
        return self._parse(Manifest.from_json)

    _held = manifest

    def view(self, name: str) -> Path:
        return self.path / "views" / f"{name}.safetensors"

    def evaluations(self) -> list[Evaluation]:
        """The evaluations up to the latest checkpoint.

        A line is written before its checkpoint, so a kill can leave one that training will redo.
        """
        steps = self.checkpoints.steps()
        if not steps:
            return []
        with reading(self._metrics):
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


def _read_json(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    with reading(path):
        return dict(json.loads(path.read_bytes()))


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=2) + "\n")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: cannot be read: it has no entry {error}") from None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
