import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from jaxts.losses.vat import released_direction, vat_loss
from tests.samples import vat_direction

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
HIDDEN, OUTPUT, INPUTS = RNG.normal(size=(6, 8)), RNG.normal(size=(8, 4)), RNG.normal(size=(5, 6))


def network(x):
    return jnp.tanh(x @ HIDDEN.astype(x.dtype) / 3) @ OUTPUT.astype(x.dtype)


def with_dropout(x, key):
    return network(2 * x * jax.random.bernoulli(key, 0.5, x.shape))


def hessian(row):
    """Of the KL divergence at `row`, by central differences in float64."""

    def divergence(offset):
        p, q = (softmax(np.tanh(x @ HIDDEN / 3) @ OUTPUT) for x in (row, row + offset))
        return entropy(p, q)

    steps = 1e-3 * np.eye(len(row))
    return np.array(
        [
            [
                divergence(a + b) - divergence(a - b) - divergence(b - a) + divergence(-a - b)
                for a in steps
            ]
            for b in steps
        ]
    )


def direction(iterations):
    return np.asarray(vat_direction(network, jnp.asarray(INPUTS), KEY, iterations))


def test_an_iteration_multiplies_by_the_hessian():
    for row, start, result in zip(INPUTS, direction(0), direction(1), strict=True):
        product = hessian(row) @ start
        np.testing.assert_allclose(result, product / np.linalg.norm(product), atol=1e-4)


def test_more_iterations_converge_on_the_top_eigenvector():
    top = np.array([np.linalg.eigh(hessian(row))[1][:, -1] for row in INPUTS])
    none, one, many = (np.abs((direction(n) * top).sum(axis=1)).mean() for n in (0, 1, 20))
    assert none < one < many
    assert many > 0.999


@pytest.mark.parametrize(
    ("logits_of", "inputs"),
    [
        (lambda x: network(x - 255), jnp.asarray(INPUTS + 255)),
        (network, jnp.asarray(INPUTS, jnp.bfloat16)),
        (lambda x: 30 * network(x), jnp.asarray(INPUTS)),
    ],
    ids=["near 255", "bfloat16", "confident"],
)
def test_hard_inputs_keep_an_adversarial_direction(logits_of, inputs):
    found = np.asarray(vat_direction(logits_of, inputs, KEY, 1))
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-5)
    with jax.enable_x64():
        expected = vat_direction(logits_of, inputs.astype(jnp.float64), KEY, 1)
    assert (found * np.asarray(expected)).sum(axis=1).min() > 0.99


@pytest.mark.parametrize("sharpness", [0, 1e6])
def test_a_flat_or_saturated_prediction_keeps_the_starting_direction(sharpness):
    found = vat_direction(lambda x: sharpness * network(x), jnp.asarray(INPUTS), KEY, 2)
    np.testing.assert_allclose(found, direction(0), atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-5)


def test_the_loss_is_the_divergence_at_the_radius():
    p, q = (softmax(network(x), axis=1) for x in (INPUTS, INPUTS + 2 * direction(1)))
    expected = entropy(p, q, axis=1).mean()
    assert vat_loss(network, INPUTS, KEY, radius=2.0) == pytest.approx(expected, rel=1e-4)


def test_the_gradient_comes_from_the_perturbed_pass_alone():
    def loss(sharpness):
        return vat_loss(lambda x: sharpness * network(x), INPUTS, KEY, radius=2.0)

    clean, moved = (np.asarray(network(x)) for x in (INPUTS, INPUTS + 2 * direction(1)))
    expected = ((softmax(moved, axis=1) - softmax(clean, axis=1)) * moved).sum(axis=1).mean()
    assert jax.grad(loss)(1.0) == pytest.approx(expected, rel=1e-4)


def test_the_released_direction_is_the_gradient_normalised_at_each_pixel():
    images = jnp.asarray(INPUTS).reshape(5, 2, 1, 3)
    mixing = HIDDEN[:, :4]
    clean = jnp.asarray(RNG.normal(size=(5, 4)))
    found = released_direction(lambda x, _: x.reshape(5, 6) @ mixing, images, clean, KEY, 1)
    gradient = (softmax(INPUTS @ mixing, axis=1) - softmax(clean, axis=1)) @ mixing.T
    scaled = gradient.reshape(images.shape) / np.abs(gradient).max()
    expected = scaled / np.sqrt(1e-6 + (scaled**2).sum(axis=-1, keepdims=True))
    np.testing.assert_allclose(found, expected, atol=1e-4)
