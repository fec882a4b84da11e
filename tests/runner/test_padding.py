"""Padding changes no result."""

import numpy as np
import pytest

from jaxts.candidates.teacher import Blend
from jaxts.config.balance import Balance
from jaxts.config.defaults import FEATURE_ROWS
from jaxts.config.resolving import resolve
from jaxts.models.network import Network
from jaxts.runner import padding
from jaxts.runner.teaching import Teaching
from jaxts.runner.trainer import Trainer, fresh_state
from jaxts.training.balance import Guessed, Guide, Strata
from jaxts.training.loop import TrainingData
from tests.samples import assert_trees_close, assert_trees_equal


def domain(seed, count, width):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, count, p=[0.2, 0.3, 0.5])
    rows = 2 * np.eye(width)[labels] + rng.normal(size=(count, width)) + seed / 3
    return np.float32(rows / np.sqrt(width)), np.int32(labels)


@pytest.mark.parametrize("guided", [False, True])
def test_training_draws_the_same_rows(guided, monkeypatch):
    (source, labels), (target, guessed) = domain(0, 70, 6), domain(1, 45, 6)
    recipe = resolve("rca", None, {"width": 8, "target_vat": 0.0}, FEATURE_ROWS)
    network, guide = Network(recipe.architecture, 6, 3), Guide()
    if guided:
        strata = (Strata.of(own, np.ones(3)) for own in (labels, guessed))
        guide = Guide(*strata, Guessed(guessed, np.arange(3, dtype="i")))

    def trained():
        data, state = TrainingData(source, labels, target, target), fresh_state(network, recipe)
        trainer = Trainer(network, [recipe], [state], data, guide=guide)
        return len(trainer.data.source), trainer.advance(5)

    rows, with_padding = trained()
    monkeypatch.setattr(padding, "_MOST_BYTES", 0)
    own_rows, without = trained()
    assert own_rows == 70 < rows
    assert_trees_equal(with_padding, without)


@pytest.mark.parametrize(("width", "balance"), [(5, "estimated"), (140, "even")])
def test_the_teacher_is_the_same(width, balance, monkeypatch):
    (source, labels), (target, _) = domain(0, 250, width), domain(1, 90, width)
    shares = Balance.of({"target_balance": balance, "metric": "accuracy"}, (0, 1, 2), labels)

    def taught():
        teaching = Teaching(shares, source, labels, target, Blend())
        return teaching.is_linear, teaching.guesses, teaching.teacher

    with_padding = taught()
    monkeypatch.setattr(padding, "_room_of_a_sample", lambda count: count)
    without = taught()
    assert with_padding[0] == without[0]
    for padded, exact in zip(with_padding[1:], without[1:], strict=True):
        assert_trees_close(padded, exact, 2e-3)
