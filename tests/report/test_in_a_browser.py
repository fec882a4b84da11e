"""The page at its extremes, in the Chromium that is on PATH."""

import dataclasses
import shutil

import numpy as np
import pytest

import jaxts
from jaxts.report.page import write_report
from jaxts.store.folder import Folder
from tests.report.conftest import NAMES

pytestmark = pytest.mark.extended


@pytest.fixture
def show(open_page):
    def show(folder, width, media="screen"):
        assert (folder / "report.html").stat().st_size < 5e6
        return open_page(folder / "report.html", width, media)

    return show


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (1200, "screen"), (700, "print")])
def test_345_classes_with_any_names(show, many_classes, width, media):
    page = show(many_classes, width, media)
    assert page.locator(".card").count() == 345
    assert page.locator(".letter").count() == 2 * 10
    assert page.locator("img").count() > 600
    assert page.locator("script, pre b").count() == 0
    assert all(name in page.inner_text(".cards") for name in NAMES)
    assert "<b>run" in page.inner_text("pre >> nth=0")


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
    assert page.locator("#trials ~ .wide").first.locator("tbody tr").count() == trials


def test_two_classes(show, tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    jaxts.fit((rows, rows[:, 0] > 0), rows, method="source-only", steps=9, out=tmp_path)
    assert show(tmp_path, 360).locator(".balance").first.locator("tbody tr").count() == 2


@pytest.mark.parametrize("width", [360, 1200])
def test_a_refined_table_with_markup_in_its_names_cells_and_texts(show, marked_up, tmp_path, width):
    folder = shutil.copytree(marked_up, tmp_path / "run")
    jaxts.refine(folder, dict.fromkeys(jaxts.query(folder, 8), NAMES[1]))
    page = show(folder, width)
    assert page.locator("h2").all_inner_texts()[:6] == [
        "What to do next",
        "How far to trust it",
        "Class balance",
        "Examples from the target",
        "Rows least like any source class",
        "Columns that moved most",
    ]
    assert page.locator(".estimates tbody tr").count() == 3
    assert page.locator("script, img, i").count() == 0
    assert all(part in page.inner_text(".odd") for part in (NAMES[0], "<i>size</i>", "<i>odd</i>"))
