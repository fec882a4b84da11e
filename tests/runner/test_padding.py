"""Padding changes no result."""

import hypothesis
import hypothesis.strategies as st
import jax
import numpy as np
import pytest

import jaxts
from jaxts import randomness
from jaxts.candidates.linear import Linear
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
from tests.samples import assert_trees_close, assert_trees_equal, compilations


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
    monkeypatch.setattr(padding, "_WIDTHS", ())
    without = taught()
    assert with_padding[0] == without[0]
    for padded, exact in zip(with_padding[1:], without[1:], strict=True):
        assert_trees_close(padded, exact, 2e-3)


@hypothesis.given(st.integers(1, 8), st.integers(0, 2**31))
def test_noise_for_padded_rows_is_that_of_the_rows_themselves(width, seed):
    key = jax.random.key(seed)
    expected = np.zeros((5, 8), "f")
    expected[:, :width] = np.ravel(randomness.normal(key, (5, 8)))[: 5 * width].reshape(5, width)
    np.testing.assert_array_equal(randomness.normal(key, (5, 8), np.int32(width)), expected)


@pytest.mark.parametrize(
    ("settings", "lanes"),
    [
        ({"weight_decay": 0.1}, 1),
        pytest.param({"vat_iterations": 0}, 2, marks=pytest.mark.extended),
        pytest.param({"vat_style": "released", "vat_iterations": 0}, 1, marks=pytest.mark.extended),
    ],
)
def test_added_columns_change_neither_the_weights_nor_the_optimiser(settings, lanes):
    (source, labels), (target, _) = domain(0, 70, 6), domain(1, 45, 6)
    common = {"width": 8, "optimizer": "sgd", "learning_rate": 0.1, "ramp": 0.0}
    recipe = resolve("rca", None, common | settings, FEATURE_ROWS)
    network = Network(recipe.architecture, 6, 3)
    guide = Guide(teacher=Linear(source[:3].T, np.zeros(3, "f")))
    data, state = TrainingData(source, labels, target, target), fresh_state(network, recipe)
    plain, wide = (
        Trainer(network, [recipe] * lanes, [state] * lanes, own, guide=guide).advance(3)[-1]
        for own in (data, padding.widened_data(data, 64))
    )
    assert_trees_close(wide.state[1:], plain.state[1:], 1e-5)
    assert_trees_close(wide.losses, plain.losses, 1e-5)


def test_a_small_fit_of_another_width_and_length_compiles_no_training_or_teacher():
    def fit(rows, width):
        (source, labels), (target, _) = domain(0, rows, width), domain(1, rows, width)
        return jaxts.Classifier(steps=20).fit(source, labels, target=target)

    fit(89, 7)
    with compilations() as names:
        classifier = fit(95, 23)
    assert names
    assert not [name for name in names if "train_" in name or "distilled" in name]
    assert classifier.model_.variables.params["encoder"]["dense1"]["kernel"].shape == (23, 256)
