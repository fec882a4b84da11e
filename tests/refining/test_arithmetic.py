"""The parts of refining that have a textbook answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.neighbors import kneighbors_graph

from jaxts.refining.estimate import estimated, wilson
from jaxts.refining.graph import Graph
from jaxts.refining.measures import Measures
from jaxts.refining.refiner import Refiner


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilsons_interval(rows, share):
    hits = round(share * rows)
    theirs = binomtest(hits, rows).proportion_ci(0.9, "wilson")
    np.testing.assert_allclose(wilson(hits / rows, rows), (hits / rows, *theirs), atol=1e-9)


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label")
@given(st.integers(0, 99), st.integers(2, 6), st.integers(1, 80))
def test_measures_agree_with_scikit_learn(seed, classes, rows):
    random = np.random.default_rng(seed)
    labels, predicted = random.integers(classes, size=(2, rows))
    confidence, names = random.choice([0.31, 0.39, 0.95, 1.0], rows), range(classes)
    ours = Measures.of(labels, predicted, confidence, classes)
    assert ours.accuracy.value == pytest.approx(metrics.accuracy_score(labels, predicted))
    balanced = metrics.balanced_accuracy_score(labels, predicted)
    assert ours.balanced_accuracy.value == pytest.approx(balanced)
    assert (ours.confusion == metrics.confusion_matrix(labels, predicted, labels=names)).all()
    theirs = metrics.precision_recall_fscore_support(
        labels, predicted, labels=names, average=None, zero_division=np.nan
    )
    found = [
        [own.precision and own.precision.value, own.recall and own.recall.value, own.f1, own.rows]
        for own in ours.classes
    ]
    np.testing.assert_allclose(np.array(found, float).T, theirs)
    gaps = confidence - (labels == predicted)
    error = (abs(gaps[confidence < 0.5].sum()) + abs(gaps[confidence > 0.5].sum())) / rows
    assert ours.calibration_error == pytest.approx(error)


def test_the_balanced_interval_is_as_wide_as_its_rare_class_makes_it():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], [400, 12])
    draws = (labels ^ (random.random(412) > np.where(labels, 0.6, 0.9)) for _ in range(300))
    found = [Measures.of(labels, own, np.ones(412), 2).balanced_accuracy for own in draws]
    assert 0.85 < np.mean([own.low <= 0.75 <= own.high for own in found]) < 0.98


@pytest.mark.parametrize(("offset", "slope"), [(0, 3), (-2, 2), (1, 0), (3, 4)])
def test_the_interval_holds_under_uneven_sampling(offset, slope):
    """Rows with a small margin are drawn four times as often, also where it tells nothing."""
    random = np.random.default_rng(0)
    margins = random.random(1000)
    right = random.random(1000) < expit(offset + slope * margins)
    chances = np.where(margins < 0.3, 4.0, 1.0)
    draws = (random.choice(1000, 20, p=chances / chances.sum()) for _ in range(60))
    even = np.ones(len(margins))
    found = [estimated(right[own], 1 / chances[own], margins[own], margins, even) for own in draws]
    assert np.mean([own.low <= right.mean() <= own.high for own in found]) >= 0.8
    assert np.mean([own.high - own.low for own in found]) < 0.4


def test_many_labels_give_the_weighted_share_whatever_the_margins_say():
    right, weights = np.arange(3000) % 2 == 0, np.where(np.arange(3000) % 2, 3.0, 1.0)
    found = estimated(right, weights, np.ones(3000), np.ones(9), np.ones(9))
    assert found.low < 0.25 < found.high < found.low + 0.05


def test_likeness_is_the_stated_kernel():
    rows = np.random.default_rng(0).normal(size=(60, 40)).astype("f")
    unit = (rows - rows.mean(axis=0)) / np.sqrt(rows.var(axis=0).sum())
    unit /= np.sqrt(np.square(unit).sum(axis=1, keepdims=True) + 32 / 40)
    links = kneighbors_graph(unit, 7).toarray()
    links += links.T
    step = links / np.sqrt(np.outer(links.sum(axis=1), links.sum(axis=1)))
    kernel = np.linalg.matrix_power(np.eye(60) - 0.93 * step, -2)
    kernel /= np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal()))
    places = np.array([3, 50])
    np.testing.assert_allclose(Graph(rows, 2).likeness(places), kernel[:, places], atol=1e-4)


@pytest.mark.parametrize("width", [4, 90])
def test_distilling_is_a_ridge_regression_in_which_blocks_count_alike(width):
    random = np.random.default_rng(0)
    blocks = [random.normal(5, scale, (30, width)).astype("f") for scale in (0.1, 100)]
    values, refiner = random.random((30, 3)), Refiner(np.ones((1, 30, 2)), np.ones(1, bool), blocks)
    scaled = np.hstack([own / np.sqrt(own.var(axis=0).sum()) for own in blocks]).astype(float)
    maps, offsets = refiner._distilled(values)
    expected = Ridge(0.2).fit(scaled, values).predict(scaled)
    np.testing.assert_allclose(np.hstack(blocks) @ maps + offsets, expected, atol=1e-3)
