"""The files of a run or a search, in the current format."""

import collections
import contextlib
import json
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.errors import InputError
from jaxts.files import append, discard, write_atomically, write_json
from jaxts.models.parts import Variables
from jaxts.selection.records import (
    BASELINE,
    Evaluation,
    Key,
    Record,
    Records,
    Spent,
    all_evaluations,
)
from jaxts.store.categories import categories_of, concealed, revealed
from jaxts.store.tensors import Tensors, as_tree, read_tensors, save_tensors

FORMAT_VERSION = 3


class Folder:
    """An evaluation is written as its weights, its line, and last the trial's progress.

    Until that last file is replaced, readers do not see it, so a kill at any point loses only it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.metrics = path / "config.json", path / "metrics.jsonl"
        self.summary_file, self.environment = path / "summary.json", path / "environment.json"
        self.report, self.tensorboard = path / "report.html", path / "tensorboard"
        self.labels, self.notes_file = path / "labels.json", path / "notes.json"
        self.categories = path / "categories.json"

    def description(self) -> dict[str, Any] | None:
        """The content of `config.json`; None if nothing was started here."""
        stored = read_json(self.config)
        with reading(self.config):
            if stored is None or (version := stored["format_version"]) == 2:
                return stored  # format 2 had the categories in the config
            if version != FORMAT_VERSION:
                raise InputError(
                    f"its format version is {version}, and this jaxts reads up to "
                    f"{FORMAT_VERSION}; upgrade jaxts"
                )
        categories = read_json(self.categories) or {}
        with reading(self.categories):
            return revealed(stored, categories)

    def manifest(self) -> Manifest:
        if (stored := self.description()) is None:
            raise InputError(f"{self.path}: is not a run folder; it has no {self.config.name}")
        with reading(self.config):
            return Manifest.from_json(stored)

    def summary(self) -> dict[str, Any] | None:
        """None until the work has finished."""
        return read_json(self.summary_file)

    def notes(self) -> list[str]:
        """What the readers remarked on the training data. Unlike the config, they quote cells."""
        with reading(self.notes_file):
            return list((read_json(self.notes_file) or {"notes": []})["notes"])

    def delivered(self, summary: dict[str, Any]) -> list[Key]:
        """The checkpoints that its summary averages, the selected one first."""
        with reading(self.summary_file):
            trial = summary.get("selected_trial", BASELINE)
            only = {"trial": trial, "step": summary["selected_step"]}
            return [(own["trial"], own["step"]) for own in summary.get("members", [only])]

    def records(self) -> Records:
        # First, since a process that is training adds its line before its progress.
        progress = {int(name): read_tensors(path) for name, path in self._files("progress").items()}
        lines = self._lines() if self.metrics.exists() else {}
        records = {}
        for trial, (arrays, metadata) in sorted(progress.items()):
            with reading(self.metrics):
                status, step, seconds = (metadata[name] for name in ("status", "step", "seconds"))
                own = evaluations_of(trial, lines.get(trial, []), step, arrays)
                spent = Spent(**metadata.get("spent", {}))  # format 1 did not time the parts
            records[trial] = Record(status, seconds, own, arrays.get("probabilities"), spent)
        return records

    def tensors(self, name: str) -> Tensors | None:
        """Those of the file with this name, less its suffix; None if there is none."""
        return read_tensors(path)[0] if (path := self.file(name)).exists() else None

    def tree(self, name: str, like: Any) -> Any:
        tensors = self.tensors(name) if jax.tree.leaves(like) else {}
        if tensors is None:
            raise InputError(f"{self.file(name)}: is missing or damaged")
        return as_tree(tensors, like, self.file(name))

    def weights(self, manifest: Manifest, key: Key) -> Variables:
        return self.tree(named("checkpoints", key), manifest.network(key[0]).shapes)

    def file(self, name: str) -> Path:
        return self.path / f"{name}.safetensors"

    def files(self, kind: str) -> dict[Key, Path]:
        """The "checkpoints" or the "views"."""
        parts = {tuple(name.split("-")): path for name, path in self._files(kind).items()}
        return {(int(key[0]), int(key[1])): path for key, path in parts.items() if len(key) == 2}

    def write_config(self, manifest: Manifest) -> None:
        if categories := categories_of(manifest.schema):
            write_json(self.categories, categories)
        stored = manifest.to_json() | concealed(manifest.schema)
        write_json(self.config, {"format_version": FORMAT_VERSION, **stored})

    def write_notes(self, notes: list[str]) -> None:
        if notes != self.notes():
            write_json(self.notes_file, {"notes": notes})

    def write_metrics(self, records: Records) -> None:
        """All of them anew, and so without what a kill left beyond the progress."""
        write_atomically(self.metrics, "".join(map(_line, all_evaluations(records))))

    def add_metrics(self, evaluation: Evaluation) -> None:
        append(self.metrics, _line(evaluation))

    def write_progress(self, trial: int, record: Record, optimizer: Any) -> None:
        arrays = {"optimizer": optimizer, "probabilities": record.probabilities}
        if record.probabilities is not None:
            arrays["predicted"] = np.array([e.predicted for e in record.evaluations], np.int16)
            arrays["confidence"] = np.array([e.confidence for e in record.evaluations], np.float16)
        metadata = {"status": record.status, "step": record.step, "seconds": record.seconds}
        spent = record.spent._asdict()
        save_tensors(self.file(f"progress/{trial}"), arrays, **metadata, spent=spent)

    def keep_only(self, kind: str, keys: Collection[Key]) -> None:
        """Remove the other checkpoints or views, and whatever a killed write left."""
        stale = [path for key, path in self.files(kind).items() if key not in keys]
        for path in (*stale, *(self.path / kind).glob(".*.safetensors.partial")):
            discard(path)

    def _files(self, kind: str) -> dict[str, Path]:
        paths = (self.path / kind).glob("*.safetensors")
        return {path.stem: path for path in paths if re.fullmatch(r"\d+(-\d+)?", path.stem)}

    def _lines(self) -> dict[int, list[dict[str, Any]]]:
        by_trial = collections.defaultdict(list)
        with reading(self.metrics):
            *whole, rest = self.metrics.read_bytes().split(b"\n")
            for line in map(json.loads, whole + [rest] * rest.endswith(b"}")):
                by_trial[line.pop("trial", 0)].append(line)
        return by_trial


def named(kind: str, key: Key) -> str:
    return f"{kind}/{key[0]}-{key[1]}"


def evaluations_of(
    trial: int, lines: list[dict[str, Any]], last_step: int, arrays: Tensors
) -> tuple[Evaluation, ...]:
    """From a trial's lines up to `last_step` and, in a search, its predictions."""
    found = []
    for place, line in enumerate(line for line in lines if line["step"] <= last_step):
        values = {k: math.nan if v is None else v for k, v in line.items() if k != "step"}
        rows = (arrays[name][place] for name in ("predicted", "confidence") if name in arrays)
        found.append(Evaluation(trial, line["step"], values, *rows))
    if last_step != (found[-1].step if found else 0):
        raise InputError(f"it has no line for step {last_step}, the latest checkpoint")
    return tuple(found)


def _line(evaluation: Evaluation) -> str:
    trial = {"trial": evaluation.trial} if len(evaluation.predicted) else {}  # only in a search
    values = {k: v if math.isfinite(v) else None for k, v in evaluation.values.items()}
    return json.dumps({**trial, "step": evaluation.step, **values}) + "\n"


def read_json(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    with reading(path):
        return dict(json.loads(path.read_bytes()))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: cannot be read: it has no entry {error}") from None
    except (OSError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
