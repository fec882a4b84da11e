import base64
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from scipy.stats import ks_2samp
from sklearn.neighbors import NearestNeighbors

from jaxts.data.inputs import read_inputs
from jaxts.data.schema import Schema
from jaxts.runner.baseline import baseline_logits, fit_baseline
from jaxts.runner.differences import ks_distances, moved_columns, oddness
from jaxts.runner.exhibits import exhibits
from jaxts.store.exhibits import LARGE
from jaxts.store.identity import row_ids
from tests.oracles import logistic_regression


@given(st.integers(0, 99), st.integers(2, 30), st.integers(2, 30))
def test_distances_between_columns_with_ties(seed, first, second):
    random = np.random.default_rng(seed)
    both = [random.integers([1, 2, 5, 99], size=(rows, 4)) for rows in (first, second)]
    expected = ks_2samp(*both, method="asymp").statistic
    np.testing.assert_allclose(ks_distances(*both), expected, atol=1e-9)


def test_oddness_is_a_distance_from_the_nearest_source_rows():
    source, target = np.random.default_rng(0).normal(1e3, 1, (2, 200, 5))
    search = NearestNeighbors(n_neighbors=3).fit(source)
    usual = np.quantile(search.kneighbors()[0].mean(axis=1), 0.99)
    expected = search.kneighbors(target)[0].mean(axis=1) / usual
    np.testing.assert_allclose(oddness(source, target), expected, rtol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_baseline_is_a_logistic_regression_on_averaged_pixels(classes):
    random, labels = np.random.default_rng(0), np.arange(50) % 7 % classes
    images = random.random((50, 32, 32, 1)) + 0.1 * labels[:, None, None, None]
    rows = images.reshape(50, 16, 2, 16, 2).mean(axis=(2, 4)).reshape(50, -1)
    rows = (rows - rows.mean(axis=0)) / np.sqrt(rows.var(axis=0).sum())
    theirs = logistic_regression(3).fit(rows, labels).predict_proba(rows)
    odds = np.exp(baseline_logits(fit_baseline(images, labels), images))
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), theirs, atol=2e-3)


def test_a_table_is_shown_as_it_was_written_and_by_what_moved():
    ages = np.arange(40) % 7 + 30.5
    source = pd.DataFrame({"age": ages, "job": ["cook", "nurse"] * 20, "same": np.arange(40) % 3})
    target = source.assign(age=[None, *ages[1:] + 100], job=["pilot"] * 10 + ["nurse"] * 30)
    labels = {"label": np.arange(40) // 3 % 2}
    inputs = read_inputs(source.assign(**labels), target.assign(**labels, secret="x"))
    schema = Schema.of(inputs)
    assert exhibits(schema, "target", inputs.target, np.array([0, 11]), columns=list(source)) == [
        {"id": "row 0", "cells": ["", "pilot", "0"]},
        {"id": "row 11", "cells": ["134.5", "nurse", "2"]},
    ]
    age, job, same = moved_columns(schema, inputs.source.table, inputs.target.table)
    assert (age["column"], age["source"], age["target"]) == (
        "age",
        "31.5 to 34.5",
        "131.5 to 134.5",
    )
    assert job == {
        "column": "job",
        "distance": pytest.approx(0.5),
        "source": "50% cook",
        "target": "0% cook",
    }
    assert same["distance"] == pytest.approx(0)


def test_an_id_that_repeats_cannot_be_taken_for_another_row():
    table = pd.DataFrame({"id": [3, 0, 1, 1], "x": [0.1, 0.5, 0.2, 0.7], "label": [0, 1, 0, 1]})
    assert row_ids(read_inputs(table, table).target) == ["3", "0", "1 (row 2)", "1 (row 3)"]


def test_images_without_names_keep_the_numbers_that_they_were_read_with():
    def encoded(shade):
        Image.new("L", (4, 4), shade).save(content := io.BytesIO(), "png")
        return {"bytes": content.getvalue(), "path": None}

    table = pd.DataFrame({"image": [*map(encoded, range(9))], "label": np.arange(9) % 2})
    inputs = read_inputs(table, table)
    shades = [int(inputs.target.x.read(place).max()) for place in range(9)]
    assert row_ids(inputs.target) == shades != sorted(shades)
    (shown,) = exhibits(Schema.of(inputs), "target", inputs.target, np.array([0]))
    assert shown["id"] == f"row {shades[0]}"


def test_a_photo_is_shown_upright_and_in_proportion(tmp_path):
    exif, pixels = Image.Exif(), np.zeros((200, 400, 3), np.uint8)
    exif[ExifTags.Base.Orientation], pixels[:, :200, 0] = 6, 255
    for name in "ab":
        (tmp_path / name).mkdir()
        Image.fromarray(pixels).save(tmp_path / name / "photo.jpg", exif=exif)
    inputs = read_inputs(tmp_path, tmp_path)
    (shown,) = exhibits(Schema.of(inputs), "target", inputs.target, np.array([0]), LARGE)
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(shown["thumbnail"].split(",")[1]))))
    assert picture.shape == (192, 96, 3)
    assert picture[:90, :, 0].min() > 200 > 50 > picture[102:, :, 0].max()
