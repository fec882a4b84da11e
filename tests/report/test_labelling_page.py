"""The page that `query` writes, as a person uses it in the Chromium that is on PATH."""

import csv
import shutil

import numpy as np
import pytest

import jaxts
from jaxts.store.folder import Folder
from jaxts.store.ledger import Ledger
from tests.report.conftest import NAMES

pytestmark = pytest.mark.extended


def queried(source, tmp_path, count):
    folder = shutil.copytree(source, tmp_path / "<b>run")
    return folder, jaxts.query(folder, count)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, action=lambda page: press(page, "Control+s")):
    with page.expect_download() as download:
        action(page)
    assert download.value.suggested_filename == "query-1.csv"
    return download.value.path()


def labels_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [line["label"] for line in csv.DictReader(file)]


def test_by_keyboard_with_undo_and_a_reload(open_page, marked_up, tmp_path):
    folder, ids = queried(marked_up, tmp_path, 6)
    page = open_page(folder / "query-1.html", 1200)
    assert saved(page).read_bytes() == (folder / "query-1.csv").read_bytes()
    assert f"={NAMES[0]}" in page.inner_text("article:visible")
    assert NAMES[1] in page.inner_text("#classes")
    assert page.locator("img, i, pre b").count() == 0
    assert page.title() == "jaxts: query 1"

    press(page, "1", "2", "1", "Control+z", "?", "ArrowRight")
    page.reload()
    assert page.inner_text("#position") == "5 of 6"
    press(page, "!", "1", "1", "Control+z", "2")
    assert page.inner_text("#tally") == "5 of 6 answered"
    path = shutil.copy(saved(page), tmp_path / "query-1.csv")
    assert labels_in(path) == [NAMES[1], "'=1+1", "not sure", "", "none of these", "'=1+1"]
    result = jaxts.refine(folder, path)
    assert (result.labels, result.blank, result.not_sure, result.none_of_these) == (3, 1, 1, 1)
    given = {own.id: own.label for own in Ledger.of(Folder(folder)).current.answers if own.label}
    assert given == {ids[0]: NAMES[1], ids[1]: "=1+1", ids[5]: "=1+1"}

    jaxts.query(folder, 6)
    page.goto((folder / "query-1.html").as_uri())
    shutil.copy(folder / "query-2.html", folder / "query-1.html")
    page.reload()
    assert page.inner_text("#position") == "1 of 6"  # another query's answers are its own


def test_345_classes_by_typing(open_page, many_classes, tmp_path):
    folder, _ = queried(many_classes, tmp_path, 5)
    page = open_page(folder / "query-1.html", 1200)
    assert page.locator("#classes button:has(img)").count() == 345
    for text, keys in [("class 3", []), ("SS 33", ["ArrowDown"]), ("7*7", []), ("no such", [])]:
        page.keyboard.type(text)
        press(page, *keys, "Enter")
    assert page.locator("#classes button:visible").count() == 0
    press(page, "Escape", "?")
    assert labels_in(saved(page)) == ["class 3", "class 330", "{{ 7*7 }}", "not sure", ""]


@pytest.mark.parametrize("run", ["marked_up", "many_classes"])
def test_on_a_phone(open_page, request, tmp_path, run):
    folder, _ = queried(request.getfixturevalue(run), tmp_path, 2)
    page = open_page(folder / "query-1.html", 360, has_touch=True, is_mobile=True)
    last = page.locator("#classes button").last
    last.tap()
    for part in ("#rows", "#save", "#undo"):  # they stay in view, however far the classes scroll
        box = page.locator(part).bounding_box()
        assert 0 <= box["y"] <= 720 - box["height"]
        assert box["height"] >= 44
    page.get_by_text("Not sure").tap()
    page.tap("#undo")
    page.get_by_text("None of these").tap()
    path = saved(page, lambda page: page.tap("#save"))
    assert labels_in(path) == [last.get_attribute("value"), "none of these"]


@pytest.mark.parametrize(("classes", "key"), [((0, 1, 2), "1"), ((-1, 1, 10), "b")])
def test_no_class_that_is_a_number_answers_to_another(open_page, tmp_path, classes, key):
    rows = np.random.default_rng(0).normal(size=(30, 50))
    jaxts.fit((rows, np.tile(classes, 10)), rows, method="logistic", out=tmp_path, progress=False)
    (row,) = jaxts.query(tmp_path, 1)
    page = open_page(tmp_path / "query-1.html", 800)
    assert f"Look up row {row} in your own data" in page.inner_text("article:visible")
    press(page, key)
    assert labels_in(saved(page)) == ["1"]
