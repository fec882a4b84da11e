import json
import pickle
import shutil

import jax
import numpy as np
import pytest
from scipy.special import softmax

import jaxts
from tests.samples import saved_weights, shifted_bars

SOURCE, TARGET = shifted_bars()


@pytest.fixture(scope="module")
def predictor(finished_run):
    return jaxts.load(finished_run.folder)


@pytest.mark.parametrize("head", ["class", "joint"])
@pytest.mark.parametrize(("domain", "data"), [("source", SOURCE), ("target", TARGET)])
def test_a_constant_shift_is_classified_well_in_both_domains(predictor, head, domain, data):
    assert np.mean(predictor.predict(data[0], domain=domain, head=head).labels == data[1]) > 0.9


def test_predictions_give_the_recorded_accuracy_and_score(finished_run, predictor):
    predictions = predictor.predict(TARGET[0])
    assert np.mean(predictions.labels == TARGET[1]) == finished_run.oracle_accuracy
    expected = softmax(predictions.logits, axis=1).max(axis=1)
    np.testing.assert_allclose(predictions.confidence, expected, rtol=1e-5)

    state = saved_weights(finished_run.folder, finished_run.selected_step)
    images = ((TARGET[0] - 90) / np.ptp(TARGET[0])).astype("f2").astype("f")[..., None]
    features, logits = jax.jit(predictor.network.infer)(state.params, state.statistics, images)
    score = jaxts.score(features, logits, state.params["class_head"]["linear"]["kernel"])
    assert score.value == pytest.approx(finished_run.transfer_score, abs=1e-4)
    np.testing.assert_allclose(predictor.features(TARGET[0]), features, atol=0.01)


def test_the_model_that_training_returns_is_the_folders_and_pickles(finished_run, predictor):
    for model in (finished_run.model, pickle.loads(pickle.dumps(finished_run.model))):
        assert (model.step, model.classes) == (predictor.step, predictor.classes)
        np.testing.assert_array_equal(*(m.predict(TARGET[0]).logits for m in (model, predictor)))


def test_a_prediction_depends_on_neither_other_rows_nor_colour_layout(predictor):
    whole = predictor.predict(TARGET[0]).logits
    np.testing.assert_allclose(predictor.predict(TARGET[0][5:6]).logits, whole[5:6], atol=1e-4)
    many = predictor.predict(np.tile(TARGET[0], (7, 1, 1))[:-1]).logits
    np.testing.assert_allclose(many, np.tile(whole, (7, 1))[:-1], atol=1e-4)
    coloured = np.stack([TARGET[0]] * 3, axis=1)
    np.testing.assert_allclose(predictor.predict(coloured).logits, whole, atol=0.02)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", json.dumps({"format_version": 99}), "format version is 99.*upgrade"),
        ("config.json", "{}", "no entry 'format_version'"),
        ("config.json", "[", r"config\.json: cannot be read"),
        ("metrics.jsonl", "", "no line for step 60"),
    ],
)
def test_a_damaged_or_newer_folder_is_explained(finished_run, tmp_path, name, content, message):
    copy = shutil.copytree(finished_run.folder, tmp_path / "copy")
    (copy / "summary.json").unlink()
    (copy / name).write_text(content)
    with pytest.raises(jaxts.InputError, match=message):
        jaxts.load(copy)
