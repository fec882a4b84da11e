import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from jaxts import InputError
from jaxts.data.image_files import ImageFiles, list_names, read_image
from jaxts.data.transforms.framing import Framing
from jaxts.data.transforms.pixels import PixelRange

BYTES = PixelRange(0, 255)
RGB = np.random.default_rng(0).integers(0, 256, (2, 28, 28, 3), np.uint8)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(4, 32))
def test_resizing_matches_pillow(height, width, size):
    images = np.random.default_rng(size).integers(0, 256, (2, height, width, 1))
    framed = Framing(size, 3, pad=False).frame(images, BYTES)
    for image, result in zip(images, framed, strict=True):
        plane = Image.fromarray(image[..., 0].astype("f") / 255)
        expected = np.asarray(plane.resize((size, size), Image.Resampling.BILINEAR))
        np.testing.assert_allclose(result, np.dstack([expected] * 3), atol=1e-3)


def test_colour_becomes_grey_as_in_pillow():
    expected = np.asarray(Image.fromarray(RGB[0]).convert("L")) / 255
    grey = Framing(28, 1, pad=False).frame(RGB, BYTES)
    np.testing.assert_allclose(grey[0, ..., 0], expected, atol=3e-3)


def test_only_nearly_large_enough_images_are_padded():
    framing = Framing(32, 3, pad=True)
    expected = np.pad(RGB / 255, [(0, 0), (2, 2), (2, 2), (0, 0)])
    np.testing.assert_allclose(framing.frame(RGB, BYTES), expected, atol=1e-3)
    for side in (16, 40):
        assert (framing.frame(np.full((1, side, side, 3), 255), BYTES) == 1).all()


@given(st.floats(1e-3, 1e3), st.floats(-1e4, 1e4))
def test_units_do_not_matter(scale, offset):
    stored = RGB * scale + offset
    framed = Framing(28, 3, pad=False).frame(stored, PixelRange.for_training(stored, "x"))
    np.testing.assert_allclose(framed, RGB / 255, atol=1e-3)


def test_image_files_read_as_they_are_shown(tmp_path):
    upright = Image.fromarray(RGB[0, :20])
    turned = Image.Exif()
    turned[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    upright.convert("CMYK").save(tmp_path / "cmyk.tif")
    upright.convert("RGBA").save(tmp_path / "opaque.png")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_image(path), RGB[:1, :20])

    deep = RGB[0, ..., 0].astype(np.uint16) * 257
    Image.fromarray(deep).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(read_image(tmp_path / "deep.png")[0, ..., 0], deep)

    for stored in (deep / np.float32(65_535), deep.astype(np.int32) - 70_000):
        Image.fromarray(stored).save(tmp_path / "deep.tif")
        np.testing.assert_array_equal(read_image(tmp_path / "deep.tif")[0, ..., 0], stored)

    (tmp_path / "cut.png").write_bytes((tmp_path / "opaque.png").read_bytes()[:200])
    with pytest.raises(InputError, match=r"cut\.png: cannot be read as an image"):
        read_image(tmp_path / "cut.png")


def test_listing_passes_over_strays(tmp_path):
    for name in ("b.PNG", "a/z.jpg", ".DS_Store", "a/Thumbs.db", ".git/x.png", "a/._z.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(list_names(tmp_path)) == ["a/z.jpg", "b.PNG"]


def test_listing_follows_links_but_not_in_circles(tmp_path):
    for name in ("real", "input"):
        (tmp_path / name).mkdir()
    (tmp_path / "real/a.png").touch()
    (tmp_path / "input/link").symlink_to(tmp_path / "real")
    (tmp_path / "real/back").symlink_to(tmp_path / "input")
    assert list(list_names(tmp_path / "input")) == ["link/a.png"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright_as_pillow_turns_them(tmp_path, suffix, orientation):
    (tags := Image.Exif())[0x0112] = orientation
    Image.fromarray(RGB[0, :20]).save(path := tmp_path / f"a.{suffix}", exif=tags)
    upright = ImageOps.exif_transpose(Image.open(path))
    np.testing.assert_array_equal(read_image(path)[0], upright)
    assert ImageFiles([path]).sizes.tolist() == [[*upright.size]]


def test_a_mistyped_tag_does_not_stop_a_photo(tmp_path):
    entries = (0x0112, 3, 1, b"\6\0\0\0"), (0x011A, 2, 3, b"72\0\0")  # a resolution, as text
    tags = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    exif = b"Exif\0\0II*\0\10\0\0\0\2\0" + tags + bytes(4)
    Image.fromarray(RGB[0, :20]).save(path := tmp_path / "a.jpg", exif=exif)
    assert read_image(path).shape == (1, 28, 20, 3)
    assert ImageFiles([path]).sizes.tolist() == [[20, 28]]


@pytest.mark.parametrize(
    ("dtype", "trained", "white"),
    [("u1", 16, 255), ("u1", 1, 255), ("u1", 200, 200), ("u2", 255, 65_535), ("u2", 4_095, 4_095)],
)
def test_a_files_units_come_from_its_type_and_not_its_brightness(tmp_path, dtype, trained, white):
    levels = np.array([0.01, 0.05, 0.9]) * white // 1
    for place, level in enumerate(levels):
        Image.fromarray(np.full((4, 4), level, dtype)).save(tmp_path / f"{place}.png")
    framing, files = Framing(4, 1, pad=False), sorted(tmp_path.iterdir())
    alone = [framing.apply(ImageFiles([file]), PixelRange(0, trained))[:].mean() for file in files]
    np.testing.assert_allclose(alone, levels / white, atol=1e-5)
