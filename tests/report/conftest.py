import shutil

import numpy as np
import pandas as pd
import pytest

import jaxts
from tests.tiny_backbones import reviews, tiny

NAMES = ['<script>document.title="hit"</script>', '"><img src=http://127.0.0.1:9/x>', "{{ 7*7 }}"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "these tests need chromium on PATH"
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def open_page(browser):
    """No page may ask for anything, fail, or be wider than its screen."""
    events, pages = [], []

    def open_page(path, width, media="screen", **options):
        page = browser.new_page(viewport={"width": width, "height": 720}, **options)
        page.on("request", lambda own: own.url == path.as_uri() or events.append(own.url))
        page.on("console", lambda message: events.append(message.text))  # a blocked request
        page.on("pageerror", lambda error: events.append(str(error)))
        page.emulate_media(media=media)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert [event for event in events if not event.startswith(("data:", "blob:"))] == []


@pytest.fixture(scope="session")
def many_classes(tmp_path_factory):
    """345 classes of noise, which compresses worst, and which the network learns by heart."""
    classes = np.array([*NAMES, "W" * 500, *(f"class {n}" for n in range(341))])
    images = np.random.default_rng(0).integers(0, 192, (345, 8, 8, 3), np.uint8)
    images = np.tile(images.repeat(4, axis=1).repeat(4, axis=2), (3, 1, 1, 1))
    images += np.random.default_rng(1).integers(0, 64, images.shape, np.uint8)
    out = tmp_path_factory.mktemp("many") / "<b>run"
    settings = {"steps": 300, "image_size": 8, "batch_size": 64, "method": "source-only"}
    return jaxts.fit(
        (images, np.tile(classes, 3)), images, out=out, progress=False, **settings
    ).folder


@pytest.fixture(scope="session")
def marked_up(tmp_path_factory):
    """A run on two classes of texts beside other columns, with markup in all that is text."""

    def table(seed):
        own, random = reviews(40, seed), np.random.default_rng(seed)
        cells = {
            "id": [f'</script>"é, {row}' for row in own.index],
            "text": f"={NAMES[0]} " + own.text,
            "<i>size</i>": random.normal(seed, size=40),
            "kind": random.choice(["<i>odd</i>", "@even"], 40),
            "label": np.where(own.label == own.label.min(), "=1+1", NAMES[1]),
        }
        return pd.DataFrame(cells)

    out = tmp_path_factory.mktemp("marked up")
    with tiny("minilm", tmp_path_factory.mktemp("weights")) as weights:
        options = {"method": "logistic", "backbone_weights": weights, "progress": False}
        return jaxts.fit(table(0), table(1), out=out, **options).folder
