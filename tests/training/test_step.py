import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxts.methods import SourceOnly
from jaxts.training.optimizer import Optimization
from jaxts.training.packing import packed, unpacked
from jaxts.training.step import TrainState, train_step


class Square(SourceOnly):
    def term_weight(self, term, progress):
        return 3.0


@pytest.fixture(autouse=True)
def quadratic(monkeypatch):
    """The weighted gradient is 3w, and the batch is reported as its statistics."""

    def loss_terms(network, method, params, batch, key):
        return {"square": jnp.square(params["w"]) / 2}, {"source": batch}

    monkeypatch.setattr("jaxts.training.step.loss_terms", loss_terms)


def run(optimization, batches):
    params = {"w": jnp.array(1.0)}
    optimizer = optimization.transformation(0.0).init(params)
    state = TrainState(jnp.array(0), params, {"source": 99.0, "adversary": 7.0}, optimizer)
    for batch in batches:
        state = unpacked(
            train_step(None, Square(), optimization, packed(state), batch, None, 0.0)[0]
        )
    return state


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_updates_follow_the_textbook_rules_with_l2_decay(optimizer):
    weight, first, second = 1.0, 0.0, 0.0
    for step in (1, 2, 3):
        gradient = (3 + 0.5) * weight
        if optimizer == "sgd":
            first = 0.8 * first + gradient
            weight -= 0.1 * first
        else:
            first, second = 0.8 * first + 0.2 * gradient, 0.999 * second + 0.001 * gradient**2
            weight -= 0.1 * first / (1 - 0.8**step) / np.sqrt(second / (1 - 0.999**step))
    state = run(Optimization(optimizer, 0.1, momentum=0.8, weight_decay=0.5), [0.0] * 3)
    assert state.params["w"] == pytest.approx(weight, abs=1e-5)


def test_running_statistics_start_as_a_plain_mean():
    optimization = Optimization(statistics_rate=0.4)
    assert run(optimization, [2.0, 4.0]).statistics == {"source": 3, "adversary": 7}
    assert run(optimization, [2.0, 4.0, 8.0]).statistics["source"] == pytest.approx(5)


@pytest.mark.parametrize(
    ("schedule", "fifteenths", "expected"),
    [
        ("cosine", [0, 5, 15], [1, 0.75, 0]),
        ("halving", [6.9, 7, 10, 12, 14], [1, 1 / 2, 1 / 4, 1 / 8, 1 / 16]),
        ("constant", [0, 15], [1, 1]),
    ],
)
def test_schedules(schedule, fifteenths, expected):
    optimization = dataclasses.replace(Optimization(learning_rate=1.0), schedule=schedule)
    rates = jax.vmap(optimization.rate)(np.array(fifteenths) / 15)
    np.testing.assert_allclose(rates, expected, atol=1e-6)
