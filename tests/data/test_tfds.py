import importlib.util
import os
import shutil
import socket
import sys

import numpy as np
import pytest
from PIL import Image

from jaxts import InputError
from jaxts.data.reading import read

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="array_record needs Linux")

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    """As without TensorFlow, so that no stock data set is ever downloaded."""
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda n, *a: None if n == "tensorflow" else find(n, *a)
    )
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a look-up"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection"))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "cache"))


def prepare(images, shape=(8, 8, 3), names=None, file_format="array_record"):
    import tensorflow_datasets as tfds

    with tfds.core.registered.skip_registration():  # so that only its files can be found

        class Tiny(tfds.core.GeneratorBasedBuilder):
            VERSION = tfds.core.Version("1.0.0")
            code_path = None  # it downloads nothing, so it has no checksums beside its code

            def _info(self):
                label = tfds.features.ClassLabel(names=names or ["0", "1"])
                features = {"photo": tfds.features.Image(shape=shape), "kind": label}
                return tfds.core.DatasetInfo(
                    builder=self,
                    features=tfds.features.FeaturesDict(features),
                    supervised_keys=("photo", "kind"),
                )

            def _split_generators(self, manager):
                return {"train": self._generate_examples(), "wild": self._generate_examples(-1)}

            def _generate_examples(self, kind=None):
                for row, image in enumerate(images):
                    yield row, {"photo": Image.fromarray(image), "kind": kind or row % 2}

    config = tfds.download.DownloadConfig(try_download_gcs=False)
    builder = Tiny(file_format=file_format, data_dir=os.environ["TFDS_DATA_DIR"])
    builder.download_and_prepare(download_config=config)


def pairs(images, labels):
    return sorted((image.tobytes(), label) for image, label in zip(images, labels, strict=True))


def load(spec, labels="required"):
    return read(spec, name="unused", labels=labels)


def test_a_prepared_set_is_decoded_once_and_again_when_it_changes(tmp_path, monkeypatch):
    for images in (RGB, 255 - RGB):
        shutil.rmtree(tmp_path / "tiny", ignore_errors=True)
        prepare(images)
        dataset = load("tfds:tiny")
        assert pairs(dataset.x[:], dataset.labels.tolist()) == pairs(images, [0, 1] * 3)
    np.testing.assert_array_equal(load("tfds:tiny:train[2:5]").x[:], dataset.x[2:5])
    assert load("tfds:tiny:wild", "optional").labels is None
    with pytest.raises(InputError, match="tfds:tiny:wild: needs a class label"):
        load("tfds:tiny:wild")
    with pytest.raises(InputError, match="has no split 'test'; it has 'train', 'wild'"):
        load("tfds:tiny:test")
    monkeypatch.setattr(Image, "open", lambda *_: pytest.fail("decoded again"))
    assert load("tfds:tiny:train").sha256 == dataset.sha256


def test_a_slice_of_a_set_in_parquet_is_just_that_slice():
    prepare(RGB, file_format="parquet")
    whole = load("tfds:tiny").x[:]
    for split, rows in {"train[:50%]": [0, 1, 2], "train[4:]+train[1:2]": [4, 5, 1]}.items():
        np.testing.assert_array_equal(load(f"tfds:tiny:{split}").x[:], whole[rows])


def test_images_of_mixed_sizes_with_class_names():
    images = [image[: 2 + row] for row, image in enumerate(RGB)]
    prepare(images, (None, None, 3), ["dog", "cat"])
    for _ in range(2):  # the second time, from a cache with a truncated file
        dataset = load("tfds:tiny")
        found = pairs(map(dataset.x.read, range(6)), dataset.labels.tolist())
        assert found == pairs(images, ["dog", "cat"] * 3)
        os.truncate(dataset.x.files[3], 20)


def test_sets_that_cannot_be_had():
    with pytest.raises(InputError, match=r"needs TensorFlow; run pip install '\.\[tfds\]'"):
        load("tfds:mnist")
    with pytest.raises(InputError, match=r"TFDS has no data set named 'usps'\Z"):
        load("tfds:usps")


def test_tensorflow_runs_in_a_child_that_sees_no_gpu(tmp_path, monkeypatch):
    stand_in = "import os; raise OSError('GPUs:\\n' + os.environ['CUDA_VISIBLE_DEVICES'])"
    (tmp_path / "tensorflow.py").write_text(stand_in)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    find = importlib.util.find_spec
    extra = ("tensorflow", "importlib_resources")
    monkeypatch.setattr(importlib.util, "find_spec", lambda n, *a: n in extra or find(n, *a))
    with pytest.raises(InputError, match=r"tfds:mnist: could not be prepared .OSError: GPUs: -1"):
        load("tfds:mnist")
