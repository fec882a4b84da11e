"""What a run or a search is: its data and its trials. Stored as `config.json`."""

import dataclasses
import functools
from typing import Any, Literal, Self

from jaxts.config.defaults import embedded_width
from jaxts.config.resolving import resolve, section_of
from jaxts.config.space import changes_of
from jaxts.data.schema import Schema
from jaxts.errors import InputError
from jaxts.methods.base import Method
from jaxts.models.architecture import Architecture
from jaxts.models.network import Adversary, Network
from jaxts.models.parts import OwnEncoder
from jaxts.training.recipe import Plan, Recipe

_DIFFERENCES = {
    "source": "its source data differ",
    "target": "its target data differ",
    "pretrained": "its backbone started from other weights or code",
    "trials": "its trials differ",
    "method code": "the code of its method differs",
}


@dataclasses.dataclass(frozen=True)
class Trial:
    """One training. It is plain data, so that a folder opens without the class of its method."""

    method: str
    changes: dict[str, Any]  # how a search's trial departs from the search's own settings
    settings: dict[str, Any]  # all of them
    sees_target: bool
    adversary: Adversary | None
    ramps_end: float
    code: str | None = None  # a digest of what a user's own method computes

    @classmethod
    def of(cls, recipe: Recipe, entry: dict[str, Any]) -> Self:
        method = recipe.method
        traits = method.sees_target, method.adversary, float(method.ramps_end())
        return cls(method.name, changes_of(entry), recipe.settings(), *traits)

    @functools.cached_property
    def plan(self) -> Plan:
        return section_of(Plan, self.settings)

    @functools.cached_property
    def architecture(self) -> Architecture:
        return section_of(Architecture, self.settings)

    @property
    def entry(self) -> dict[str, Any]:
        """As a search space gives it."""
        return {"method": self.method, **self.changes}

    @property
    def is_solved(self) -> bool:
        """Whether it is a linear model, which takes no steps."""
        return self.architecture.network == "linear"

    @property
    def earliest_choice(self) -> float:
        """The step before which no checkpoint can be chosen."""
        return max(self.ramps_end, self.plan.choose_after) * self.plan.steps

    def is_ramped(self, step: int) -> bool:
        return step >= self.earliest_choice * (1 - 1e-9)  # 0.1 · 30 > 3


@dataclasses.dataclass(frozen=True)
class BackboneRecord:
    sha256: str  # of the weights that training starts from and, for an own encoder, its program
    layout: str | None = None  # of an own encoder


@dataclasses.dataclass(frozen=True)
class Manifest:
    """A run has one trial. A search has several, of which the first is source-only."""

    kind: Literal["run", "search"]
    method: str  # for a search, the one whose settings all trials start from
    preset: str | None
    settings: dict[str, Any]
    schema: Schema
    trials: tuple[Trial, ...]
    held_out_rows: int = 0
    prune: bool = False
    backbone: BackboneRecord | None = None
    # The user's code, which is not stored.
    own_encoder: OwnEncoder | None = None
    own_methods: dict[str, type[Method]] = dataclasses.field(default_factory=dict)

    @property
    def is_search(self) -> bool:
        return self.kind == "search"

    @property
    def averages(self) -> bool:
        """Whether it is a search with the teacher in its pool, which by default is averaged."""
        return self.is_search and any(t.is_solved and t.sees_target for t in self.trials)

    @property
    def adapts(self) -> bool:
        """Whether any of its trials sees the target."""
        return any(trial.sees_target for trial in self.trials)

    @property
    def takes_rows(self) -> bool:
        """Whether its networks take feature rows, and not pixels."""
        return self.schema.is_table or self.settings["frozen"]

    @property
    def has_source_balance(self) -> bool:
        """Whether the target is taken to have the source's classes, in the same shares."""
        return self.settings["target_balance"] == "source"

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.schema.row_shape(self.settings["image_size"])

    def runs_own_code(self, trial: int) -> bool:
        """Whether the trial has a user's own method or encoder."""
        return bool(self.trials[trial].code or self.own_encoder)

    def network(self, trial: int) -> Network:
        own, schema = self.trials[trial], self.schema
        sizes = schema.width + embedded_width(schema, own.architecture), len(schema.classes)
        return Network(own.architecture, *sizes, own.adversary, self.own_encoder)

    def recipe(self, trial: int) -> Recipe:
        own = self.trials[trial]
        return resolve(self.own_methods.get(own.method, own.method), None, own.settings)

    def identity(self) -> dict[str, Any]:
        """All that decides the result. File names and target labels do not."""
        identity = {
            "source": self.schema.source.sha256,  # first: other data brings other defaults
            "target": self.schema.target.sha256,
            "method": self.method,
            **self.settings,
            "pretrained": self.backbone and self.backbone.sha256,
        }
        if self.is_search:
            identity |= {"trials": [trial.entry for trial in self.trials], "prune": self.prune}
        if any(code := [trial.code for trial in self.trials]):
            identity["method code"] = code
        return identity

    def require_same(self, wanted: "Manifest", folder: object) -> None:
        """Refuse to put other work into the folder that holds this."""
        if wanted.kind != self.kind:
            raise InputError(
                f"{folder}: holds a {self.kind}, not a {wanted.kind}; choose another folder"
            )
        held = self.identity()
        for name, value in wanted.identity().items():
            if held.get(name) != value and name != "stream":  # streaming changes no result
                difference = _DIFFERENCES.get(name) or (
                    f"its {name.replace('_', '-')} is {held.get(name)}, not {value}"
                )
                raise InputError(
                    f"{folder}: holds a different {self.kind} ({difference}); choose another folder"
                )

    def to_json(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("kind", "method", "preset", "settings")},
            **dataclasses.asdict(self.schema),
            "backbone": self.backbone and dataclasses.asdict(self.backbone),
            "held_out_rows": self.held_out_rows,
            "prune": self.prune,
            "trials": [dataclasses.asdict(trial) for trial in self.trials],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            stored["kind"],
            stored["method"],
            stored["preset"],
            stored["settings"],
            Schema.from_json(stored),
            tuple(Trial(**trial) for trial in stored["trials"]),
            stored["held_out_rows"],
            stored["prune"],
            stored["backbone"] and BackboneRecord(**stored["backbone"]),
        )
