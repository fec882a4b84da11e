"""What the user asked for, and the manifest that this comes to on their data."""

import dataclasses
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import nnx

from jaxts.config.balance import known_shares
from jaxts.config.defaults import check_for_data, defaults_for, without_auto
from jaxts.config.fingerprints import with_backbone, with_method_code
from jaxts.config.manifest import Manifest, Trial
from jaxts.config.presets import PRESETS
from jaxts.config.resolving import MethodLike, checked_settings, merged, method_class, resolve
from jaxts.config.space import Entry, Space, choose_trials, trial_recipe
from jaxts.data.arrays import digest, hold_out
from jaxts.data.inputs import Inputs
from jaxts.data.schema import Schema
from jaxts.errors import InputError
from jaxts.methods import METHODS
from jaxts.models.backbones import Pretrained
from jaxts.runtime import platform
from jaxts.training.recipe import Recipe

SEARCH_SCORE_ROWS = 2_000  # a search scores many more checkpoints than a run does
_AUTOMATIC = {"precision": "auto", "stream": "auto", "neighbors": "auto"}


class Search(NamedTuple):
    trials: int | None = None
    space: Space | None = None
    prune: bool | None = None


@dataclasses.dataclass
class Request:
    """None, like a setting that is left out, stands for the default or for a stored value."""

    method: MethodLike
    settings: dict[str, Any]
    preset: str | None = None
    encoder: nnx.Module | None = None
    backbone_weights: str | os.PathLike[str] | None = None
    search: Search | None = None

    def __post_init__(self) -> None:
        given = checked_settings(self.method, self.preset, self.settings)
        self.settings = dict(item for item in given.items() if item not in _AUTOMATIC.items())
        if self.search and given.get("early_stop"):
            raise InputError("early-stop is for jaxts train; a search stops hopeless trials itself")

    def fresh(self, inputs: Inputs, schema: Schema) -> tuple[Manifest, Pretrained | None]:
        """The manifest by today's defaults, and what its backbone starts from."""
        base = resolve(self.method, self.preset, self.settings, self._defaults(inputs))
        base = without_auto(base, schema)
        known_shares(base.plan.target_balance, schema.classes, np.ones(len(schema.classes)))
        manifest = Manifest("run", base.method.name, self.preset, base.settings(), schema, ())
        if self.search:
            held_out = int(hold_out(inputs.source.class_indices(schema.classes)).sum())
            if held_out < 2:
                raise InputError(f"{inputs.source.name}: a search needs 2 more rows than classes")
            manifest = dataclasses.replace(
                manifest,
                kind="search",
                held_out_rows=held_out,
                prune=self.search.prune is not False,
            )
        manifest = self._with_trials(manifest, base)
        for trial in range(len(manifest.trials)):
            check_for_data(manifest.recipe(trial), inputs.source)
        return self._with_fingerprints(manifest)

    def resumed(
        self, held: Manifest, schema: Schema, folder: object
    ) -> tuple[Manifest, Pretrained | None]:
        """As `fresh`, with the settings of `held` for defaults. Other work is refused."""
        count, space, prune = self.search or Search()
        preset = PRESETS[self.preset] if self.preset and self.preset != held.preset else {}
        given = {name: preset[name] for name in preset if name in held.settings} | self.settings
        wanted = dataclasses.replace(
            held,
            kind="search" if self.search else "run",
            method=method_class(self.method).name,
            settings=held.settings | given,
            schema=schema,
            prune=held.prune if prune is None else prune,
        )
        held.require_same(wanted, folder)
        if not self.search or space is not None or count not in (None, len(held.trials)):
            wanted = self._with_trials(wanted, resolve(self.method, None, wanted.settings))
            held.require_same(wanted, folder)
        elif own := {trial.method for trial in held.trials} - METHODS.keys():
            raise InputError(f"{folder}: searches your own method {min(own)}; give its space again")

        stream = {"stream": wanted.settings["stream"]}
        trials = tuple(dataclasses.replace(t, settings=t.settings | stream) for t in held.trials)
        wanted = dataclasses.replace(wanted, schema=held.schema, trials=trials)
        wanted, backbone = self._with_fingerprints(wanted)
        held.require_same(wanted, folder)
        return wanted, backbone

    def departures(self, held: Manifest, inputs: Inputs) -> dict[str, Any]:
        """The stored settings that this request would not have come to by itself."""
        usual = merged(self.method, self.preset, self.settings, self._defaults(inputs))
        return {k: v for k, v in held.settings.items() if usual.get(k) not in (v, "auto")}

    def folder_name(self, manifest: Manifest) -> str:
        """The same on every machine, whatever "auto" comes to there."""
        automatic = {name: self.settings.get(name, "auto") for name in _AUTOMATIC}
        if automatic["neighbors"] == "auto":  # which released versions called "faiss"
            automatic["neighbors"] = "faiss"
        short = digest(manifest.identity() | automatic)[:8]
        if self.search:
            return f"adapt-{short}"
        kind = self.preset or manifest.settings["backbone" if manifest.backbone else "network"]
        return f"{manifest.method}-{kind}-{short}"

    @property
    def _weights(self) -> Path | None:
        return None if self.backbone_weights is None else Path(self.backbone_weights)

    def _defaults(self, inputs: Inputs) -> dict[str, Any]:
        given: Any = {"own_encoder": self.encoder is not None, "weights": self._weights}
        defaults = defaults_for(self.preset, self.settings, *inputs[:2], **given)
        if not self.search:
            return defaults | {"neighbors": "faiss"}
        neighbors = platform.current().search_neighbors
        return defaults | {"neighbors": neighbors, "score_rows": SEARCH_SCORE_ROWS}

    def _with_trials(self, manifest: Manifest, base: Recipe) -> Manifest:
        pool: list[tuple[Recipe, Entry]] = [(base, {})]
        if self.search:
            entries = choose_trials(base, self.search.space, self.search.trials)
            pool = [(trial_recipe(base, entry), entry) for entry in entries]
        trials = tuple(Trial.of(recipe, entry) for recipe, entry in pool)
        classes = {type(recipe.method) for recipe, _ in pool} - set(METHODS.values())
        own = {method.name: method for method in classes}
        if len(own) < len(classes):
            raise InputError("space: two of its methods have the same name")
        return dataclasses.replace(manifest, trials=trials, own_methods=own)

    def _with_fingerprints(self, manifest: Manifest) -> tuple[Manifest, Pretrained | None]:
        manifest, backbone = with_backbone(manifest, self.encoder, self._weights)
        return with_method_code(manifest), backbone
