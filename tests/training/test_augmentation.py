"""Each change is recovered from its output, and then redone by SciPy or NumPy."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from jaxts.training.augmentation import Augmentation
from tests.samples import compilations

HEIGHT, WIDTH = 21, 29
_apply = jax.jit(Augmentation.apply)


def augment(images, seed=0, **strengths):
    return np.asarray(_apply(Augmentation(**strengths), images, jax.random.key(seed)))


def pictures(shape=(400, HEIGHT, WIDTH, 3)):
    return np.random.default_rng(0).random(shape, np.float32)


def warps(**strengths):
    """Each image's matrix, and its centre's shift in sides, read from channels of coordinates."""
    sides = np.array([HEIGHT, WIDTH])
    middle = (sides - 1) // 2
    images = pictures()
    images[..., :2] = np.indices(sides).transpose(1, 2, 0) / sides
    changed = augment(images, **strengths)
    origins, (i, j) = changed[..., :2] * sides, middle
    steps = [
        origins[:, i + 3, j] - origins[:, i - 3, j],
        origins[:, i, j + 3] - origins[:, i, j - 3],
    ]
    matrices, centres = np.stack(steps, axis=-1) / 6, origins[:, i, j]
    for image, actual, matrix, centre in zip(images, changed, matrices, centres, strict=True):
        expected = ndimage.affine_transform(
            image[..., 2], matrix, centre - matrix @ middle, order=1, mode="nearest"
        )
        np.testing.assert_allclose(actual[..., 2], expected, atol=1e-4)
    return matrices, (centres - middle) / sides


def assert_uniform(values, low, high):
    assert low - 1e-4 <= values.min() <= values.max() <= high + 1e-4
    assert stats.kstest(values.ravel(), "uniform", (low, high - low)).pvalue > 1e-3


def colours(strength, channels=3):
    """What black and white become."""
    greys = np.array([0, 1, 0.3], np.float32)[:, None]
    changed = augment(np.tile(greys, (4000, 1, 1, channels)), color=strength)
    black, white, grey = changed[:, 0].swapaxes(0, 1)
    np.testing.assert_allclose(grey, 0.7 * black + 0.3 * white, atol=1e-6)
    return black, white


@pytest.mark.parametrize("shape", [(400, HEIGHT, WIDTH, 3), (2, 224, 6, 1), (1, 1, 1, 1)])
def test_no_strength_changes_nothing(shape):
    np.testing.assert_array_equal(augment(pictures(shape)), pictures(shape))


@pytest.mark.parametrize("name", ["crop", "flip", "affine", "color", "invert", "shading", "zoom"])
def test_any_strength_turns_it_on(name):
    assert Augmentation().is_off()
    assert not Augmentation(**{name: 0.1}).is_off()


def test_flips_and_inversions_are_exact_and_independent():
    images = pictures()
    changed = augment(images, flip=0.3, invert=0.6)
    outcomes = [images, images[:, :, ::-1], 1 - images, 1 - images[:, :, ::-1]]
    counts = [(changed == outcome).all((1, 2, 3)).sum() for outcome in outcomes]
    assert sum(counts) == len(images)
    assert stats.chisquare(counts, len(images) * np.kron([0.4, 0.6], [0.7, 0.3])).pvalue > 1e-3


def test_crops_keep_the_shape_and_lie_anywhere_inside():
    matrices, shifts = warps(crop=0.4)
    kept = matrices[:, :1, 0]
    np.testing.assert_allclose(matrices, kept[..., None] * np.eye(2), atol=1e-5)
    assert_uniform(kept, 0.6, 1)
    assert_uniform((shifts / (1 - kept))[kept[:, 0] < 0.99], -0.5, 0.5)


@pytest.mark.parametrize("strength", [0.5, 1.0])
def test_warps_fill_their_stated_limits(strength):
    matrices, shifts = warps(affine=strength)
    down, across = matrices[..., 0], matrices[..., 1]
    zoom = np.linalg.norm(across, axis=1)
    parts = [
        np.degrees(np.arctan2(*across.T)) / 20,
        np.sum(down * across, axis=1) / zoom**2 / 0.2,
        np.log(zoom) / np.log(1.2),
        *(shifts.T / 0.1),
    ]
    for part in parts:
        assert_uniform(part, -strength, strength)
    np.testing.assert_allclose(np.corrcoef(parts), np.eye(5), atol=0.2)


def test_zoom_widens_that_of_the_warp():
    scales = np.linalg.norm(warps(affine=1.0, zoom=0.25)[0][..., 1], axis=1)
    assert_uniform(np.log(scales), -np.log(1.5), np.log(1.5))


def test_crop_flip_and_warp_are_one_resampling():
    matrices, _ = warps(crop=0.3, flip=0.5, affine=1.0)
    assert np.mean(np.linalg.det(matrices) < 0) == pytest.approx(0.5, abs=0.1)


def test_full_colour_draws_any_foreground_and_background():
    both = np.hstack(colours(1.0))
    for channel in both.T:
        np.testing.assert_allclose(np.histogram(channel, 4, (0, 1))[0], 1000, rtol=0.2)
    np.testing.assert_allclose(np.corrcoef(both.T), np.eye(6), atol=0.15)


def test_mild_colour_keeps_black_dark_and_white_light():
    black, white = colours(0.2)
    assert 0.05 < black.mean() < black.max() < 0.4
    assert 0.95 > white.mean() > white.min() > 0.6


@given(st.floats(0, 1), st.sampled_from([1, 3]))
def test_contrast_survives_any_colour(strength, channels):
    black, white = colours(strength, channels)
    assert np.abs(white - black).max(axis=1).min() > 0.399


def test_shading_adds_smooth_unbiased_blotches_to_the_source_alone():
    grey = np.full((400, 64, 64, 3), 0.5, np.float32)
    added, doubled = (augment(grey, shading=strength) - grey for strength in (0.1, 0.2))
    np.testing.assert_allclose(doubled, 2 * added, atol=1e-6)
    assert abs(added.mean()) < 0.002 < 0.01 < added.std(axis=(1, 2)).mean()
    assert 0.1 < np.abs(added).max() <= 0.15
    assert np.corrcoef(added[:, 1:].ravel(), added[:, :-1].ravel())[0, 1] > 0.98
    assert np.corrcoef(added[..., 0].ravel(), added[..., 1].ravel())[0, 1] == pytest.approx(
        0.5, 0.1
    )
    assert Augmentation(shading=1.0).geometric().is_off()


@given(st.tuples(st.floats(0, 0.99), *[st.floats(0, 1)] * 6), st.integers(0, 1000))
def test_results_stay_in_range(strengths, seed):
    images = pictures((8, 5, 4, 1)).round()
    changed = _apply(Augmentation(*strengths), images, jax.random.key(seed))
    assert (changed.shape, changed.dtype) == (images.shape, np.float32)
    assert 0 <= np.min(changed) <= np.max(changed) <= 1


def test_the_key_decides_and_strengths_share_a_compilation():
    images = pictures()
    first = augment(images, affine=0.5)
    with compilations() as names:
        augment(images, crop=0.2, color=1.0)
    assert names == []
    np.testing.assert_array_equal(augment(images, affine=0.5), first)
    assert (augment(images, seed=1, affine=0.5) != first).any((1, 2, 3)).all()
