"""Which trials a search runs."""

import itertools
import json
import math
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxts.config.resolving import method_class, resolve, settings_of
from jaxts.errors import InputError
from jaxts.methods import METHODS, RCA, SourceOnly
from jaxts.methods.base import Method
from jaxts.models.backbones import TEXTS
from jaxts.training.recipe import Recipe

MAX_TRIALS = 1_000
_MAX_FILE_BYTES = 2**20
# They decide how the data is prepared and scored, or mean nothing in a search.
SHARED_SETTINGS = (
    *("backbone", "frozen", "image_size", "pad_images", "framing", "reduce_jpeg", "precision"),
    *("score_rows", "probes", "neighbors", "stream", "early_stop", "target_balance", "metric"),
)

Entry = dict[str, Any]
"""A "method", and the settings in which the trial differs from the search's own."""
Space = str | os.PathLike[str] | Sequence[Mapping[str, Any] | Method | type[Method]]
"""Trials in which a list of values stands for each of them, or a JSON file that holds those."""


def choose_trials(base: Recipe, space: Space | None, count: int | None) -> list[Entry]:
    """Source-only, and then `count` − 1 trials of the space. `base` is RCA's configuration."""
    if count is not None and not (isinstance(count, int | np.integer) and 2 <= count <= MAX_TRIALS):
        raise InputError(f"trials must be a whole number from 2 to {MAX_TRIALS:,}, not {count!r}")
    baseline = {"method": SourceOnly.name}
    if space is None:
        usual = _usual(base)
        wanted = len(usual) if count is None else count - 1
        if count == 2:  # no room for the linear models, of which the first does not adapt
            return [baseline, {"method": RCA.name}]
        return [baseline, *itertools.islice(itertools.chain(usual, _drawn(base)), wanted)]
    trials = [trial for trial in _expanded(_entries(space)) if trial != baseline]
    if not trials:
        raise InputError("space: holds no trial but source-only")
    if count is not None and count - 1 < len(trials):
        kept = random.Random(0).sample(range(len(trials)), count - 1)
        trials = [trials[index] for index in sorted(kept)]
    return [baseline, *trials]


def changes_of(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in entry.items() if name != "method"}


def trial_recipe(base: Recipe, entry: Entry) -> Recipe:
    changes = changes_of(entry)
    if shared := [name for name in changes if name in SHARED_SETTINGS]:
        raise InputError(f"space: {shared[0]} must be the same in all trials")
    # Of RCA's own settings, only these mean the same to another method.
    shared_too = {"ramp", "vat_radius"} if base.settings()["vat_style"] == "exact" else {"ramp"}
    like_rca = issubclass(method_class(entry["method"]), RCA)
    own = () if like_rca else vars(base.method).keys() - shared_too
    defaults = {name: value for name, value in base.settings().items() if name not in own}
    return resolve(entry["method"], None, changes, defaults)


def trial_title(entry: Entry) -> str:
    return f"{entry['method']} {settings_title(changes_of(entry))}".rstrip()


def settings_title(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{name.replace('_', '-')}={value}" for name, value in settings.items())


def _usual(base: Recipe) -> list[Entry]:
    """The default pool. A shorter search takes its start."""
    settings, trains_backbone = base.settings(), base.architecture.trains_backbone()

    def scaled(**factors: float) -> Entry:
        return {name: _like(settings[name], factor) for name, factor in factors.items()}

    def rca(**changes: Any) -> Entry:
        return {"method": "rca", **changes}

    if settings["teacher"] and base.architecture.is_dense() and not trains_backbone:
        linear = [{"method": name} for name in ("logistic", "teacher")]
        if settings["backbone"] in TEXTS and not settings["teacher_fades"]:
            # Texts cluster by topic, to which two classes drift without the teacher.
            return [*linear, rca(), rca(**scaled(vat_radius=2))]
        # The last two lack the teacher's term, so they do not copy all its mistakes.
        return [*linear, rca(), rca(teacher=0.0), {"method": "vada"}]
    # Not MCC: it is certain of every row, right or wrong, and so tops the score with a worse model.
    others = [{"method": name} for name in ("vada", "dann", "dan", "adabn")]
    if base.architecture.network != "mlp":
        # For a target in other colours, whose lower contrast calls for a smaller radius.
        recolored = {"color": 1.0, "shading": 0.5, "affine": 0.5, "instance_norm": True}
        recolored |= scaled(vat_radius=0.5)
        return [rca(), rca(affine=0.5), rca(**recolored), *others]
    if trains_backbone and base.architecture.backbone != "own":
        photos = {"crop": 0.3, "flip": 0.5, "color": 0.2}
        return [rca(), rca(**photos), *others, rca(**scaled(vat_radius=2))]
    radii = (rca(**scaled(vat_radius=factor)) for factor in (1.5, 2 / 3))
    return [rca(), *others, *radii, rca(entropy=1.0), {"method": "dann", "alignment": 0.2}]


def _drawn(base: Recipe) -> Iterator[Entry]:
    """Further RCA trials, with the sensitive settings drawn log-uniformly around their values."""
    settings, draws = base.settings(), random.Random(0)
    reach = {"vat_radius": 3, "entropy": 3, "learning_rate": 2, "source_alignment": 10}
    while True:
        trial = {k: _like(settings[k], v ** draws.uniform(-1, 1)) for k, v in reach.items()}
        yield {"method": "rca", **trial, "target_alignment": trial["source_alignment"]}


def _like(value: float, factor: float) -> float:
    """A multiple of `value` that is of its type, and short enough to print."""
    return math.ceil(value * factor) if isinstance(value, int) else float(f"{value * factor:.2g}")


def _entries(space: Space) -> Any:
    if not isinstance(space, str | os.PathLike):
        return space
    path = Path(space)
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError("it is larger than 1 MiB")
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as a search space ({error})") from None


def _alternatives(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
    return [one.item() if isinstance(one, np.generic) else one for one in values]


def _expanded(entries: Any) -> list[Entry]:
    if isinstance(entries, list | tuple):
        entries = [{"method": e} if isinstance(e, Method | type) else e for e in entries]
    if not isinstance(entries, list) or not all(
        isinstance(entry, Mapping) and "method" in entry for entry in entries
    ):
        raise InputError('space: must be a list such as [{"method": "rca", "entropy": [0.1, 1]}]')
    trials: list[Entry] = []
    for entry in entries:
        options = {name.replace("-", "_"): _alternatives(value) for name, value in entry.items()}
        if not all(options.values()):
            raise InputError(f"space: a list is empty in {entry}")
        if len(trials) + math.prod(map(len, options.values())) >= MAX_TRIALS:
            raise InputError(f"space: holds more than the limit of {MAX_TRIALS:,} trials")
        for values in itertools.product(*options.values()):
            if (trial := _plain(dict(zip(options, values, strict=True)))) not in trials:
                trials.append(trial)
    return trials


def _plain(entry: Entry) -> Entry:
    """With a method of jaxts by its name, any other by its class, and an instance's settings."""
    kind = method_class(entry["method"])
    own = {name: _alternatives(value)[0] for name, value in settings_of(entry["method"]).items()}
    return own | entry | {"method": kind.name if kind.name in METHODS else kind}
