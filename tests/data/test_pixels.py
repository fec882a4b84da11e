import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts import InputError
from jaxts.data.transforms.pixels import PixelRange

BYTES = np.random.default_rng(0).integers(0, 256, (12, 8, 8, 3), np.uint8)
UNIT = BYTES / 255


@given(st.floats(1e-3, 1e3), st.floats(-1e3, 1e3), st.integers(1, 12))
def test_training_images_are_never_taken_for_other_units(scale, offset, rows):
    images = UNIT * scale + offset
    assert PixelRange.for_training(images, "x").other_units_of(images[:rows], "x") is None


@pytest.mark.parametrize(
    ("trained", "images", "expected"),
    [
        ((0, 255), BYTES // 20, None),
        ((0, 160), BYTES, None),
        ((3, 250), BYTES.astype("f"), None),
        ((-80, 0), -80 * UNIT, None),
        ((-2.1, 2.6), UNIT[:1], None),
        ((-2.1, 2.6), UNIT[:1] - 2, None),
        ((0, 255), UNIT, (0, 1)),
        ((0, 255), BYTES > 99, (0, 1)),
        ((0, 1), BYTES, (0, 255)),
        ((0, 1), BYTES.astype("f"), (0, 255)),
        ((0, 16), BYTES // 4 + 150, (0, 255)),
        ((0, 4_095), BYTES, (0, 255)),
        ((0, 255), BYTES.astype(np.uint16) * 257, (0, 65_535)),
    ],
)
def test_new_images_keep_the_training_range_unless_their_units_differ(trained, images, expected):
    found = PixelRange(*trained).other_units_of(images, "new")
    assert found == (expected and PixelRange(*expected))


@pytest.mark.parametrize(
    ("white", "images"),
    [(255, 1e3 * UNIT), (255, 2 * UNIT - 1), (1, 2 * UNIT - 1), (1, 16 * UNIT), (1, UNIT - 9999)],
)
def test_unknown_units_are_refused(white, images):
    with pytest.raises(InputError, match=f"new: pixel values run from .* from 0 to {white};"):
        PixelRange(0, white).other_units_of(images, "new")


@pytest.mark.parametrize("outlier", [-9999, 1e6])
def test_an_outlier_that_would_blank_the_rest_is_refused(outlier):
    images = UNIT.copy()
    images[3, 0, 0, 0] = outlier
    with pytest.raises(InputError, match="would look blank; clip outliers"):
        PixelRange.for_training(images, "x")


def test_sparse_and_blank_images_are_no_outliers():
    images = np.zeros((9, 64, 64, 1))
    images[:2, 5, 5] = 3
    assert PixelRange.for_training(images, "x") == PixelRange(0, 3)
