import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxts
from tests import oracles

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([(1, 2), (3, 10), (64, 10), (8, 70)]), st.integers(-25, 25))
def test_uniformity_matches_the_oracle_at_any_scale(seed, shape, exponent):
    weights = np.random.default_rng(seed).normal(size=shape) * 10.0**exponent
    assert jaxts.uniformity(weights) == pytest.approx(oracles.uniformity(weights), abs=1e-5)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([[1, -2], [3, -6]], 0),
        ([[1, 2], [3, 6]], np.pi**2),
        ([[1, 0], [3, 0]], np.pi**2),
        (np.eye(4) - 0.25, 0),
        (np.zeros((5, 3)), (2 * np.pi / 3) ** 2),
    ],
    ids=["opposite", "parallel", "one zero", "simplex", "all zero"],
)
def test_uniformity_of_special_heads(weights, expected):
    assert jaxts.uniformity(np.array(weights)) == pytest.approx(expected, abs=1e-5)


@given(seeds, st.sampled_from([2, 10]))
def test_a_dead_head_never_beats_a_random_one(seed, classes):
    weights = np.random.default_rng(seed).normal(size=(16, classes))
    assert jaxts.uniformity(0 * weights) > jaxts.uniformity(weights)


@given(seeds, st.sampled_from([(1, 2), (19, 2), (300, 65)]), st.sampled_from([0, 1, 10, 1e4]))
def test_mutual_information_matches_the_oracle_in_any_row_order(seed, shape, sharpness):
    logits = sharpness * np.random.default_rng(seed).normal(size=shape)
    expected = pytest.approx(oracles.mutual_information(logits), abs=1e-5)
    assert jaxts.mutual_information(logits) == expected
    assert jaxts.mutual_information(logits[np.argsort(logits.argmax(axis=1))]) == expected


def test_minus_infinity_masks_a_class():
    logits = np.array([[0, -np.inf, -np.inf], [-np.inf, 0, -np.inf]])
    assert jaxts.mutual_information(logits) == pytest.approx(np.log(2), abs=1e-6)


@pytest.mark.parametrize(
    ("part", "oracle"),
    [
        (jaxts.uniformity, oracles.uniformity),
        (jaxts.mutual_information, oracles.mutual_information),
    ],
)
def test_gradient_matches_finite_differences(part, oracle):
    matrix, direction = np.random.default_rng(0).normal(size=(2, 6, 4))
    slope = (oracle(matrix + 1e-6 * direction) - oracle(matrix - 1e-6 * direction)) / 2e-6
    assert jnp.vdot(jax.grad(part)(matrix), direction) == pytest.approx(slope, abs=1e-4)
