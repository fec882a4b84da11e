"""The page at its extremes, in the Chromium that is on PATH."""

import dataclasses
import json
import re
import shutil

import numpy as np
import pytest

import jaxts
from jaxts.refining.estimate import Estimate
from jaxts.report.page import write_report
from jaxts.store.excerpt import Excerpt
from jaxts.store.folder import Folder
from jaxts.store.ledger import Ledger
from jaxts.store.tensors import read_tensors, save_tensors
from tests.report.conftest import NAMES, PHONE, PHONE_HEIGHT, marked_up_table, wide_table
from tests.samples import TINY_TABLE, blobs, killed_at

pytestmark = pytest.mark.extended

# Headings above nothing, charts of one point, plots of one spot, and links to nowhere.
FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  return [
    ...all("h2:has(+ h2), :not(.card) > h3:has(+ h2, + h3)"),
    ...all("ul:not(:has(li)), .grid:not(:has(svg))"),
    ...all(".line").filter((line) => line.points.length < 2),
    ...all(".scatter").filter((plot) => plot.getBBox().width + plot.getBBox().height < 100),
    ...all("a").filter((link) => !document.querySelector(link.hash)),
  ].map((own) => own.outerHTML.slice(0, 80));
}"""


@pytest.fixture
def show(open_page):
    def show(folder, width, media="screen"):
        assert (folder / "report.html").stat().st_size < 5e6
        page = open_page(folder / "report.html", width, media)
        assert page.evaluate(FAULTS) == []
        return page

    return show


def copied(folder, tmp_path):
    return Folder(shutil.copytree(folder, tmp_path / "copy"))


def headings(page):
    return page.locator("h2").all_inner_texts()


def trial_columns(page):
    """The titles of the table's figures, each of which must be explained beneath it."""
    titles = page.locator(".trials th").all_inner_texts()[3:]
    explained = page.locator(".meanings b").all_inner_texts()
    assert [own.lower() for own in titles if own != "Step"] == [own.lower() for own in explained]
    return titles


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (1200, "screen"), (700, "print")])
def test_345_classes_with_any_names(show, many_classes, width, media):
    page = show(many_classes, width, media)
    assert page.locator(".card:visible").count() == 12
    for summary in page.locator("summary").all() if media == "screen" else ():
        summary.click()
    assert page.evaluate("document.body.scrollHeight") < 20 * PHONE_HEIGHT
    assert page.locator(".card").count() == 345
    assert page.locator(".letter").count() == 2 * 10
    assert page.locator("img").count() > 600
    assert page.locator("script, pre b").count() == 0
    assert all(name in "".join(page.locator(".card h3").all_text_contents()) for name in NAMES)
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
    assert page.locator(".trials tbody tr").count() == trials
    assert media == "print" or page.locator(".wide:has(.trials)").bounding_box()["height"] < 560


def test_two_classes(show, tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    jaxts.fit((rows, rows[:, 0] > 0), rows, method="source-only", steps=9, out=tmp_path)
    page = show(tmp_path, 360)
    assert page.locator(".balance").first.locator("tbody tr").count() == 2
    assert "Training" not in headings(page)
    assert "It is the only checkpoint" in page.inner_text("body")


@pytest.mark.parametrize("width", [360, 1200])
def test_a_refined_table_with_markup_in_its_names_cells_and_texts(show, marked_up, tmp_path, width):
    folder = shutil.copytree(marked_up, tmp_path / "run")
    jaxts.refine(folder, marked_up_table(1).set_index("id").label[jaxts.query(folder, 8)].to_dict())
    page = show(folder, width)
    assert headings(page)[:6] == [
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


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_an_average_shows_no_score_since_none_chose_it(show, averaged_search, width):
    page = show(averaged_search, width)
    assert trial_columns(page) == ["weighted source accuracy", "oracle accuracy"]
    assert not re.search("Transfer Score|is better|step 1\\b", page.inner_text("body"))
    assert page.locator(".winner td:nth-child(2)").all_inner_texts() == ["teacher", "adabn"]
    assert page.inner_text(".trials tr:has-text('baseline') .settings") == "logistic"


def test_another_rule_shows_its_own_figure_and_direction(show, finished_search, tmp_path):
    folder = copied(finished_search.folder, tmp_path).path
    jaxts.select(folder, by="mmd")
    page = show(folder, 1200)
    assert trial_columns(page)[0] == "MMD"
    assert page.inner_text(".meanings li").endswith("Lower is better.")
    assert page.locator("#training ~ .grid figcaption").first.inner_text() == "MMD"
    assert "Transfer Score" not in page.inner_text("body")


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_a_search_on_photos_shows_its_figures_and_their_file_names(show, photo_search, width):
    page, summary = show(photo_search, width), Folder(photo_search).summary()
    assert trial_columns(page) == ["Score + ClassAMI", "Transfer Score", "ClassAMI", "Step"]
    sums = page.locator(".trials td:nth-child(4)").all_inner_texts()
    assert sums == [f"{row['combined']:.3f}" for row in summary["ranking"]]
    assert all(own in summary["reasons"][0] for own in sums)
    assert {"Training", "Features"} <= {*headings(page)}
    captions = page.locator("figure:has(img)").all_inner_texts()
    assert len(captions) > 20
    assert all(re.search(r"\d{3}\.png", own) for own in captions)


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_a_linear_model_on_a_wide_table(show, wide_teacher, width):
    page = show(wide_teacher, width)
    assert not {"Training", "Features"} & {*headings(page)}
    assert not re.search("checkpoint|Transfer Score", page.inner_text("body"))
    assert "Of the 50 columns, these are the 12 that best" in page.inner_text("#examples + p")
    assert len({*page.locator(".card h3 bdi").all_inner_texts()}) == 3
    table = page.locator(".cells").first
    names = table.locator("th").all_inner_texts()[2:]
    assert {*names[:3]} == {"sensor 47", "sensor 48", "sensor 49"}
    row, _, *cells = table.locator("tbody tr").nth(1).locator("td").all_inner_texts()
    assert [*map(float, cells)] == wide_table(1).loc[int(row.split()[-1]), names].tolist()


def test_an_excerpt_that_did_not_rank_its_columns(show, wide_teacher, tmp_path):
    folder = copied(wide_teacher, tmp_path)
    arrays, metadata = read_tensors(folder.file("excerpt"))
    del metadata["telling"]
    save_tensors(folder.file("excerpt"), arrays, **metadata)
    write_report(folder.path)
    assert "these are the first 12" in show(folder.path, PHONE).inner_text("#examples + p")


def test_the_first_screen_says_that_a_class_was_halved(show, wide_teacher, tmp_path):
    assert show(wide_teacher, PHONE).locator(".notice").count() == 0
    excerpt = Excerpt.load(folder := copied(wide_teacher, tmp_path))
    probabilities = excerpt.unadapted.copy()
    wet = np.flatnonzero(probabilities.argmax(axis=1) == 2)
    probabilities[wet[::2]] = 1, 0, 0
    dataclasses.replace(excerpt, probabilities=probabilities[None]).save(folder)
    write_report(folder.path)
    notice = show(folder.path, PHONE).locator("#changed")
    fell = f"fell from {len(wet) / 150:.1%} to {len(wet) // 2 / 150:.1%}"
    assert re.search(f"wet.*{fell}.*broken.*rose", notice.inner_text())
    assert notice.bounding_box()["y"] + notice.bounding_box()["height"] < PHONE_HEIGHT


@pytest.mark.parametrize(
    ("refined", "others", "said", "unsaid"),
    [
        ((0.95, 0.8, 1), (0.7, 0.5, 0.9), "closer than their estimates suggest", "--undo"),
        ((0.9, 0.8, 1), (0.9, 0.8, 1), "Use the refined model", "closer than"),
        ((0.5, 0.3, 0.7), (0.9, 0.8, 1), "--undo", "Use the refined model"),
        ((0.12, 0, 0.3), (0.12, 0, 0.3), "no better than a guess", "Use the refined model"),
    ],
)
def test_a_refined_report_agrees_with_its_estimates(
    show, averaged_search, tmp_path, refined, others, said, unsaid
):
    folder = copied(averaged_search, tmp_path)
    jaxts.refine(folder.path, wide_table(1).label[jaxts.query(folder.path, 10)].to_dict())
    ledger, others = Ledger.of(folder), Estimate(*others)
    estimates = {"accuracy": Estimate(*refined), "before": others, "unadapted": others}
    ledger.steps[0] = dataclasses.replace(ledger.steps[0], **estimates)
    ledger.save()
    write_report(folder.path)
    text = show(folder.path, 1200).inner_text("body")
    assert said in text
    assert not re.search(f"{unsaid}|no further ahead|differs on|Oracle accuracy:", text)


@pytest.mark.parametrize("count", [1, 900])
def test_notes_stay_text_and_bounded(show, wide_teacher, tmp_path, count):
    folder = copied(wide_teacher, tmp_path)
    notes = [f"note {n}: {NAMES[n % 3]} {'long' * 999 * (n == 1)}" for n in range(count)]
    folder.notes_file.write_text(json.dumps({"notes": notes}))
    write_report(folder.path)
    page, without = show(folder.path, PHONE), show(wide_teacher, PHONE)
    assert f"{count} note" in page.inner_text("header")
    assert page.inner_text(".notes li") == notes[0].strip()
    if count > 1:
        page.click(".notes + details summary")
        assert "The other 700 are in notes.json" in page.inner_text("body")
    assert page.locator("script, img").count() == 0
    with_notes, alone = (own.evaluate("document.body.scrollHeight") for own in (page, without))
    assert with_notes - alone < 3 * PHONE_HEIGHT
    assert "Notes on the data" not in headings(without)


def test_a_run_that_was_cut_short_and_one_that_then_diverged(show, tmp_path):
    with killed_at(40):
        jaxts.fit(blobs(120, 0), blobs(90, 1, 50), method="mcc", out=tmp_path, **TINY_TABLE)
    write_report(tmp_path)
    page = show(tmp_path, PHONE)
    assert "This has not finished" in page.inner_text("header")
    assert "Repeat its command" in page.inner_text("#next + p")
    assert re.search(r"by the model at step \d0", page.inner_text("#balance + p"))
    assert page.locator(".cells").first.locator("th").count() == 2 + 6

    folder = Folder(tmp_path)
    folder.write_progress(0, folder.records()[0]._replace(status="diverged"), None)
    write_report(tmp_path)
    page = show(tmp_path, PHONE)
    assert page.inner_text("h1") == "Training diverged"
    assert "before it diverged still predicts" in page.inner_text("#next + p")


def test_a_run_that_diverged_at_once(show, tmp_path):
    options = {"method": "mcc", "learning_rate": 1e30, "out": tmp_path, **TINY_TABLE}
    with pytest.raises(jaxts.DivergedError):
        jaxts.fit(blobs(120, 0), blobs(90, 1, 50), **options)
    for reason in ("between steps 0 and 20", "was not finite"):  # at the time, then afterwards
        page = show(tmp_path, PHONE)
        assert page.inner_text("h1") == "Training diverged"
        assert reason in page.inner_text(".notice")
        assert "lower --learning-rate" in page.inner_text("#next + p")
        assert not re.search("Repeat|jaxts predict", page.inner_text("body"))
        write_report(tmp_path)
