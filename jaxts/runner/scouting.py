"""The scout: a network whose features stand in for the pixels.

It is a pretrained backbone as it comes, or else a briefly trained source-only network.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxts.candidates.teacher import MIXTURE, Blend
from jaxts.config.balance import row_weights
from jaxts.config.resolving import section_of
from jaxts.data import cache
from jaxts.data.arrays import Rows, converted, subset
from jaxts.data.transforms.scaling import Scaling
from jaxts.methods import SourceOnly
from jaxts.models.architecture import Architecture
from jaxts.models.backbones import PICTURES, Pretrained
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner import hosts, program_cache
from jaxts.runner.console import announce
from jaxts.runner.extraction import Extractor
from jaxts.runner.inference import infer
from jaxts.runner.prepared import Prepared
from jaxts.runner.teaching import Teaching, by_class
from jaxts.runner.trainer import Trainer, fresh_state
from jaxts.training.augmentation import Augmentation
from jaxts.training.balance import Guide, Strata
from jaxts.training.optimizer import Optimization
from jaxts.training.recipe import Plan, Recipe

_MOST_SOURCE_ROWS = 2_048  # that place the classes among its features; or 8 for each class
_MOST_STEPS_A_CALL = 100
# A skill is the mean recall on held-out source rows, scaled to 0 for guessing and 1 for all right.
_SKILLED = 0.85
_CLEARLY_BETTER = 0.05
_USELESS = 0.2


class _Scout(NamedTuple):
    network: Network
    variables: Variables
    skill: float


def scouted_classes(
    prepared: Prepared, augmentation: Augmentation, devices: Sequence[jax.Device]
) -> np.ndarray:
    """A guess for each target image; none if no scout is known to have learnt the source.

    The cache keeps them for a resumed run, and for others that differ only in their method.
    """
    manifest, recipe = prepared.manifest, _recipe(prepared, augmentation)
    # Rounding may differ between hosts, but all of them must train or none.
    if not prepared.use_cache or manifest.own_encoder or jax.process_count() > 1:
        return _scouted(prepared, recipe, devices)
    data = manifest.schema.source, manifest.schema.target, manifest.schema.classes
    key = (
        program_cache.surroundings(),
        data,
        manifest.is_search,
        manifest.backbone,
        recipe.settings(),
    )
    return cache.remembered(key, lambda: _scouted(prepared, recipe, devices))


def can_scout(prepared: Prepared) -> bool:
    """A scout that trains needs rows to be tested on, which one image of each class lacks."""
    is_pretrained = prepared.manifest.settings["backbone"] in PICTURES
    return is_pretrained or bool(prepared.held_from_scout.any())


def _scouted(prepared: Prepared, plain: Recipe, devices: Sequence[jax.Device]) -> np.ndarray:
    if not can_scout(prepared):
        return np.zeros(0, int)
    if prepared.manifest.settings["backbone"] in PICTURES:
        return _by_backbone(prepared)
    held = prepared.held_from_scout
    scout = _trained(prepared, _hardened(plain), held, devices)
    if scout.skill < _SKILLED:  # the classes may lie in just what was varied: place, angle, colour
        second = _trained(prepared, plain, held, devices)
        scout = second if second.skill > scout.skill + _CLEARLY_BETTER else scout
    if scout.skill < _USELESS:
        return np.zeros(0, int)

    def features(images: Rows) -> np.ndarray:
        return np.asarray(infer(scout.network, scout.variables, images).features)

    return _guessed(prepared, features, MIXTURE)


def _by_backbone(prepared: Prepared) -> np.ndarray:
    assert prepared.pretrained is not None
    announce("Guessing the target's classes with the backbone as it is", enabled=prepared.progress)
    extractor = Extractor(prepared.manifest.network(0), Pretrained(prepared.pretrained))
    return _guessed(prepared, lambda images: extractor.of_rows(images)[:], Blend())


def _guessed(
    prepared: Prepared, features: Callable[[Rows], np.ndarray], blend: Blend
) -> np.ndarray:
    source, labels, target, *_ = prepared.data(True)
    rows = by_class(labels, max(_MOST_SOURCE_ROWS, 8 * prepared.balance.classes))
    of_source = features(subset(source, rows))
    scaling = Scaling.of(of_source)
    of_target = converted(lambda part: scaling.apply(features(part)), target, of_source.shape[1:])
    arrays = scaling.apply(of_source), labels[rows], of_target
    return Teaching(prepared.balance, *arrays, blend).guessed


def _recipe(prepared: Prepared, augmentation: Augmentation) -> Recipe:
    """For half of the steps, in calls of one length, however often the run is evaluated."""
    settings = prepared.manifest.settings
    plan, architecture = section_of(Plan, settings), section_of(Architecture, settings)
    half = math.ceil(plan.steps / 2)
    calls = math.ceil(half / _MOST_STEPS_A_CALL)
    plan = dataclasses.replace(plan, steps=half // calls * calls, eval_every=half // calls)
    return Recipe(
        plan, architecture, section_of(Optimization, settings), augmentation, SourceOnly()
    )


def _hardened(recipe: Recipe) -> Recipe:
    """Warps and instance norm make features carry over to another domain, with no loss to adapt."""
    from_scratch = not recipe.architecture.is_dense()
    return dataclasses.replace(
        recipe,
        architecture=dataclasses.replace(recipe.architecture, instance_norm=from_scratch),
        augmentation=dataclasses.replace(recipe.augmentation, affine=1.0, zoom=0.2),
    )


def _trained(
    prepared: Prepared, recipe: Recipe, held: np.ndarray, devices: Sequence[jax.Device]
) -> _Scout:
    network = dataclasses.replace(
        prepared.manifest.network(0), architecture=recipe.architecture, adversary_kind=None
    )
    data = prepared.data(True)
    labels = data.source_labels
    # The held-out rows form a further class, which is never drawn.
    shares = np.append(np.sqrt(prepared.balance.of_source), 0)
    guide = Guide(Strata.of(np.where(held, network.classes, labels), shares))
    line = f"Training a scout for {recipe.plan.steps:,} steps, to guess the target's classes"
    announce(line, enabled=prepared.progress)
    state = fresh_state(network, recipe, prepared.pretrained)
    trainer = Trainer(network, [recipe], [state], data, devices, guide=guide)
    for _ in range(recipe.plan.steps // recipe.plan.eval_every):
        state = trainer.advance(recipe.plan.eval_every)[0].state
    logits = infer(network, state.variables, subset(data.source, np.flatnonzero(held))).logits
    right = (logits.argmax(axis=1) == labels[held]) & np.isfinite(logits).all(axis=1)
    recall = row_weights(labels[held], np.ones(network.classes)) @ right
    skill = float(network.classes * recall - 1) / (network.classes - 1)
    # Rounding may differ between hosts, but what they do next must not.
    return _Scout(network, state.variables, hosts.from_first(lambda: skill))
