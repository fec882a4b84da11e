"""Choosing rows and fitting labels, on clusters whose models are wrong in known ways."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts.refining.refiner import Answers, Refiner
from jaxts.refining.strata import choose

CLUSTERS = np.arange(360) % 6
ROWS = (6 * np.eye(8)[CLUSTERS] + np.random.default_rng(0).normal(size=(360, 8))).astype("f")
TRUTH, NONE = CLUSTERS % 3, np.zeros(0, int)


def sure_of(predicted, confidence=0.9):
    rest = (1 - np.reshape(confidence, (-1, 1))) / 2
    return (rest + (1 - 3 * rest) * np.eye(3)[predicted]).astype("f")


def refiner_of(*models, rows=ROWS):
    return Refiner(np.stack(models), np.arange(len(models)) == 0, [rows])


def asked(refiner, count=20, seed=0, labelled=NONE):
    free = np.setdiff1d(np.arange(len(refiner.features)), labelled)
    return choose(refiner, refiner.unrefined, free, labelled, count, np.random.default_rng(seed))


def refined(refiner, truth=TRUTH, seed=0):
    places, sizes = asked(refiner, seed=seed)
    correction, estimate = refiner.fit(Answers(places, truth[places], sizes))
    right = refiner.refined(correction).argmax(axis=1) == truth
    return correction, estimate, np.delete(right, places).mean()


def test_a_cluster_in_the_wrong_class_is_mended_and_the_others_are_left():
    wrong = np.where(CLUSTERS == 4, 0, TRUTH)
    correction, estimate, accuracy = refined(refiner_of(sure_of(wrong)))
    assert accuracy > 0.98
    assert estimate.low <= accuracy <= estimate.high
    assert correction.order.tolist() == [0, 1, 2]


@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0]])
def test_swapped_classes_are_renamed(order):
    correction, _, accuracy = refined(refiner_of(sure_of(np.array(order)[TRUTH], 0.999)))
    assert (correction.order.tolist(), accuracy) == (order, 1)


@pytest.mark.parametrize("wrong", range(11, 17))
def test_the_estimate_is_of_the_delivered_model_where_a_swap_is_on_the_edge(wrong):
    noise = np.random.default_rng(1).normal(size=(360, 50)).astype("f")
    model = np.tile(np.float32([[0.99, 0.01], [0.01, 0.99]]), (180, 1))
    labels = (np.arange(20) + (np.arange(20) < wrong)) % 2
    correction, estimate = refiner_of(model, rows=noise).fit(
        Answers(np.arange(20), labels, np.ones(20))
    )
    share = wrong / 20 if correction.order[0] else 1 - wrong / 20
    assert estimate.value == pytest.approx(share, abs=0.1)


def test_labels_find_the_better_candidate_where_the_rows_say_nothing():
    noise = np.random.default_rng(1).normal(size=(360, 50)).astype("f")
    guesses = np.random.default_rng(2).integers(3, size=360)
    correction, _, accuracy = refined(refiner_of(sure_of(guesses), sure_of(TRUTH), rows=noise))
    assert correction.weights[1] > 0.8
    assert accuracy > 0.95


def test_labels_that_were_learnt_by_heart_do_not_raise_the_estimate():
    random = np.random.default_rng(0)
    truth, wide = random.integers(3, size=360), random.normal(size=(360, 400)).astype("f")
    refiner = refiner_of(sure_of(TRUTH, 0.4), rows=wide)
    places = np.arange(100)
    correction, estimate = refiner.fit(Answers(places, truth[places], np.ones(100)))
    assert (refiner.refined(correction).argmax(axis=1) == truth)[places].mean() > 0.9
    assert estimate.low < 1 / 3 < estimate.high
    assert estimate.value < 0.45


def test_doubtful_rows_are_asked_more_and_the_weights_undo_it():
    doubtful = CLUSTERS < 2
    refiner = refiner_of(sure_of(TRUTH, np.where(doubtful, 0.4, 0.99)))
    draws = [asked(refiner, 12, seed) for seed in range(15)]
    assert np.mean([doubtful[places] for places, _ in draws]) > 0.42
    weighed = [np.average(doubtful[places], weights=sizes) for places, sizes in draws]
    assert np.mean(weighed) == pytest.approx(1 / 3, abs=0.02)


def test_a_later_query_turns_to_what_has_no_label_yet():
    refiner, labelled = refiner_of(sure_of(TRUTH)), np.flatnonzero(CLUSTERS < 3)[:30]
    places = np.concatenate([asked(refiner, 18, seed, labelled)[0] for seed in range(3)])
    assert np.mean(CLUSTERS[places] >= 3) > 0.6


@given(st.integers(2, 12), st.integers(1, 12), st.integers(1, 12))
def test_tiny_targets_of_repeated_rows(total, different, count):
    rows, count = ROWS[np.arange(total) % different], min(count, total)
    refiner = refiner_of(sure_of(TRUTH[np.arange(total) % different]), rows=rows)
    places, sizes = asked(refiner, count)
    assert (len(set(places)), sizes.sum()) == (count, total)
    correction, estimate = refiner.fit(Answers(places, TRUTH[places], sizes))
    assert np.isfinite(refiner.refined(correction)).all()
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
