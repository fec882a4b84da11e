import shutil

import numpy as np
import pandas as pd
import pytest

import jaxts
from tests.samples import TINY, save_images, shifted_bars
from tests.tiny_backbones import reviews, tiny

NAMES = ['<script>document.title="hit"</script>', '"><img src=http://127.0.0.1:9/x>', "{{ 7*7 }}"]
LONG_NAMES = [
    f"A complaint about the delivery of an order that was placed online, paid for in advance and "
    f"sent by the usual carrier, and which then came {state}, as the customer said on the telephone"
    for state in ("broken", "late", "wet")
]
PHONE, PHONE_HEIGHT = 360, 560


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
        height = PHONE_HEIGHT if width == PHONE else 720
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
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


def marked_up_table(seed):
    """Two classes of texts beside other columns, with markup in all that is text."""
    own, random = reviews(40, seed), np.random.default_rng(seed)
    is_first = own.label == own.label.min()
    cells = {
        "id": [f'</script>"é, {row}' for row in own.index],
        "text": f"={NAMES[0]} " + own.text,
        "<i>size</i>": random.normal(seed + 3 * is_first),
        "kind": random.choice(["<i>odd</i>", "@even"], 40),
        "label": np.where(is_first, "=1+1", NAMES[1]),
    }
    return pd.DataFrame(cells)


@pytest.fixture(scope="session")
def marked_up(tmp_path_factory):
    out = tmp_path_factory.mktemp("marked up")
    with tiny("minilm", tmp_path_factory.mktemp("weights")) as weights:
        options = {"method": "logistic", "backbone_weights": weights, "progress": False}
        return jaxts.fit(marked_up_table(0), marked_up_table(1), out=out, **options).folder


def wide_table(seed):
    """50 columns, of which only the last three tell the classes apart."""
    random, classes = np.random.default_rng(seed), np.arange(150) % 3
    cells = random.normal(size=(150, 50))
    cells[:, -3:] += 3 * np.eye(3)[classes]
    table = pd.DataFrame(cells.round(2), columns=[f"sensor {n}" for n in range(50)])
    return table.assign(label=np.array(LONG_NAMES)[classes])


@pytest.fixture(scope="session")
def wide_teacher(tmp_path_factory):
    out = tmp_path_factory.mktemp("wide")
    return jaxts.fit(wide_table(0), wide_table(1), method="teacher", out=out, progress=False).folder


@pytest.fixture(scope="session")
def averaged_search(tmp_path_factory):
    space = [{"method": name} for name in ("logistic", "teacher", "adabn")]
    options = {"space": space, "steps": 40, "eval_every": 10, "progress": False}
    out = tmp_path_factory.mktemp("averaged")
    return jaxts.adapt(wide_table(0), wide_table(1), out=out, **options).folder


@pytest.fixture(scope="session")
def photo_search(tmp_path_factory):
    """A search on pixels, whose target is a folder of files."""
    (source, (images, _)), folder = shifted_bars(), tmp_path_factory.mktemp("photos")
    target = save_images(folder / "target", images)
    options = {"space": [{"method": "adabn"}], "progress": False, **TINY}
    return jaxts.adapt(source, target, out=folder / "search", **options).folder
