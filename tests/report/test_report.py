import base64
import html
import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import ks_2samp
from sklearn.metrics import silhouette_score

import jaxts
from jaxts.cli.main import main
from jaxts.data.inputs import read_inputs
from jaxts.data.schema import Schema
from jaxts.report import balance, charts
from jaxts.report.charts import embed
from jaxts.report.names import abridged
from jaxts.runner.columns import cells_of, telling_columns
from jaxts.store.views import View
from tests.samples import metrics, shifted_bars

IMAGES = shifted_bars()[1][0]


def text_of(folder):
    page = (folder / "report.html").read_text("utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.split("</style>")[1])).split())


def test_a_run_states_its_choice_and_can_be_reported_again(finished_run, tmp_path, capsys):
    text = text_of(finished_run.folder)
    for fact in (
        f"Chosen checkpoint: step {finished_run.selected_step}",
        f"highest Transfer Score, {finished_run.transfer_score:.3f}",
        f"Oracle accuracy: {finished_run.oracle_accuracy:.1%}",
        f"jaxts predict {finished_run.folder} INPUT",
        "vat-radius 0.5",
        f"jaxts-uda {jaxts.__version__}",
        "steps/s",
    ):
        assert fact in text
    copy = shutil.copytree(finished_run.folder, tmp_path / "copy")
    (copy / "report.html").unlink()
    assert main(["report", str(copy)]) == 0
    assert text_of(copy) == text.replace(str(finished_run.folder), str(copy))
    assert main(["report", str(tmp_path)]) == 2
    assert "is not a run folder" in capsys.readouterr().err


def test_the_balance_and_examples_are_those_of_the_chosen_model(finished_run):
    predictor = jaxts.load(finished_run.folder)
    predictions, text = predictor.predict(IMAGES), text_of(finished_run.folder)
    view = View.load(finished_run.folder / f"views/0-{predictor.step}.safetensors")
    for label, examples in zip(predictor.classes, view.details["examples"], strict=True):
        own = predictions.labels == label
        assert f"{label} 33.3% {own.mean():.1%}" in text
        ordered = np.sort(predictions.confidence[own])
        for end, expected in (("most", ordered[::-1]), ("least", ordered)):
            found = [example["confidence"] for example in examples[end]]
            np.testing.assert_allclose(found, expected[:4], atol=1e-3)
        example = examples["least"][0]
        shown = Image.open(io.BytesIO(base64.b64decode(example["thumbnail"].split(",")[1])))
        stored = IMAGES[int(example["id"].removeprefix("row "))]
        np.testing.assert_allclose(np.array(shown), (stored - 90.0) * 255 / 159, atol=1)


@pytest.mark.parametrize(
    ("removed", "headline"),
    [
        (["summary.json"], "so far: step"),
        (["summary.json", "checkpoints", "progress", "views"], "No checkpoint"),
    ],
)
def test_an_unfinished_run_is_reported_as_such(finished_run, tmp_path, removed, headline):
    copy = shutil.copytree(finished_run.folder, tmp_path / "c", ignore=lambda *_: removed)
    assert main(["report", str(copy)]) == 0
    assert headline in text_of(copy)
    assert "This has not finished" in text_of(copy)


def test_a_search_shows_its_verdict_trials_and_rejections(finished_search, tmp_path):
    text = text_of(finished_search.folder)
    for fact in (f"Verdict: {finished_search.verdict}", *finished_search.reasons, "e+30) diverged"):
        assert fact in text
    places = [
        text.index(f"{row['combined']:.3f} {row['transfer_score']:.3f}")
        for row in finished_search.ranking
    ]
    assert places == sorted(places)

    ignored = shutil.ignore_patterns("summary.json", "[123].safetensors")
    copy = shutil.copytree(finished_search.folder, tmp_path / "copy", ignore=ignored)
    assert main(["report", str(copy)]) == 0
    assert "Verdict after 1 of 4 trials" in text_of(copy)


def test_curves_put_values_and_marks_where_the_axes_say(finished_run):
    series = [(line["step"], line["transfer_score"]) for line in metrics(finished_run.folder)]
    chart = charts.curve("", series, [], charts.Marks(60, 18, 50, 40))
    heights, labels = zip(*chart["y_ticks"][::-1], strict=True)
    xs, ys = zip(*chart["line"], strict=True)
    read_off = np.interp(ys, heights, np.array(labels, float))
    np.testing.assert_allclose(read_off, [value for _, value in series], atol=2e-3)
    assert (chart["saturation"], chart["chosen"]) == (xs[4], [chart["line"][3]])
    assert xs[0] < chart["too_early"] < xs[1]


@given(st.lists(st.floats(width=32), min_size=1, max_size=5), st.integers(1, 400))
def test_any_series_stays_inside_its_chart(values, repeats):
    series = list(enumerate(values * repeats, 1))
    chart = charts.curve("", series, [], charts.Marks(len(series), 0, None, 1))
    assert len(chart["line"]) <= 302
    assert all(charts.TOP <= y <= charts.BOTTOM for _, y in chart["line"])


def test_the_embedding_keeps_clusters_apart_and_takes_tiny_or_flat_input():
    labels = np.arange(60) % 4
    features = 9 * np.eye(20)[labels] + np.random.default_rng(0).normal(size=(60, 20))
    assert silhouette_score(embed(features), labels) > 0.6
    for odd in (features[:4], np.ones((9, 3))):
        assert np.isfinite(embed(odd)).all()


def test_it_shows_a_class_that_the_source_lacks_and_the_column_that_moved(tmp_path):
    def table(classes, seed):
        labels = np.arange(50 * classes) % classes
        rows = 5 * np.eye(4)[labels] + np.random.default_rng(seed).normal(size=(len(labels), 4))
        return pd.DataFrame(rows, columns=list("abcd")).assign(label=labels)

    source, target = table(3, 0), table(4, 1)
    jaxts.fit(source, target[list("abcd")], method="teacher", out=tmp_path, progress=False)
    odd, moved = text_of(tmp_path).split("Rows least like any")[1].split("Columns that moved most")
    shown = [int(row) for row in re.findall(r"row (\d+) ?\d,", odd)]
    assert target.label[shown].tolist() == [3] * 12
    assert 15 < float(re.search(r"([\d.]+)% of the target lies further", odd)[1]) < 30
    assert re.search(rf"Target ?d ?{ks_2samp(source.d, target.d).statistic:.1%}", moved)


@given(st.lists(st.lists(st.sampled_from(["a long stretch of words " * 3, "x", "y", " "]))))
def test_names_that_differ_still_do_when_they_are_abridged(parts):
    names = {*map("".join, parts)}
    assert len({*abridged(names)}) == len(names)


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ([940, 40, 20], [960, 20, 20], ["b"]),  # a rare class is halved
        ([500, 400, 100], [620, 280, 100], ["b", "a"]),
        ([500, 496, 4], [520, 478, 2], []),
    ],
)
def test_which_changes_of_balance_are_worth_a_notice(before, after, changed):
    found = balance.compared([*"abc"], np.ones(3), np.array(after), np.array(before))
    assert [name for name, *_ in found["changed"]] == changed


def test_columns_of_any_kind_are_shown_from_the_end_of_a_wide_table():
    random = np.random.default_rng(0)
    labels, slips = random.integers(2, size=200), random.random((3, 200)) < 0.2
    late = {
        "job": np.array(["cook", "nurse"])[labels ^ slips[0]],
        "smokes": np.array(["no", "yes"])[labels ^ slips[1]],
        "since": np.array(["2020-01-31", "2021-06-01"])[labels ^ slips[2]],
        "dose": np.where(np.arange(200) % 9, (labels + random.normal(size=200)).round(2), np.nan),
    }
    table = pd.DataFrame(random.normal(size=(200, 60))).add_prefix("x").assign(**late)
    inputs = read_inputs(table.assign(label=labels), table)
    schema = Schema.of(inputs)
    assert {*telling_columns(schema, inputs.source)[:4]} == {*late}
    shown = [[*map(str, row)] for row in cells_of(schema, inputs.target, [*late])]
    assert shown == [[str(own).replace("nan", "") for own in row] for row in table[[*late]].values]
