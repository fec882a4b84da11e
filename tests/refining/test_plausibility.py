import numpy as np
import pytest

from jaxts.refining.plausibility import are_like_chance, are_picked_for_doubt, are_predictions


def calibrated(rows, classes, sharpness, random):
    """Probabilities, and labels that are drawn from them."""
    odds = np.exp(sharpness * random.normal(size=(rows, classes)))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return probabilities, (probabilities.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)


@pytest.mark.parametrize("metric", ["accuracy", "balanced"])
@pytest.mark.parametrize("classes", [2, 3, 10, 100])
def test_true_labels_pass_however_unsure_the_model_and_however_few(classes, metric):
    random = np.random.default_rng(0)
    for rows in (1, 3, 20, 200):
        for sharpness in (0.1, 1, 3, 20):
            assert not are_like_chance(*calibrated(rows, classes, sharpness, random), metric)


@pytest.mark.parametrize(("right", "is_refused"), [(15, False), (10, True)])
def test_a_model_that_is_too_sure_may_be_right_on_only_half_of_three_classes(right, is_refused):
    predicted = np.arange(30) % 3
    labels = (predicted + (np.arange(30) >= right) * (1 + np.arange(30) % 2)) % 3
    assert are_like_chance(0.1 + 0.7 * np.eye(3)[predicted], labels, "accuracy") == is_refused


def test_a_model_for_balanced_accuracy_may_overrate_a_rare_class():
    random, refused = np.random.default_rng(0), {"accuracy": 0, "balanced": 0}
    for _ in range(20):
        even_prior, _ = calibrated(30, 2, 1, random)
        labels = (even_prior[:, 1] / (even_prior @ [30, 1]) > random.random(30)).astype(int)
        for metric in refused:
            refused[metric] += are_like_chance(even_prior, labels, metric)
    assert refused["balanced"] <= 1
    assert refused["accuracy"] >= 5


@pytest.mark.parametrize("metric", ["accuracy", "balanced"])
@pytest.mark.parametrize("classes", [2, 3, 10])
def test_a_sure_model_tells_other_rows_labels_from_renamed_classes(classes, metric):
    random = np.random.default_rng(0)
    draws = [calibrated(40, classes, 20, random) for _ in range(20)]
    assert sum(are_like_chance(own, np.roll(labels, 1), metric) for own, labels in draws) >= 18
    assert not any(are_like_chance(own, (labels + 1) % classes, metric) for own, labels in draws)


def test_agreeing_with_a_model_is_suspect_only_where_it_is_in_doubt():
    random = np.random.default_rng(0)
    (unsure, labels), (sure, _) = (calibrated(300, 3, own, random) for own in (1, 100))
    assert are_predictions(unsure, unsure.argmax(axis=1))
    assert not are_predictions(unsure, labels)
    assert not are_predictions(sure, sure.argmax(axis=1))


def test_rows_drawn_at_random_are_not_picked_for_doubt():
    random = np.random.default_rng(0)
    for margins in (random.random(500), np.ones(500)):
        draws = [are_picked_for_doubt(margins, random.choice(500, 20)) for _ in range(200)]
        assert np.mean(draws) < 0.03
    assert are_picked_for_doubt(np.arange(500), random.choice(200, 20))
