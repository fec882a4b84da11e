"""Unbalanced data from end to end, on made-up clusters whose best accuracy is known."""

import json

import jax
import numpy as np
import pytest
from scipy.special import softmax

import jaxts
from jaxts.cli.main import main
from jaxts.data.formats import bundled
from jaxts.runner.inference import infer
from tests.samples import TINY_TABLE, assert_trees_equal, contents, killed_at, shifted_bars

SHARES = np.array([0.8, 0.2, 0.0])


def clusters(seed, counts, offset=0.0):
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), 6))
    return 2 * np.eye(6)[labels] + noise + offset * np.eye(6)[5], labels


SOURCE, (TARGET, TRUTH) = clusters(0, (200, 200, 200)), clusters(1, (400, 100, 0), offset=0.5)


def best_possible(shares):
    with np.errstate(divide="ignore"):
        return np.mean((2 * TARGET[:, :3] + np.log(shares)).argmax(axis=1) == TRUTH)


def fitted(method="rca", source=SOURCE, target=TARGET, **settings):
    return jaxts.Classifier(method, settings=TINY_TABLE | settings).fit(*source, target)


@pytest.mark.parametrize("method", ["teacher", "rca"])
def test_a_skewed_target_with_an_absent_class_beats_any_model_of_even_classes(method):
    accuracy = fitted(method).score(TARGET, TRUTH)
    assert accuracy > best_possible(np.ones(3)) + 0.01
    assert accuracy > fitted(method, target_balance="source").score(TARGET, TRUTH) + 0.15
    known = fitted(method, target_balance=dict(enumerate(SHARES))).score(TARGET, TRUTH)
    assert known > best_possible(SHARES) - 0.02


def test_the_balanced_metric_trades_the_large_class_for_the_small():
    source, (target, truth) = clusters(0, (300, 300)), clusters(1, (900, 100))
    recalls = [
        [np.mean(model.predict(target)[label == truth] == label) for label in (0, 1)]
        for model in (fitted("teacher", source, target, metric=m) for m in ("accuracy", "balanced"))
    ]
    assert recalls[0][0] > recalls[1][0]
    assert recalls[0][1] < recalls[1][1]


@pytest.mark.extended
def test_a_source_of_nine_to_one_does_not_collapse_on_an_even_target():
    digits = bundled.mnist_sample()
    threes, eights = (digits.x[:][digits.labels == d].reshape(500, -1) for d in (3, 8))
    source = np.concatenate([threes[:315], eights[:35]]), np.repeat([3, 8], [315, 35])
    target, truth = np.concatenate([threes[315:], eights[315:]]), np.repeat([3, 8], 185)
    rca, alone = (jaxts.Classifier(m).fit(*source, target) for m in ("rca", "source-only"))
    assert rca.score(target, truth) > max(0.85, alone.score(target, truth) - 0.03)


@pytest.mark.extended
@pytest.mark.parametrize("counts", [(1, 1), (9, 1, 2)])
def test_a_handful_of_rows_trains(counts):
    source = clusters(0, counts)
    assert np.isfinite(fitted(source=source, target=TARGET[:2]).predict_proba(TARGET)).all()


@pytest.mark.extended
def test_the_teacher_stays_out_where_classes_are_not_linear():
    rows, target = np.random.default_rng(0).normal(size=(2, 600, 2))
    for method in ("rca", "auto"):
        model = jaxts.Classifier(method).fit(rows, rows.prod(axis=1) > 0, target)
        assert model.score(target, target.prod(axis=1) > 0) > 0.85


def test_images_take_known_shares_and_refuse_the_linear_models():
    source, (target, _) = shifted_bars()
    with pytest.raises(jaxts.InputError, match="needs feature rows or a frozen backbone"):
        fitted("logistic", source, target)
    shares = {"across": 1, "down": 0, "=diagonal": 0}
    model = fitted("source-only", source, target, steps=4, image_size=8, target_balance=shares)
    assert model.model_.variables.params["class_head"]["linear"]["bias"].argmax() == 1


@pytest.mark.extended
def test_digits_with_half_their_classes_absent_beat_source_only():
    source, whole = bundled.mnist_sample(), bundled.uci_digits()
    target = whole.take(whole.labels % 2 == 0)
    rca, alone = (
        jaxts.Classifier(method, settings={"steps": 600})
        .fit(source.x[:], source.labels, target.x[:])
        .score(target.x[:], target.labels)
        for method in ("rca", "source-only")
    )
    assert rca > max(0.9, alone)


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    out = tmp_path_factory.mktemp("average") / "search"
    return jaxts.adapt(SOURCE, (TARGET, TRUTH), out=out, progress=False, **TINY_TABLE)


def test_the_default_search_delivers_the_mean_of_its_adapted_models(search):
    model = jaxts.load(search.folder)
    assert (search.rule, search.verdict) == ("average", "use the adapted model")
    assert sorted(member["trial"] for member in search.members) == [2, 3, 4, 5]
    rows = model.preprocessing.apply(model.read(TARGET), "target")
    each = [softmax(infer(*member, rows).logits, axis=1) for member in model.members]
    predictions = model.predict(TARGET)
    np.testing.assert_allclose(np.exp(predictions.logits), np.mean(each, axis=0), atol=1e-5)
    np.testing.assert_array_equal(search.model.predict(TARGET).logits, predictions.logits)
    np.testing.assert_allclose(
        model.predict(TARGET[7:8]).logits, predictions.logits[7:8], atol=1e-5
    )
    assert (
        search.oracle_accuracy == np.mean(predictions.labels == TRUTH) > best_possible(np.ones(3))
    )
    page = (search.folder / "report.html").read_text("utf-8")
    assert "the average of trials" in page
    assert f"Oracle accuracy: {search.oracle_accuracy:.1%}" in page
    assert np.mean(model.predict(TARGET, head="joint").labels == TRUTH) > 0.7


def test_the_average_exports(search, tmp_path):
    search.model.export(tmp_path)
    program = jax.export.deserialize(bytearray((tmp_path / "model.jaxexport").read_bytes()))
    expected = search.model.predict(TARGET).logits
    np.testing.assert_allclose(program.call(TARGET.astype("f")), expected, atol=1e-3)


def test_it_resumes_blind_to_the_same_models_and_selects_there_and_back(search, tmp_path, capsys):
    with killed_at(20, trial=3):
        jaxts.adapt(SOURCE, TARGET, out=tmp_path, **TINY_TABLE)
    blind = jaxts.adapt(SOURCE, TARGET, out=tmp_path)
    assert (blind.members, blind.reasons, blind.oracle_accuracy) == (
        search.members,
        search.reasons,
        None,
    )
    assert_trees_equal(
        *([*contents(f / "checkpoints").values()] for f in (tmp_path, search.folder))
    )
    assert len(jaxts.select(tmp_path, by="bnm").model.members) == 1
    assert main(["select", str(tmp_path)]) == 0
    assert "the average of trials" in capsys.readouterr().out
    assert json.loads((tmp_path / "summary.json").read_text())["members"] == search.members
