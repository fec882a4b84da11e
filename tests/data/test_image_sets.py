import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import jaxts
from jaxts import InputError
from jaxts.data.options import ReadOptions
from jaxts.data.reading import read

NAMES = ["Alarm Clock/a 1.JPG", "Alarm Clock/more/b.png", "mug/c.png"]


def draw(folder, names, mode="RGB"):
    """Image i is 4 + i pixels high, which tells it from the others."""
    for place, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 4 + place), (200, 0, 0)).convert(mode).save(folder / name)
    return folder


def heights(dataset):
    return [dataset.x.read(row).shape[1] for row in range(len(dataset))]


def load(path, labels="required"):
    return read(path, name="unused", labels=labels)


@pytest.mark.parametrize("above", ["", "images/"])
def test_class_folders(tmp_path, above):
    draw(tmp_path / above, NAMES)
    for stray in ("notes.txt", ".DS_Store", "Thumbs.db"):
        (tmp_path / stray).touch()
    dataset = load(tmp_path)
    assert dataset.labels.tolist() == ["Alarm Clock", "Alarm Clock", "mug"]
    assert (dataset.ids, heights(dataset)) == ([above + name for name in NAMES], [4, 5, 6])
    assert dataset.notes == (f"{tmp_path}: left out files that are not images: 'notes.txt'",)
    assert dataset.describe() == "3 images of mixed sizes, typically 9×5, colour"
    assert (dataset.x.short_side, dataset.x.deep_range) == (5, None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.png", "b.png"], "needs labels"),
        (["1/a.png", "2/b.png", "c.png"], "'c.png' is not in a class folder"),
        (["train/1/a.png", "test/1/b.png"], "splits, not classes"),
        (["train/a.png", "test/b.png"], "'test', 'train' are splits"),
        (["Train2017/1/a.png", "dev_set/1/b.png", "more/1/c.png"], "splits, not classes"),
        (
            ["phone/1/a.png", "phone/2/b.png", "scan/images/1/c.png", "scan/images/2/d.png"],
            "give --source .*phone --source .*scan; .* --class-level 1",
        ),
        (["1/a.png", "1/b.png"], "classes, not 1"),
    ],
)
def test_folders_that_serve_as_a_target_but_not_as_a_source(tmp_path, names, message):
    target = load(draw(tmp_path, names), "optional")
    assert (len(target), target.labels) == (len(names), None)
    with pytest.raises(InputError, match=message):
        load(tmp_path).classes()


@pytest.mark.parametrize(
    ("names", "level", "labels"),
    [
        (["car/a.png", "train/b.png"], None, ["car", "train"]),
        (["1/test/a.png", "1/train/b.png", "2/test/c.png", "2/train/d.png"], None, [1, 1, 2, 2]),
        (["p/1/a.png", "p/2/b.png", "q/1/c.png", "q/2/d.png"], 1, [*"ppqq"]),
        (["p/1/a.png", "p/2/b.png", "q/1/c.png", "q/2/d.png"], 2, [1, 2, 1, 2]),
    ],
)
def test_the_level_of_the_classes(tmp_path, names, level, labels):
    options = ReadOptions(class_level=level)
    found = read(draw(tmp_path, names), name="unused", labels="required", options=options)
    assert found.labels.tolist() == labels


def test_content_order_owes_nothing_to_names(tmp_path):
    nested = load(draw(tmp_path / "n", [f"{i % 2}/{i}.png" for i in range(8)]), "optional")
    flat = load(draw(tmp_path / "f", [f"{9 - i}.png" for i in range(8)]), "optional")
    assert nested.sha256 != flat.sha256
    nested, flat = nested.in_content_order(), flat.in_content_order()
    assert (heights(nested), nested.sha256) == (heights(flat), flat.sha256)
    assert nested.labels.tolist() == [height % 2 for height in heights(nested)]


def test_the_survey_finds_colour_and_depth(tmp_path):
    for mode, channels in {"1": 1, "L": 1, "LA": 1, "P": 3, "RGBA": 3, "CMYK": 3}.items():
        assert load(draw(tmp_path, ["a.tif"], mode) / "a.tif", "ignored").x.channels == channels
    for name, values in {"a.tif": [[300, 400]], "b.png": [[350, 4000]]}.items():
        Image.fromarray(np.array(values, np.uint16)).save(tmp_path / name)
    assert load(tmp_path, "ignored").x.deep_range == (300, 4000)
    assert load(draw(tmp_path, ["c.png"]), "ignored").x.deep_range is None


def test_a_damaged_image_is_named(tmp_path):
    path = tmp_path / "a.jpg"
    Image.effect_noise((64, 64), 50).save(path)
    for size in (1500, 10, 0):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match=r"a\.jpg: cannot be read as an image"):
            heights(load(tmp_path, "optional").in_content_order())
    path.write_bytes(b"P5 20000 20000 255 ")
    with pytest.raises(InputError, match=r"a\.jpg: .*limit"):
        load(tmp_path, "optional").describe()


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "gif", "ppm", "tif", "webp", "avif"])
def test_every_cut_file_is_named_when_the_data_is_described(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 256, (6, 64, 64, 3), np.uint8)
    paths = [tmp_path / f"{place % 2}" / f"{place}.{suffix}" for place in range(6)]
    for path, pixels in zip(paths, noise, strict=True):
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(path)
    paths[0].write_bytes(paths[0].read_bytes() + b"what a camera appends")
    assert "6 images" in jaxts.describe(tmp_path, tmp_path)
    for path, size in zip(paths[3:], (-40, 1000, 0), strict=True):
        path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match="cannot be read as an image") as refusal:
        jaxts.describe(tmp_path, paths[0])
    assert [str(path) in str(refusal.value) for path in paths] == [False] * 3 + [True] * 3


def test_absent_files_of_a_list_are_named_along_with_damaged_ones(tmp_path):
    damaged = bytearray((draw(tmp_path, ["a.png", "b.png"]) / "b.png").read_bytes())
    damaged[damaged.index(b"IDAT") + 9] ^= 255
    (tmp_path / "b.png").write_bytes(damaged)
    (tmp_path / "list.txt").write_text("a.png 0\nc.png 1\nb.png 1\nd.png 0\n")
    with pytest.raises(InputError, match=r"c\.png: no such file; 2 more .*b\.png, .*d\.png$"):
        load(tmp_path / "list.txt").describe()


def deep_colour(path, pixels, planar=1):
    """Pillow writes no 16-bit colour, so each format is written as its specification says."""
    (height, width, channels), values = pixels.shape, pixels.astype(">u2")
    if path.suffix == ".ppm":
        return path.write_bytes(b"P6 %d %d 65535\n" % (width, height) + values.tobytes())
    if path.suffix == ".tif":
        planes = values.transpose(2, 0, 1) if planar == 2 else values[None]
        count, size = len(planes), planes[0].nbytes
        starts = [126 + size * plane for plane in range(3)]
        lists = struct.pack(">8H", *starts, 0, *[size] * 3, 0)  # they follow the tags, at 110
        tags = {256: width, 257: height, 258: 16, 262: 2, 273: 126, 277: 3, 279: size, 284: planar}
        entries = b"".join(
            struct.pack(">HHII", tag, 3, 3, 110 if tag == 273 else 118)
            if count > 1 and tag in (273, 279)
            else struct.pack(">HHIH2x", tag, 3, 1, own)
            for tag, own in tags.items()
        )
        head = b"MM\0*\0\0\0\10\0\10" + entries + bytes(4) + lists
        return path.write_bytes(head + planes.tobytes())
    kind = {2: 4, 3: 2, 4: 6}[channels]
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 16, kind),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in values)),
        b"IEND",
    ]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize(
    ("suffix", "channels"), [("png", 2), ("png", 3), ("png", 4), ("tif", 3), ("ppm", 3)]
)
@pytest.mark.parametrize("bits", [8, 12, 14])
def test_16_bit_colour_is_refused_if_it_would_be_near_black(tmp_path, suffix, channels, bits):
    def pixels(bits):
        values = np.random.default_rng(0).integers(2**bits - 200, size=(6, 5, channels))
        values[..., -1] |= 0 if channels == 3 else 65_535  # opaque
        return values

    deep_colour(tmp_path / f"dark.{suffix}", pixels(bits))
    with pytest.raises(InputError, match=rf"dark\.{suffix}: has 16-bit colour, .* near black"):
        load(tmp_path, "optional").describe()
    deep_colour(tmp_path / f"full.{suffix}", pixels(16))  # so the other is just a dark scene
    found = load(tmp_path, "optional")
    assert "2 images" in found.describe()
    np.testing.assert_allclose(found.x.read(1)[0, ..., 0], pixels(16)[..., 0] / 257, atol=1)


def test_16_bit_colour_in_separate_planes_is_read_if_pillow_can_and_else_refused(tmp_path):
    pixels = np.random.default_rng(0).integers(2**16, size=(4, 4, 3))
    deep_colour(tmp_path / "a.tif", pixels, planar=2)
    if int(Image.__version__.split(".")[0]) < 13:
        with pytest.raises(InputError, match=r"a\.tif: .* 16-bit colour in separate planes"):
            load(tmp_path, "optional").describe()
    else:
        found = load(tmp_path, "optional")
        assert "1 image" in found.describe()
        np.testing.assert_array_equal(found.x.read(0)[0], pixels >> 8)


@pytest.mark.parametrize("file", ["list.txt", "image_list/Art.TXT"])
@pytest.mark.parametrize(
    ("line", "labels"),
    [("{} {}\n", [0, 1, 2]), ('"{}"\tbig {}\r\n\r\n', ["big 0", "big 1", "big 2"]), ("{}\n", None)],
)
def test_image_lists(tmp_path, file, line, labels):
    (draw(tmp_path, NAMES) / "image_list").mkdir()
    text = "".join(line.format(name, place) for place, name in enumerate(NAMES[::-1]))
    (tmp_path / file).write_bytes(text.replace("more/", "more\\").encode("utf-8-sig"))
    dataset = load(tmp_path / file, "optional")
    assert (dataset.ids, heights(dataset), dataset.notes) == (NAMES[::-1], [6, 5, 4], ())
    assert (dataset.labels if labels is None else dataset.labels.tolist()) == labels


@pytest.mark.parametrize(
    ("line", "message"),
    [("a.png", "has no label"), ("1 2:3", "does not name an image")],
)
def test_a_faulty_line_of_a_list_is_named(tmp_path, line, message):
    (draw(tmp_path, ["a.png"]) / "list.txt").write_text(f"a.png 0\n\n{line}\n")
    with pytest.raises(InputError, match=rf"list\.txt: line 3.* {message}"):
        load(tmp_path / "list.txt")
