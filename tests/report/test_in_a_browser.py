"""The page at its extremes, in the Chromium that is on PATH."""

import dataclasses
import shutil

import numpy as np
import pytest

import jaxts
from jaxts.report.page import write_report
from jaxts.store.folder import Folder

pytestmark = pytest.mark.extended
NAMES = ['<script>document.title="hit"</script>', '"><img src=http://127.0.0.1:9/x>', "{{ 7*7 }}"]


@pytest.fixture(scope="module")
def show():
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "these tests need chromium on PATH"
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)

        def show(folder, width, media="screen"):
            page, path = (
                browser.new_page(viewport={"width": width, "height": 800}),
                folder / "report.html",
            )
            events = []
            page.on("request", lambda request: events.append(request.url))
            page.on("console", lambda message: events.append(message.text))  # a blocked request
            page.emulate_media(media=media)
            page.goto(path.as_uri())
            assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
            assert path.stat().st_size < 5e6
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
            return page

        yield show


@pytest.fixture(scope="module")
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


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (1200, "screen"), (700, "print")])
def test_345_classes_with_any_names(show, many_classes, width, media):
    page = show(many_classes, width, media)
    assert page.locator(".card").count() == 345
    assert page.locator(".letter").count() == 2 * 10
    assert page.locator("img").count() > 600
    assert page.locator("script, pre b").count() == 0
    assert all(name in page.inner_text(".cards") for name in NAMES)
    assert "<b>run" in page.inner_text("pre")


@pytest.mark.parametrize("trials", [1, 100])
@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (700, "print")])
def test_one_trial_and_a_hundred(show, finished_search, tmp_path, trials, width, media):
    ignored = shutil.ignore_patterns("progress")
    folder = Folder(shutil.copytree(finished_search.folder, tmp_path / "search", ignore=ignored))
    manifest, like = folder.manifest(), Folder(finished_search.folder).records()
    others = [dataclasses.replace(manifest.trials[2], changes={"confusion": n}) for n in range(99)]
    folder.write_config(
        dataclasses.replace(manifest, trials=(manifest.trials[0], *others)[:trials])
    )
    records = {}
    for trial in range(trials):
        record = like[min(trial, 2)]
        evaluations = [evaluation._replace(trial=trial) for evaluation in record.evaluations]
        records[trial] = record._replace(evaluations=evaluations)
        folder.write_progress(trial, records[trial], None)
    folder.write_metrics(records)
    write_report(folder.path)
    page = show(folder.path, width, media)
    assert page.locator("table").first.locator("tbody tr").count() == trials


def test_two_classes(show, tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    jaxts.fit((rows, rows[:, 0] > 0), rows, method="source-only", steps=9, out=tmp_path)
    assert show(tmp_path, 360).locator(".balance tbody tr").count() == 2
