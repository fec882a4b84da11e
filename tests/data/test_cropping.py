"""A pretrained network's framing against Pillow, called as transformers and torchvision call it."""

import functools

import jax
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy import ndimage

from jaxts.data.image_files import ImageFiles
from jaxts.data.transforms.cropping import Crop
from jaxts.data.transforms.framing import Framing
from jaxts.data.transforms.pixels import PixelRange

BYTES = PixelRange(0, 255)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def by_pillow(image, rounded):
    height, width = image.shape[:2]
    sides = [int(32 * side / min(height, width)) for side in (width, height)]
    left, top = (round((side - 25) / 2) if rounded else (side - 25) // 2 for side in sides)
    resized = np.asarray(Image.fromarray(image).resize(sides, Image.Resampling.BICUBIC))
    return resized[top : top + 25, left : left + 25]


@functools.cache
def exported(rounded):
    framing = Framing(25, 3, crop=Crop(25, 32, rounded))
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, h, w, 3"), "f")
    return jax.export.export(jax.jit(lambda x: framing.apply(x, BYTES)))(shape)


@given(st.integers(10, 150), st.integers(10, 150), st.booleans())
@example(64, 16, True)
@example(32, 32, False)
@example(67, 33, False)
@example(66, 33, False)
def test_the_host_and_an_export_give_pillows_very_pixels(height, width, rounded):
    images = noise(2, height, width, 3)
    expected = np.stack([by_pillow(image, rounded) for image in images])
    framing = Framing(25, 3, crop=Crop(25, 32, rounded))
    for framed in (
        framing.frame(images, BYTES),
        framing.frame(images / 255, PixelRange(0, 1)),
        exported(rounded).call(images.astype("f")),
    ):
        np.testing.assert_allclose(255 * framed, expected, atol=1e-3)


def test_a_grey_ribbon_is_cropped_without_resizing_all_of_it():
    ribbon = noise(1, 3, 400, 1)
    framed = Framing(25, 3, crop=Crop(25, 32)).frame(ribbon, BYTES)
    expected = by_pillow(ribbon[0].repeat(3, axis=2), False)
    np.testing.assert_allclose(255 * framed[0], expected, atol=1.001)


@pytest.mark.parametrize("crop", [None, Crop(56, 64)])
def test_only_a_large_jpeg_is_reduced_and_it_stays_upright(tmp_path, crop):
    smooth = ndimage.zoom(noise(6, 8, 3), (25, 25, 1), order=1)
    (tags := Image.Exif())[0x0112] = 6
    paths = [tmp_path / "large.jpg", tmp_path / "small.jpg"]
    for path, size in zip(paths, [(2401, 1803), (1200, 900)], strict=True):
        Image.fromarray(smooth).resize(size).save(path, exif=tags)
    files, framing = ImageFiles(paths), Framing(56, 3, crop=crop)
    assert files.read(0, 64).shape == (1, 301, 226, 3)
    reduced, whole = framing.apply(files, BYTES)[:], []
    for path in paths:
        with Image.open(path) as image:
            whole.append(framing.frame(np.asarray(ImageOps.exif_transpose(image))[None], BYTES)[0])
    assert 0 < abs(reduced[0] - whole[0]).max() < 0.05
    np.testing.assert_allclose(reduced[1], whole[1], atol=1e-6)
    exact = Framing(56, 3, crop=crop, reduce_jpeg=False).apply(files, BYTES)[:]
    np.testing.assert_allclose(exact, whole, atol=1e-6)
