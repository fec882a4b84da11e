"""Each cheap candidate against scikit-learn, SciPy or a plain second implementation."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier

from jaxts.candidates import neighbours, teacher
from jaxts.candidates.linear import Sample
from jaxts.candidates.mixture import mixture
from jaxts.candidates.smoothing import nearest, smoothed
from tests.oracles import logistic_regression

fit_source = jax.jit(teacher.source_model, static_argnums=0)


def whole(rows, labels=None):
    return Sample(rows, np.ones(len(rows), bool), labels)


def source_model(classes, rows, labels, learnt, strength):
    return fit_source(classes, whole(rows, labels), learnt, strength)


def clusters(seed, counts, width=8, spread=1.0, offset=0.0):
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), width))
    return np.float32((3 * np.eye(width)[labels] + spread * noise + offset) / 4), labels


@given(st.integers(0, 1000), st.sampled_from([(150, 50), (120, 70, 8, 2)]))
def test_the_source_model_is_scikit_learns(seed, counts):
    rows, labels = clusters(seed, counts)
    ours = source_model(len(counts), rows, labels, np.ones(200, bool), 3.0).logits(rows)
    theirs = logistic_regression(3, tol=1e-8).fit(rows, labels)
    np.testing.assert_allclose(softmax(ours, axis=1), theirs.predict_proba(rows), atol=0.02)


def test_rows_that_tell_nothing_give_even_probabilities():
    linear = source_model(2, np.ones((200, 8), "f"), np.arange(200) % 2, np.ones(200, bool), 3.0)
    np.testing.assert_allclose(jax.nn.softmax(linear.logits(np.eye(8))), 0.5, atol=1e-4)


@pytest.mark.parametrize(("width", "metric"), [(2_000, "cosine"), (1, "euclidean")])
def test_neighbours_go_by_cosine_when_wide_and_by_distance_when_narrow(width, metric):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, min(width, 5))) @ rng.normal(size=(min(width, 5), width))
    distances = cdist(*[rows - rows.mean(axis=0)] * 2, metric) + np.diag([np.inf] * 60)
    assert np.mean(nearest(whole(rows), 1)[:, 0] == distances.argmin(axis=1)) > 0.9


def test_smoothing_comes_close_to_its_fixed_point():
    rng = np.random.default_rng(0)
    linked, start = rng.integers(0, 30, (30, 3)), rng.dirichlet(np.ones(4), 30)
    graph = np.zeros((30, 30))
    np.add.at(graph, (np.arange(30)[:, None], linked), 1)
    graph = (graph + graph.T) / np.sqrt((graph + graph.T).sum(axis=1))
    walk = graph / graph.sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(30) - 0.8 * walk, 0.2 * start)
    np.testing.assert_allclose(smoothed(start, linked), expected, atol=2e-3)


@pytest.mark.parametrize("width", [8, 200])
def test_the_mixture_finds_moved_clusters_and_leaves_an_absent_class_empty(width):
    source, labels = clusters(0, (60, 60, 60), width, 0.3)
    target, truth = clusters(1, (150, 30, 0), width, 0.3, offset=1.5 * np.eye(width)[2])
    means = np.stack([source[labels == label].mean(axis=0) for label in range(3)])
    start = softmax(2 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(180, 3)), axis=1)
    assert np.mean(start.argmax(axis=1) == truth) < 0.9
    found = jax.jit(mixture)(whole(source, labels), means, whole(target), start)
    assert (found.argmax(axis=1) == truth).all()


@given(st.integers(0, 1000))
def test_a_blend_takes_on_known_shares(seed):
    rng = np.random.default_rng(seed)
    guesses = np.stack([softmax(3 * rng.normal(size=(1_000, 3)), axis=1)] * 5)
    shares = rng.dirichlet(np.ones(3)) * [1, 1, seed % 2]
    found = jax.jit(teacher.blended)(
        guesses, whole(guesses[0]), teacher.Blend(), shares / shares.sum()
    ).argmax(axis=1)
    np.testing.assert_allclose(
        np.bincount(found, minlength=3) / 1_000, shares / shares.sum(), atol=0.03
    )


def test_the_vote_is_scikit_learns_among_even_classes():
    (source, labels), (rows, _) = clusters(0, (80, 80)), clusters(1, (50, 50))
    ours = jax.jit(neighbours.voted, static_argnums=0)(
        2, whole(source, labels), np.ones(160, bool), rows
    )
    np.testing.assert_array_equal(ours, KNeighborsClassifier(10).fit(source, labels).predict(rows))


def test_the_vote_beats_a_linear_model_only_where_classes_are_not_linear():
    rows, learnt = np.random.default_rng(0).normal(size=(400, 2)).astype("f"), np.arange(400) < 280
    for labels, expected in ((rows.prod(axis=1) > 0, True), (rows.sum(axis=1) > 0, False)):
        labels = labels.astype(int)
        linear = source_model(2, rows, labels, learnt, 3.0)
        assert jax.jit(neighbours.beats)(linear, whole(rows, labels), learnt) == expected


def test_nothing_of_the_size_of_the_data_is_left_for_the_compiler_to_work_out():
    """XLA folds constants in an interpreter, which takes minutes for 1,000 classes."""
    arrays = whole(np.ones((500, 4), "f"), np.arange(500) % 9), np.ones(500, bool)
    program = jax.make_jaxpr(teacher.source_model, static_argnums=0)(9, *arrays, 3.0).jaxpr
    varying = set(map(id, program.invars))
    for step in program.eqns:
        if varying & set(map(id, step.invars)):
            varying |= set(map(id, step.outvars))
        else:
            assert all(v.aval.size < 500 for v in step.invars), step
