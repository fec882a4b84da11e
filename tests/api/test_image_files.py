import numpy as np
import pytest
from PIL import Image

import jaxts
from tests.samples import TINY, assert_trees_equal, save_images, saved_weights, shifted_bars

SOURCE, TARGET = shifted_bars()


def fit(folder, target, out):
    return jaxts.fit(folder / "source", folder / target, out=folder / out, progress=False, **TINY)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    save_images(folder / "source", *SOURCE)
    save_images(folder / "by class", *TARGET, size=(24, 16))
    save_images(folder / "flat", TARGET[0], size=(24, 16))
    assert fit(folder, "by class", "run").oracle_accuracy > 0.9
    return folder


def test_sorting_the_target_into_class_folders_changes_nothing(folder):
    assert fit(folder, "flat", "blind").oracle_accuracy is None
    assert_trees_equal(saved_weights(folder / "blind", 60), saved_weights(folder / "run", 60))


def test_a_folder_may_mix_depths(folder, tmp_path):
    dark = TARGET[0][0] // 64
    Image.fromarray(dark).save(tmp_path / "8.png")
    Image.fromarray(dark.astype(np.uint16) * 257).save(tmp_path / "16.png")
    Image.fromarray(dark).convert("RGB").save(tmp_path / "colour.png")
    logits = jaxts.load(folder / "run").predict(tmp_path).logits
    np.testing.assert_allclose(logits, logits[[1, 2, 0]], atol=1e-3)


def test_a_truncated_image_is_named_before_the_folder_is_made(folder):
    save_images(folder / "broken", TARGET[0][:5], size=(99, 99))
    path = folder / "broken/003.png"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(jaxts.InputError, match=r"003\.png: cannot be read"):
        fit(folder, "broken", "never")
    assert not (folder / "never").exists()
