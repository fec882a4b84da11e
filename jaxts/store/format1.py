"""Reading folders of format 1 as if they were current, and migrating them.

A run kept whole Orbax checkpoints. A search had `search.json`, a pair of files for each trial that
had ended, and `weights/`. Both keyed layers by their place, and stored "auto" unresolved.
"""

import collections
import contextlib
import dataclasses
import functools
import json
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.config.defaults import without_auto
from jaxts.config.manifest import BackboneRecord, Manifest, Trial
from jaxts.config.resolving import resolve
from jaxts.config.space import changes_of
from jaxts.data.schema import Schema
from jaxts.data.tables.encoding import Encoding
from jaxts.errors import InputError
from jaxts.files import write_atomically
from jaxts.selection.records import BASELINE, Key, Record, Records
from jaxts.selection.selector import Selector
from jaxts.store.folder import Folder, evaluations_of, named, read_json, reading
from jaxts.store.tensors import Tensors, read_tensors, save_tensors
from jaxts.store.views import View
from jaxts.training.recipe import Recipe

# What the settings that came later stood at.
_THEN = {
    "target_balance": "source",
    "metric": "accuracy",
    "teacher": 0.0,
    "choose_after": 0.0,
    "width": 256,
    "framing": "stretch",
    "reduce_jpeg": False,
}
_LAYER = re.compile(
    r"((?:params|statistics(?:\.source|\.target)?|optimizer\.\w+)\.)"
    r"(encoder|class_head\.body|adversary\.body)\.layers\.(\d+)"
)
_RESNET_BLOCK = re.compile(r"stages\.layers\.(\d+)\.layers\.(\d+)(?:\.body\.layers\.(\d+))?")


class Format1Folder(Folder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._is_search = not self.config.exists()
        self._description = path / "search.json" if self._is_search else self.config

    def description(self) -> dict[str, Any]:
        return self._manifest.to_json()

    def records(self) -> Records:
        if self._is_search:
            paths = (self.path / "trials").glob("[0-9]*.json")
            return dict(sorted((int(path.stem), _search_record(path)) for path in paths))
        if not (keys := self.files("checkpoints")):
            return {}
        lines = self._lines()[BASELINE]
        with reading(self.metrics):
            evaluations = evaluations_of(BASELINE, lines, max(keys)[1], {})
        record = Record("running", evaluations[-1].values["seconds"], evaluations)
        status = Selector(self._manifest, {BASELINE: record}).status(BASELINE)
        return {BASELINE: record._replace(status=status)}

    def files(self, kind: str) -> dict[Key, Path]:
        if self._is_search:
            return super().files("weights" if kind == "checkpoints" else kind)
        if kind == "views":
            paths = filter(Path.exists, (self.file("views/start"), self.file("views/chosen")))
            return {(BASELINE, View.load(path).details["step"]): path for path in paths}
        # Orbax writes under another name and renames when it is done.
        paths = filter(lambda path: path.name.isdecimal(), (self.path / kind).glob("*"))
        return {(BASELINE, int(path.name)): path for path in paths}

    def tensors(self, name: str) -> Tensors | None:
        checkpoints = {named("checkpoints", k): p for k, p in self.files("checkpoints").items()}
        if name not in checkpoints:
            found = super().tensors(name) if name == "preprocessing" else None
        elif self._is_search:
            found = read_tensors(checkpoints[name])[0]
        else:
            found = _read_orbax(checkpoints[name])
        if found is None:
            return None
        trial = int(name.split("/")[1].split("-")[0]) if name in checkpoints else BASELINE
        return by_layer_name(found, self._manifest.trials[trial].settings)

    def migrate(self) -> None:
        """Write the current format beside the old. `config.json` then switches over at once."""
        new, records, old = Folder(self.path), self.records(), self.files("checkpoints")
        optimizer: Tensors = {}
        for key in sorted(old):
            tensors = self.tensors(name := named("checkpoints", key)) or {}
            optimizer = {n: tensors.pop(n) for n in list(tensors) if n.startswith("optimizer.")}
            save_tensors(new.file(name), tensors)
        state = {name.removeprefix("optimizer."): array for name, array in optimizer.items()}
        for trial, record in records.items():
            new.write_progress(trial, record, None if record.has_ended else state)
        views = {} if self._is_search else self.files("views")
        for key, path in views.items():
            write_atomically(new.file(named("views", key)), path.read_bytes())
        # These two stay in their place, and still read as format 1.
        if learnt := self.tensors("preprocessing"):
            save_tensors(new.file("preprocessing"), learnt)
        if records:
            new.write_metrics(records)
        new.write_config(self._manifest)

    @functools.cached_property
    def _manifest(self) -> Manifest:
        stored = read_json(self._description) or {}
        with reading(self._description):
            encoding = stored["columns"] and Encoding.of_numbers(stored["columns"])  # all it took
            schema = Schema.from_json(stored | {"encoding": None})
            schema = dataclasses.replace(schema, encoding=encoding)
            base = without_auto(resolve(stored["method"], None, stored["settings"], _THEN), schema)
            manifest = Manifest(
                "run",
                stored["method"],
                stored["preset"],
                base.settings(),
                schema,
                (Trial.of(base, {}),),
                backbone=stored["backbone"] and BackboneRecord(**stored["backbone"]),
            )
            if not self._is_search:
                return manifest
            trials = tuple(_trial(base, entry) for entry in stored["trials"])
            own = {name: stored[name] for name in ("held_out_rows", "prune")}
            return dataclasses.replace(manifest, kind="search", trials=trials, **own)


def _trial(base: Recipe, entry: dict[str, Any]) -> Trial:
    """Of RCA's own settings, another method then took the radius alone."""
    own = () if entry["method"] == base.method.name else vars(base.method).keys() - {"vat_radius"}
    defaults = {name: value for name, value in base.settings().items() if name not in own}
    return Trial.of(resolve(entry["method"], None, changes_of(entry), defaults), entry)


def remove_old_files(path: Path) -> None:
    """Once `config.json` is of the current format. `search.json` vouches for a search's."""
    old = ["checkpoints/[0-9]*/", "views/start.safetensors", "views/chosen.safetensors"]
    is_search = (path / "search.json").exists()
    old += [
        "trials/[0-9]*.json",
        "trials/[0-9]*.safetensors",
        "weights/*-*.safetensors",
    ] * is_search
    for found in [found for pattern in old for found in path.glob(pattern)]:
        shutil.rmtree(found) if found.is_dir() else found.unlink()
    for name in ("trials", "weights") * is_search:
        with contextlib.suppress(OSError):  # it is gone, or holds something of the user's
            (path / name).rmdir()
    (path / "search.json").unlink(missing_ok=True)


def by_layer_name(tensors: Tensors, settings: dict[str, Any]) -> Tensors:
    """With names such as `encoder.conv3` for `encoder.layers.4`. Others stay as they are."""
    places = collections.defaultdict(set)
    for found in filter(None, map(_LAYER.match, tensors)):
        places[found[2]].add(int(found[3]))

    def layer(found: re.Match[str]) -> str:
        prefix, part, place = found.groups()
        number = sorted(places[part]).index(int(place)) + 1
        number -= settings["instance_norm"] and part == "encoder"
        kind = "dense" if settings["network"] == "mlp" else "conv"
        return f"{prefix}{part}.{f'{kind}{number}' if number else 'instance_norm'}"

    def block(found: re.Match[str]) -> str:
        stage, block, unit = (place and int(place) + 1 for place in found.groups())
        return f"stages.stage{stage}.block{block}" + (f".body.conv{unit}" if unit else "")

    def renamed(name: str) -> str:
        if found := _LAYER.match(name):
            return layer(found) + name[found.end() :]
        return name if settings["backbone"] == "own" else _RESNET_BLOCK.sub(block, name)

    return {renamed(name): array for name, array in tensors.items()}


def _search_record(path: Path) -> Record:
    stored, (arrays, _) = read_json(path) or {}, read_tensors(path.with_suffix(".safetensors"))
    with reading(path):
        lines = [{k: v for k, v in line.items() if k != "ramped"} for line in stored["evaluations"]]
        evaluations = evaluations_of(
            int(path.stem), lines, lines[-1]["step"] if lines else 0, arrays
        )
        return Record(stored["status"], stored["seconds"], evaluations, arrays["probabilities"])


def _read_orbax(path: Path) -> Tensors:
    """Through the store beneath Orbax, which itself prints tracebacks for a damaged checkpoint."""
    import tensorstore

    store = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{path.resolve()}/"}}

    def read(place: list[str]) -> np.ndarray:
        spec = {"driver": "zarr", "kvstore": store | {"path": ".".join(place)}}
        return tensorstore.open(spec | {"fill_missing_data_reads": False}).result().read().result()

    try:
        entries = json.loads((path / "_METADATA").read_bytes())["tree_metadata"].values()
        arrays = (entry for entry in entries if not entry["value_metadata"]["skip_deserialize"])
        places = [[part["key"] for part in entry["key_metadata"]] for entry in arrays]
        # The order in which JAX listed them, when places were still numbers.
        places.sort(key=lambda place: [key.zfill(9) if key.isdecimal() else key for key in place])
        tensors = {".".join(place): read(place) for place in places if place != ["step"]}
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: is missing or damaged") from error

    # The optimiser's state was a list: SGD's trace, or Adam's count and its two moments.
    params = [name.removeprefix("params.") for name in tensors if name.startswith("params.")]
    leaves = [tensors.pop(name) for name in list(tensors) if name.startswith("optimizer.")]
    moments = ["trace"] if len(leaves) == len(params) else ["mu", "nu"]
    names = ["count"] * (len(moments) - 1) + [f"{m}.{name}" for m in moments for name in params]
    return tensors | {f"optimizer.{n}": leaf for n, leaf in zip(names, leaves, strict=True)}
