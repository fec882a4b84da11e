import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxts
from tests.api.test_own_method import Gap
from tests.samples import SPACE, TINY, TINY_TABLE, blobs, shifted_bars

(X, Y), (TARGET, TRUTH) = blobs(120, 0), blobs(90, 1, 50)
BOTH, DOMAINS = np.concatenate([X, TARGET]), np.repeat([1, -2], [120, 90])


def classifier(method="rca", **others):
    return jaxts.Classifier(method, settings=TINY_TABLE, **others)


@pytest.fixture(scope="module")
def fitted():
    return classifier().fit(X, Y, target=TARGET)


def test_it_is_the_model_that_fit_trains(fitted, table_run):
    expected = table_run.model.predict(TARGET)
    np.testing.assert_array_equal(fitted.predict(TARGET), expected.labels)
    np.testing.assert_allclose(fitted.predict_proba(TARGET).max(1), expected.confidence, atol=1e-5)
    assert fitted.score(TARGET, TRUTH) == table_run.oracle_accuracy > 0.9
    assert fitted.classes_.tolist() == [-1, 1, 10]
    linear = fitted.model_.variables.params["class_head"]["linear"]
    logits = fitted.transform(TARGET) @ linear["kernel"] + linear["bias"]
    np.testing.assert_allclose(logits, expected.logits, atol=1e-4)


def test_labels_that_a_file_would_merge_or_miss_stay_apart():
    labels = np.array(["7", "7.0", "nan"], object)[np.arange(120) % 3]
    assert classifier(domain="source").fit(X, labels, TARGET).score(X, labels) > 0.9


def test_it_clones_and_pickles(fitted):
    for copy in (pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X, Y, TARGET)):
        np.testing.assert_array_equal(copy.predict_proba(TARGET), fitted.predict_proba(TARGET))


def test_it_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAXTS_CACHE", "cache")
    monkeypatch.setattr("jaxts.runner.keeping.BYTES_IN_MEMORY", 0)
    (images, labels), (target, truth) = shifted_bars()
    target = target.repeat(2, axis=1)
    assert jaxts.Classifier(settings=TINY).fit(images, labels, target).score(target, truth) > 0.9
    assert list(tmp_path.iterdir()) == []


def test_a_data_frames_columns_are_all_features_and_must_match(fitted):
    columns = ["id", "label", "index", "d", "e", "f"]
    source, target = (pd.DataFrame(rows, columns=columns) for rows in (X, TARGET))
    named = classifier().fit(source, pd.Series(Y).astype(str), target=target)
    np.testing.assert_allclose(named.predict_proba(target), fitted.predict_proba(TARGET))
    assert named.set_output(transform="pandas").transform(target).shape == (90, 256)
    with pytest.raises(ValueError, match="feature names should match"):
        classifier().fit(source, Y, target=target[columns[::-1]])


@pytest.mark.parametrize("blanks_in_source", [0, 0.2])
def test_blanks_in_a_data_frame_are_filled_as_fit_fills_them(tmp_path, blanks_in_source):
    random = np.random.default_rng(0)
    source, target = (
        pd.DataFrame(rows, columns=[*"abcdef"]).mask(random.random(rows.shape) < share)
        for rows, share in ((X, blanks_in_source), (TARGET, 0.1))
    )
    run = jaxts.fit((source, Y), target, out=tmp_path, progress=False, **TINY_TABLE)
    found = classifier().fit(source, Y, target=target)
    for rows in (target, target.astype("Float64")):
        np.testing.assert_allclose(
            found.predict_proba(rows), run.model.predict(target).probabilities, atol=1e-3
        )


@pytest.mark.parametrize("masked", [np.full(90, -1), TRUTH, np.full(90, np.nan)])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_sample_domain_marks_the_target_whose_labels_are_never_read(fitted, masked, form):
    marked = classifier().fit(form(BOTH), np.concatenate([Y, masked]), sample_domain=DOMAINS)
    np.testing.assert_allclose(
        marked.predict_proba(TARGET), fitted.predict_proba(TARGET), atol=1e-3
    )
    order = np.random.default_rng(0).permutation(210)
    truth = np.concatenate([Y, TRUTH])[order]
    assert marked.score(form(BOTH[order]), truth, sample_domain=DOMAINS[order]) > 0.9
    as_source = marked.transform(X, sample_domain=np.zeros(120))
    assert np.abs(marked.transform(X) - as_source).max() > 0.1
    np.testing.assert_array_equal(marked.set_params(domain="source").transform(X), as_source)


def test_without_a_target_it_is_source_only_at_its_last_step(tmp_path):
    alone = classifier(entropy=0.5).fit(X, Y)
    run = jaxts.fit(
        (X, Y), X, method="source-only", out=tmp_path, **TINY_TABLE | {"eval_every": 60}
    )
    assert (alone.model_.method, alone.model_.step) == ("source-only", 60)
    np.testing.assert_array_equal(alone.transform(TARGET), run.model.features(TARGET))


def test_labels_that_look_masked_get_a_warning():
    with pytest.warns(UserWarning, match="give sample_domain"):
        classifier().fit(X, np.arange(120) % 3 - 1)


def test_auto_is_the_search(finished_search):
    searched = classifier("auto", space=SPACE).fit(X, Y, TARGET)
    assert searched.summary_["reasons"] == finished_search.reasons
    np.testing.assert_array_equal(
        searched.transform(TARGET), finished_search.model.features(TARGET)
    )


def test_it_takes_an_own_method():
    assert clone(classifier(Gap(gap=0.5))).fit(X, Y, TARGET).model_.method == "Gap"


def test_the_target_passes_through_a_pipeline_and_whole_into_each_fold(monkeypatch):
    steps = [("scale", FunctionTransformer(np.negative)), ("adapt", classifier(domain="source"))]
    seen = []
    read = jaxts.api.classifier.read_inputs
    monkeypatch.setattr(
        "jaxts.api.classifier.read_inputs", lambda s, t, **k: seen.append(t) or read(s, t, **k)
    )
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["target"])
        scores = cross_val_score(pipeline, X, Y, cv=2, params={"target": TARGET})
    assert min(scores) > 0.9
    np.testing.assert_array_equal(seen, [-TARGET] * 2)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"target": TARGET[:, 1:]}, "target: it has 5 features, but Classifier is expecting 6"),
        ({}, {"target": TARGET, "sample_domain": -(np.arange(120) % 2)}, "not both"),
        ({}, {"sample_domain": np.full(120, -1)}, "marks no row as the source"),
        ({}, {"sample_domain": [1, -1]}, "inconsistent numbers of samples"),
        ({"method": "dan", "entropy": 1}, {}, "dan has no setting 'entropy'"),
        ({}, {"sample_weight": np.ones(120)}, "takes no sample_weight, .* repeat the rows"),
        ({"steps": 5}, {}, "steps is given both"),
        ({"trials": 3}, {}, "are for method='auto'"),
        ({"domain": "both"}, {}, "domain must be 'source' or 'target'"),
    ],
)
def test_bad_input_is_explained(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        classifier(**parameters).fit(X, Y, **arguments)


@pytest.mark.extended
@parametrize_with_checks([jaxts.Classifier(steps=100, batch_size=16)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
