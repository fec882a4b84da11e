"""The page that `query` writes, as a person uses it in the Chromium that is on PATH."""

import csv
import fnmatch
import shutil

import numpy as np
import pytest

import jaxts
from jaxts.store.folder import Folder
from jaxts.store.ledger import Ledger
from tests.report.conftest import (
    LONG_NAMES,
    NAMES,
    PHONE,
    PHONE_HEIGHT,
    marked_up_table,
    wide_table,
)

pytestmark = pytest.mark.extended


def queried(source, tmp_path, count):
    folder = shutil.copytree(source, tmp_path / "<b>run")
    return folder, jaxts.query(folder, count)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def see_the_row(page):
    page.clock.run_for(1_000)


@pytest.fixture
def ask(open_page, request, tmp_path):
    """The page of a query on a fixture's folder. Its clock moves only when a test says so."""

    def ask(run, count, width=1200):
        folder, ids = queried(request.getfixturevalue(run), tmp_path, count)
        is_phone = width == PHONE
        page = open_page(folder / "query-1.html", width, has_touch=is_phone, is_mobile=is_phone)
        page.clock.install(time=0)
        page.clock.pause_at(3_600)
        return page, folder, ids

    return ask


def saved(page, action=lambda page: press(page, "Control+s")):
    with page.expect_download() as download:
        action(page)
    assert fnmatch.fnmatch(download.value.suggested_filename, "query-1*.csv")
    return download.value.path()


def labels_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [line["label"] for line in csv.DictReader(file)]


def test_by_keyboard_with_undo_and_a_reload(ask, tmp_path):
    page, folder, ids = ask("marked_up", 6)
    (sheet,) = folder.glob("query-1*.csv")
    assert saved(page).read_bytes() == sheet.read_bytes()
    assert f"={NAMES[0]}" in page.inner_text("article:visible")
    assert NAMES[1] in page.inner_text("#classes")
    assert all(part in page.inner_text("#examples") for part in (NAMES[0], "<i>size</i>"))
    assert page.locator("img, i, pre b").count() == 0
    assert page.title() == "jaxts: query 1"

    truth = marked_up_table(1).set_index("id").label[ids].tolist()
    right, wrong = ([keys[label == "=1+1"] for label in truth] for keys in ("12", "21"))
    for keys in ([right[0]], [right[1]], ["1", "Control+z", "?", "ArrowRight"]):
        see_the_row(page)
        press(page, *keys)
    page.reload()
    assert page.inner_text("#position") == "5 of 6"
    press(page, "!", wrong[5], "1", "Control+z", right[5])
    assert page.inner_text("#tally") == "5 of 6 answered"
    path = shutil.copy(saved(page), tmp_path / sheet.name)
    written = [label.replace("=1+1", "'=1+1") for label in truth]
    assert labels_in(path) == [*written[:2], "not sure", "", "none of these", written[5]]
    result = jaxts.refine(folder, path)
    assert (result.labels, result.blank, result.not_sure, result.none_of_these) == (3, 1, 1, 1)
    given = {own.id: own.label for own in Ledger.of(Folder(folder)).current.answers if own.label}
    assert given == {ids[place]: truth[place] for place in (0, 1, 5)}

    jaxts.query(folder, 6)
    page.goto((folder / "query-1.html").as_uri())
    shutil.copy(folder / "query-2.html", folder / "query-1.html")
    page.reload()
    assert page.inner_text("#position") == "1 of 6"  # another query's answers are its own


def test_345_classes_by_typing(ask):
    page, *_ = ask("many_classes", 5)
    assert page.locator("#classes button:has(img)").count() == 345
    for text, keys in [("class 3", []), ("SS 33", ["ArrowDown"]), ("7*7", []), ("no such", [])]:
        page.keyboard.type(text)
        press(page, *keys, "Enter")
    assert page.locator("#classes button:visible").count() == 0
    press(page, "Escape", "?")
    assert labels_in(saved(page)) == ["class 3", "class 330", "{{ 7*7 }}", "not sure", ""]


@pytest.mark.parametrize("run", ["marked_up", "many_classes"])
def test_on_a_phone(ask, run):
    page, *_ = ask(run, 2, PHONE)
    last = page.locator("#classes button").last
    last.tap()
    for part in ("#rows", "#save", "#undo"):  # they stay in view, however far the classes scroll
        box = page.locator(part).bounding_box()
        assert 0 <= box["y"] <= PHONE_HEIGHT - box["height"]
        assert box["height"] >= 44
    see_the_row(page)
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


def test_a_double_tap_is_one_answer_which_is_then_shown(ask):
    page, *_ = ask("marked_up", 5, PHONE)
    buttons = page.locator("#classes button")
    for place in (1, 1, 0, 1, 1):  # a finger may slip, and a burst may last
        buttons.nth(place).tap()
        page.clock.run_for(120)
    assert page.inner_text("#position") == "2 of 5"
    assert page.inner_text("#last").split() == ["Your", "answer", "to", "1:", "=1+1"]
    see_the_row(page)
    buttons.nth(1).tap()
    assert labels_in(saved(page)) == ["'=1+1", "'=1+1", "", "", ""]


def test_a_key_that_is_held_or_bounces_acts_once(ask):
    page, *_ = ask("marked_up", 9)

    def position_after_holding(key):
        for _ in range(4):
            see_the_row(page)
            page.keyboard.down(key)
        page.keyboard.up(key)
        return page.inner_text("#position")

    page.click("#classes button")
    assert position_after_holding("Enter") == "2 of 9"
    page.focus("#classes button")
    for key, position in (("Enter", "3 of 9"), ("Space", "4 of 9"), ("2", "5 of 9")):
        assert position_after_holding(key) == position
    page.focus("#undo")
    assert position_after_holding("Enter") == "4 of 9"
    press(page, "1", "1")
    assert page.inner_text("#position") == "5 of 9"


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_buttons_stay_in_place_from_row_to_row(ask, width):
    page, *_ = ask("marked_up", 12, width)
    page.evaluate("document.querySelectorAll('blockquote')[1].append('long '.repeat(600))")
    places = "[...document.querySelectorAll('button')].map(own => own.getBoundingClientRect())"
    first = page.evaluate(places)
    for key in "12" * 5:
        press(page, key)
        assert page.evaluate(places) == first


def test_enter_presses_the_button_that_has_the_focus(ask):
    page, *_ = ask("many_classes", 4)
    for keys in (["Tab"] * 3, ["Shift+Tab"] * 2, ["Tab", "Tab", "ArrowDown"]):
        page.keyboard.type("class 30")
        press(page, *keys, "Enter")
    assert labels_in(saved(page)) == ["class 301", "not sure", "class 300", ""]


def test_undo_in_the_class_box_undoes_the_typing(ask):
    page, *_ = ask("many_classes", 3)
    page.keyboard.type("class 7\nclass 8")
    press(page, "Control+z")
    assert page.input_value("#filter") != "class 8"
    press(page, *["Control+z"] * 9)
    assert (page.input_value("#filter"), page.inner_text("#position")) == ("", "2 of 3")
    assert page.locator("#classes button:visible").count() == 345
    page.keyboard.type("class 9\n")
    press(page, "Control+z")  # nothing has been typed for this row
    assert labels_in(saved(page)) == ["class 7", "", ""]


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_the_examples_columns_line_up_with_the_rows(ask, width):
    page, _, ids = ask("wide_teacher", 2, width)
    source, target = wide_table(0), wide_table(1)
    for row in ids:
        lines = [own.split("\t") for own in page.locator("#examples tbody tr").all_inner_texts()]
        names, asked, *examples = zip(*lines, strict=True)
        assert [*map(float, asked)] == target.loc[row, [*names]].tolist()
        press(page, "ArrowRight")
    assert len(names) == 40
    assert names[-3:] == ("sensor 47", "sensor 48", "sensor 49")
    owners = [(source[[*names]] == [*map(float, own)]).all(axis=1).idxmax() for own in examples]
    assert source.label[owners].tolist() == np.repeat(LONG_NAMES, 3).tolist()
    press(page, "ArrowLeft")
    assert "Of the 50 columns, these are the 40 that best" in page.inner_text("#examples")
    before = page.locator("td.asked").first.bounding_box()
    page.evaluate("document.getElementById('rows').scrollLeft = 9999")
    assert page.locator("td.asked").first.bounding_box() == before


@pytest.mark.parametrize("run", ["marked_up", "wide_teacher", "photo_search"])
def test_a_phone_shows_every_class_and_what_tells_it_apart(ask, run):
    page, *_ = ask(run, 2, PHONE)
    shown = page.locator("#classes").bounding_box()
    assert shown["y"] + shown["height"] <= PHONE_HEIGHT
    assert page.locator("#rows").bounding_box()["height"] > 140
    for own in (page.locator("#classes"), *page.locator("#classes button").all()):
        assert own.evaluate("own => own.scrollHeight <= own.clientHeight")
    if run == "wide_teacher":
        names = page.locator(".name").all_inner_texts()
        assert all(word in own for word, own in zip(("broken", "late", "wet"), names, strict=True))


def test_the_end_links_to_the_rows_that_were_skipped(ask):
    page, *_ = ask("marked_up", 4, PHONE)
    press(page, "1", "ArrowRight", "2", "ArrowRight")
    assert page.locator("#end a").all_inner_texts() == ["2", "4"]
    page.tap("#end a")
    assert page.inner_text("#position") == "2 of 4"
    press(page, "1", "2")
    assert page.inner_text("#tally") == "4 of 4 answered"
    assert not page.is_visible("#skipped")
