"""The hand-written gradients against JAX's own, and the values against NumPy."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxts.models.backbones.transformer import product
from jaxts.models.kernels import winograd
from jaxts.models.kernels.convolution import convolve
from jaxts.models.kernels.normalization import normalize_batch
from jaxts.models.kernels.pooling import max_pool, overlapping_max_pool
from jaxts.models.layers import Chain, ConvBlock, GlobalMean, InstanceNorm, MaxPool, Noise
from jaxts.models.parts import Part
from jaxts.runner.compilation import compiled
from jaxts.runtime import platform
from tests import oracles
from tests.samples import assert_trees_close


def noise(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype("f") for shape in shapes]


def plain_convolution(images, kernel, padding, stride):
    sides, layout = [(padding, padding)] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(images, kernel, (stride,) * 2, sides, None, None, layout)


def padded_pool(images):
    return nnx.max_pool(images, (3, 3), (2, 2), [(1, 1)] * 2)


def derivatives(function, *arguments):
    """The value, a VJP, and the transpose of that VJP, which is how VAT takes a JVP."""

    @compiled
    def run(*arguments):
        value, pull_back = jax.vjp(function, *arguments)
        cotangent = np.sin(7 * noise(value.shape)[0])
        gradients, push_forward = jax.vjp(pull_back, cotangent)
        return value, *gradients, push_forward(jax.tree.map(jnp.cos, arguments))

    return run(*arguments)


def assert_same_derivatives(function, reference, *arguments):
    results = (derivatives(f, *arguments) for f in (function, reference))
    for actual, expected in zip(*results, strict=True):
        assert_trees_close(actual, expected, 5e-5)


@pytest.mark.parametrize(
    ("images", "kernel", "padding", "uses_winograd"),
    [
        ((3, 6, 5, 2), (3, 3, 2, 4), 1, False),
        ((3, 6, 5, 2), (3, 3, 2, 4), 0, False),
        ((2, 12, 12, 64), (1, 1, 64, 64), 0, False),
        ((16, 32, 32, 64), (3, 3, 64, 64), 1, True),
        ((3, 14, 13, 64), (3, 3, 64, 72), 1, True),
        ((3, 15, 14, 72), (3, 3, 72, 64), 0, True),
    ],
)
def test_convolution(images, kernel, padding, uses_winograd):
    images, kernel = noise(images, kernel)
    assert winograd.pays_off(images, kernel) == uses_winograd
    expected = oracles.convolve(images.astype(np.float64), kernel, padding)
    assert_trees_close(convolve(images, kernel, padding), expected, 2e-5)

    reference = functools.partial(plain_convolution, padding=padding, stride=1)
    assert_same_derivatives(lambda x, w: convolve(x, w, padding), reference, images, kernel)


def test_a_penalty_on_a_convolutions_gradients_can_be_differentiated():
    def slopes(convolution, *operands):
        def penalty(*operands):
            gradients = jax.grad(lambda x, w: jnp.sin(convolution(x, w) / 50).sum(), (0, 1))
            return sum(jnp.square(own).mean() for own in gradients(*operands))

        return compiled(jax.grad(penalty, (0, 1)))(*operands)

    operands = noise((2, 12, 13, 64), (3, 3, 64, 64))
    expected = slopes(functools.partial(plain_convolution, padding=1, stride=1), *operands)
    assert_trees_close(slopes(functools.partial(convolve, padding=1), *operands), expected, 1e-4)


@pytest.mark.parametrize(
    ("images", "size", "padding"),
    [
        ((2, 12, 9, 3), 7, 3),
        ((2, 7, 8, 4), 3, 1),
        ((2, 7, 8, 4), 3, 0),
        ((2, 5, 6, 4), 1, 0),
        ((2, 1, 1, 4), 3, 1),
    ],
)
def test_strided_convolution(images, size, padding):
    reference = functools.partial(plain_convolution, padding=padding, stride=2)
    operands = noise(images, (size, size, images[3], 5))
    assert_same_derivatives(lambda x, w: convolve(x, w, padding, 2), reference, *operands)


def test_strided_operations_work_under_vmap():
    def both(images, kernel):
        return overlapping_max_pool(convolve(images, kernel, 1, 2))

    def reference(images, kernel):
        return padded_pool(plain_convolution(images, kernel, 1, 2))

    operands = noise((2, 3, 9, 8, 4), (2, 3, 3, 4, 5))
    assert_same_derivatives(jax.vmap(both), jax.vmap(reference), *operands)


def test_gradients_hold_only_convolutions_that_are_fast_in_a_loop():
    def gradients(images, kernel):
        value, pull_back = jax.vjp(lambda x: convolve(x, kernel, 1, 2), images)
        change = jax.vjp(pull_back, value)[1]((images,))  # as in VAT
        return change, jax.vjp(lambda x, w: convolve(x, w, 1, 2), images, kernel)[1](value)

    operands = noise((2, 8, 8, 4), (3, 3, 4, 5))
    text = jax.jit(gradients).lower(*operands).as_text("hlo")
    assert set(re.findall(r"dim_labels=([\w>-]+)", text)) == {"b01f_01io->b01f"}
    assert "hs_dilate" not in text


@pytest.mark.parametrize(("shape", "slope"), [((5, 4, 3, 6), 0.1), ((7, 6), 1.0)])
def test_batch_norm(shape, slope):
    def reference(x, scale, bias):
        axes = tuple(range(x.ndim - 1))
        standard = (x - x.mean(axes)) / jnp.sqrt(x.var(axes) + 1e-5)
        return jax.nn.leaky_relu(standard * scale + bias, slope)

    x, scale, bias = noise(shape, 6, 6)
    assert_same_derivatives(lambda *a: normalize_batch(*a, slope)[0], reference, x + 3, scale, bias)


def test_batch_norm_survives_a_large_offset():
    (x,) = noise((500, 4))
    _, moments = normalize_batch(x + 1000, jnp.ones(4), jnp.zeros(4), 1.0)
    np.testing.assert_allclose(moments.variance, x.var(axis=0), rtol=1e-3)


@pytest.mark.parametrize("shape", [(2, 4, 6, 3), (2, 7, 5, 3)])
def test_max_pool(shape):
    assert_same_derivatives(max_pool, lambda x: nnx.max_pool(x, (2, 2), (2, 2)), *noise(shape))


def test_equal_values_share_one_gradient():
    gradient = jax.grad(lambda x: max_pool(x).sum())(jnp.ones((1, 2, 2, 1)))
    assert gradient.ravel().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("shape", [(2, 8, 7, 3), (2, 1, 2, 3)])
def test_overlapping_max_pool(shape):
    ties = noise(shape)[0].round() - 2
    assert_same_derivatives(overlapping_max_pool, padded_pool, ties)


def test_exported_layers_take_any_batch_size():
    def build(rngs):
        block = functools.partial(ConvBlock, rngs=rngs, size=3, padding=1, bfloat16=False)
        # With a known batch size, these take each of the three ways to convolve.
        blocks = [block(3, 64), block(64, 64), MaxPool(), Noise(0.5), block(64, 2)]
        layers = [InstanceNorm(3), *blocks, GlobalMean()]
        return Chain(**{f"layer{place}": layer for place, layer in enumerate(layers)})

    part = Part(build)
    infer = functools.partial(part.infer, *compiled(part.init)(jax.random.key(0)))
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 13, 12, 3"), np.float32)
    with platform.using(platform.PORTABLE):
        exported = jax.export.export(jax.jit(infer), platforms=("cpu", "cuda", "tpu"))(batch)
    program = jax.export.deserialize(exported.serialize())
    (images,) = noise((3, 13, 12, 3))
    for count in (1, 3):
        assert_trees_close(program.call(images[:count]), jax.jit(infer)(images)[:count], 5e-5)


def test_noise_has_its_stated_rates_and_is_off_in_evaluation():
    ones, key = jnp.ones((400, 500)), jax.random.key(0)
    dropped = np.asarray(Noise(0.2)(ones, key))
    assert np.unique(dropped).tolist() == [0, 1.25]
    assert np.mean(dropped == 0) == pytest.approx(0.2, abs=0.005)
    assert np.std(Noise(0.0, 2.0)(ones, key)) == pytest.approx(2, abs=0.02)
    assert (Noise(0.2, 2.0)(ones, None) == 1).all()


def test_both_operands_of_a_gradients_product_are_bfloat16_too():
    left, right, weights = np.random.default_rng(0).normal(size=(3, 2, 5, 5)).astype("f")

    def loss(left, right):
        return (weights * product("nqd,ntd->nqt", left, right, bfloat16=True)).sum()

    gradient = jax.jit(jax.grad(loss, (0, 1)))
    expected = weights @ right, weights.swapaxes(1, 2) @ left
    np.testing.assert_allclose(gradient(left, right), expected, atol=0.05)
    operands = re.findall(r"dot_general.*: \((.*)\) ->", gradient.lower(left, right).as_text())
    assert [own.count("bf16") for own in operands] == [2, 2]


def test_rows_far_from_zero_keep_their_variance_and_gradient():
    rows, cotangent = np.random.default_rng(0).normal(size=(2, 32, 4)).astype("f")

    def normalized(x):
        return normalize_batch(x, np.ones(4, "f"), np.zeros(4, "f"), 1.0)

    np.testing.assert_allclose(normalized(rows + 1_000)[1].variance, rows.var(axis=0), rtol=1e-3)
    gradient = jax.grad(lambda x: (cotangent * normalized(x)[0]).sum())
    np.testing.assert_allclose(gradient(rows + 1_000), gradient(rows), atol=2e-3)
