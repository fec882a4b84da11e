"""DINOv2 and MiniLM against the transformers library, from the file or the sentence onwards."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from benchmarks.training import prepared_for
from jaxts.data.inputs import read_inputs
from jaxts.models.backbones import BACKBONES, TEXTS
from jaxts.runner.preprocessing import Preprocessing

pytestmark = pytest.mark.extended
SENTENCES = [
    "Wow... Loved this place. Go!",
    'Café crème, naïve prices and a 5" spoon',
    "这个手机很好",
    "ok",
    "The battery lasted for two days at first, and after a month it did not last for one hour.",
]


def features(data, **settings):
    inputs = read_inputs((data, np.arange(len(data)) % 2), data)
    prepared = prepared_for("source-only", inputs, **settings)
    unscaled = Preprocessing(
        *(getattr(prepared.preprocessing, n) for n in ("schema", "network", "backbone"))
    )
    return unscaled.apply(inputs.source, "source")[:]


def loaded(kind, name):
    import transformers

    row = BACKBONES[name]
    return getattr(transformers, kind).from_pretrained(row.repository, revision=row.revision)


def photo_features(name, paths, size=224):
    sizes = {"size": {"shortest_edge": size * 8 // 7}, "crop_size": size} if size != 224 else {}
    pixels = loaded("BitImageProcessorPil", name)(
        [*map(Image.open, paths)], return_tensors="pt", **sizes
    )
    return loaded("AutoModel", name)(**pixels).pooler_output.detach().numpy()


def cosines(first, second):
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    temple, flower = map(Image.fromarray, load_sample_images().images)
    pictures = {
        "wide.jpg": temple,
        "tall.png": flower.crop((200, 0, 431, 427)),
        "grey.jpg": temple.convert("L").resize((101, 90)),
    }
    for name, picture in pictures.items():
        picture.save(folder / name)
    return [folder / name for name in pictures]


@pytest.mark.parametrize(
    ("name", "size"), [("dinov2-small", 224), ("dinov2-small", 90), ("dinov2-base", 224)]
)
def test_photos(photos, name, size):
    found = features(photos, backbone=name, image_size=size)
    np.testing.assert_allclose(found, photo_features(name, photos, size), rtol=0, atol=1e-3)


def test_bfloat16_stays_close(photos):
    found, exact = features(photos, precision="bfloat16"), photo_features("dinov2-small", photos)
    assert cosines(found, exact).min() > 0.999
    assert abs(found - exact).max() > 1e-3


def test_bfloat16_sentences_stay_close():
    found, exact = (
        features(pd.Series(SENTENCES), backbone="minilm", precision=p)
        for p in ("bfloat16", "float32")
    )
    assert cosines(found, exact).min() > 0.999
    assert abs(found - exact).max() > 1e-4


def test_a_large_jpeg_stays_close(tmp_path):
    paths = [tmp_path / "temple.jpg", tmp_path / "flower.jpg"]
    for path, image in zip(paths, load_sample_images().images, strict=True):
        large = np.asarray(Image.fromarray(image).resize((4001, 2999)))
        grain = np.random.default_rng(0).integers(-20, 20, large.shape, np.int16)
        Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)).save(path, quality=90)
    assert cosines(features(paths), photo_features("dinov2-small", paths)).min() > 0.99


@pytest.mark.parametrize("name", TEXTS)
def test_sentences_and_a_long_text_that_is_the_mean_of_its_own(name):
    tokens = loaded("AutoTokenizer", name)(SENTENCES, padding=True, return_tensors="pt")
    states = loaded("AutoModel", name)(**tokens).last_hidden_state
    each = (states * tokens["attention_mask"][..., None]).sum(dim=1).detach().numpy()
    each /= np.linalg.norm(each, axis=1, keepdims=True)
    mean = 2 * each[4] + each[1]
    long = f"{SENTENCES[4]}  {SENTENCES[4]}\n{SENTENCES[1]}"
    found = features(pd.Series([*SENTENCES, long]), backbone=name)
    np.testing.assert_allclose(found, [*each, mean / np.linalg.norm(mean)], rtol=0, atol=1e-4)
