import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import accuracy_score, adjusted_mutual_info_score

import jaxts
from jaxts import validators
from jaxts.scores import clustering
from jaxts.scores.clustering import adjusted_mutual_information
from jaxts.scores.discrepancy import draw_folds
from jaxts.validators import VALIDATORS, Candidate, validate
from tests.scores import validator_oracles as oracles
from tests.test_docs import run_example

FLOATS = ["features", "logits", "weights", "source_features", "source_logits"]


def candidate(seed=0, spread=0.5, shift=0.0, rows=300, source_rows=200, classes=5):
    """Most tests keep these shapes, and so share one compilation."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(16, classes))
    labels, source_labels = np.arange(rows) % classes, np.arange(source_rows) % classes
    target = weights.T[labels] + spread * rng.normal(size=(rows, 16)) + shift
    source = weights.T[source_labels] + spread * rng.normal(size=(source_rows, 16))
    # On a grid, so that adding 10,000 in float32 loses nothing.
    target, source = np.round(256 * target) / 256, np.round(256 * source) / 256
    weights /= 3
    arrays = [a.astype("f") for a in (target, target @ weights, weights, source, source @ weights)]
    return Candidate(*arrays, source_labels, np.eye(classes, dtype="f")[labels])


def floats(values):
    return {name: float(value) for name, value in values.items()}


@given(st.integers(0, 999), st.floats(0.2, 3), st.floats(0, 1))
def test_matches_the_oracles(seed, spread, shift):
    c, key = candidate(seed, spread, shift), jax.random.key(seed)
    values = floats(validate(c, key))
    expected = {
        "transfer_score": float(jaxts.score(*c[:3], key=key).value),
        "mmd": oracles.mmd(c.features, c.source_features),
        "entropy": oracles.entropy(c.logits),
        "bnm": oracles.bnm(c.logits),
        "snd": oracles.snd(c.logits),
        "ensv": accuracy_score(c.pool_probabilities.argmax(1), c.logits.argmax(1)),
        "source_accuracy": accuracy_score(c.source_labels, c.source_logits.argmax(1)),
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=2e-5)
    distance = oracles.proxy_a_distance(draw_folds(c.features, c.source_features, key))
    assert values["proxy_a_distance"] == pytest.approx(max(distance, 0), abs=0.011)  # one row


def test_the_folds_are_balanced_and_share_no_row():
    target, source = np.arange(1.0, 301)[:, None], -np.arange(1.0, 201)[:, None]
    folds = np.asarray(draw_folds(target, source, jax.random.key(0)))
    assert len(np.unique(folds)) == folds.size == 400
    assert folds[:, :100].min() > 0 > folds[:, 100:].max()


@pytest.mark.parametrize(("rows", "classes"), [(12, 30), (4_096, 2), (4_096, 345)])
def test_ami_matches_scikit_learn(rows, classes):
    rng = np.random.default_rng(0)
    ami = jax.jit(adjusted_mutual_information, static_argnums=2)
    for balance, agreement in [(10, 0.8), (1, 0.4), (10, 0)]:
        a, other = rng.choice(classes, (2, rows), p=rng.dirichlet(np.full(classes, balance)))
        b = np.where(rng.random(rows) < agreement, a, other)
        assert ami(a, b, classes) == pytest.approx(adjusted_mutual_info_score(a, b), abs=1e-4)


def test_ami_allows_for_as_many_sizes_of_class_as_the_rows_can_make():
    a = np.repeat(np.arange(1, 21), np.arange(1, 21))  # each size from 0 to 20, in 210 rows
    b = np.roll(a, 3)
    found = adjusted_mutual_information(a, b, 300)
    assert found == pytest.approx(adjusted_mutual_info_score(a, b), abs=1e-4)


def test_the_chance_term_of_ami_costs_no_more_for_more_classes(monkeypatch):
    pairs, expected_information = [], clustering._expected_information

    def counted(a, b, total):
        jax.debug.callback(lambda *_: pairs.append(1), a, b)
        return expected_information(a, b, total)

    monkeypatch.setattr(clustering, "_expected_information", counted)
    labels = np.arange(50)
    jax.block_until_ready(adjusted_mutual_information(labels, labels, 60))
    jax.effects_barrier()
    assert 0 < len(pairs) <= 3 * len(labels)  # and not 60 × 60


def test_class_ami_finds_the_clusters_of_scikit_learn_from_the_class_means():
    c = candidate(spread=0.6, rows=1_000, classes=20)
    predicted = c.logits.argmax(1)
    means = np.array([c.features[predicted == label].mean(axis=0) for label in range(20)])
    clusters = KMeans(20, init=means, max_iter=15, tol=0).fit_predict(c.features)
    expected = adjusted_mutual_info_score(predicted, clusters)
    assert validators.class_ami(*c[:2]) == pytest.approx(expected, abs=0.002)


def test_class_ami_prefers_uneven_classes_that_are_right_to_even_ones_that_are_not():
    truth = np.repeat([0, 1, 2], [600, 200, 200])  # and a fourth class is absent
    features = 8 * np.eye(4)[truth] + np.random.default_rng(0).normal(size=(1_000, 4))
    evened = np.where((truth == 0) & (np.arange(1_000) % 2 == 0), 3, truth)
    assert validators.class_ami(features, np.eye(4)[truth]) == pytest.approx(1, abs=1e-3)
    assert validators.class_ami(features, np.eye(4)[evened]) < 0.8


def test_rows_are_drawn_from_the_whole_set_and_all_are_checked():
    c = candidate(rows=5_000, shift=0.5)
    order = np.argsort(c.logits.argmax(1))
    features, logits = c.features[order], c.logits[order]

    def drawn(features, logits):
        return [
            validators.mmd(features, c.source_features),
            validators.snd(logits),
            validators.class_ami(features, logits),
        ]

    expected = [oracles.mmd(c.features[:1_024], c.source_features), oracles.snd(c.logits[:2_048])]
    ami = adjusted_mutual_info_score(c.logits.argmax(1), np.arange(5_000) % 5)
    np.testing.assert_allclose(drawn(features, logits), [*expected, ami], atol=0.015)
    for row in range(20):
        x, z = features.copy(), logits.copy()
        x[row, 0] = z[row, 0] = np.nan
        assert np.isnan(drawn(x, z)).all()


def test_good_beats_uniform_in_the_documented_direction():
    good = candidate()
    rng = np.random.default_rng(0)
    noise = {name: rng.uniform(size=getattr(good, name).shape).astype("f") for name in FLOATS}
    uniform = good._replace(**noise | {"source_features": good.source_features})
    better, worse = validate(good), validate(uniform)
    assert list(better) == list(VALIDATORS)
    for name, validator in VALIDATORS.items():
        if name != "snd":
            assert (better[name] - worse[name]) * (1 if validator.higher_is_better else -1) > 0.1
    # SND rewards dense neighbourhoods, and uniform predictions are all in one.
    scattered = validate(good._replace(logits=10 * noise["logits"]))
    assert VALIDATORS["snd"].higher_is_better
    assert worse["snd"] > better["snd"] > scattered["snd"]


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("field", FLOATS)
def test_one_bad_number_gives_nan_from_every_validator(field, poison):
    c = candidate()
    getattr(c, field)[7, 2] = poison
    assert np.isnan(list(validate(c).values())).all()
    for name, validator in VALIDATORS.items():
        if field in validator.reads:
            assert np.isnan(getattr(validators, name)(*(getattr(c, f) for f in validator.reads)))


@pytest.mark.parametrize("label", [-1, 5])
def test_a_bad_reference_spoils_only_its_own_validator(label):
    c = candidate()
    c.pool_probabilities[3, 1], c.source_labels[3] = np.nan, label
    assert {name for name, x in validate(c).items() if np.isnan(x)} == {"ensv", "source_accuracy"}


def test_minus_infinity_masks_a_class():
    masked, low = candidate(), candidate()
    masked.logits[:, 0], low.logits[:, 0] = -np.inf, -1e4
    assert floats(validate(masked)) == pytest.approx(floats(validate(low)))
    masked.logits[0] = -np.inf
    assert np.isnan(list(validate(masked).values())).all()


@pytest.mark.parametrize(("scale", "offset"), [(1, 10_000), (2.0**-70, 0), (2.0**70, 0)])
def test_moving_or_scaling_the_features_changes_nothing(scale, offset):
    c = candidate(spread=1.5, shift=0.3)
    moved = c._replace(
        features=c.features * scale + offset, source_features=c.source_features * scale + offset
    )
    assert floats(validate(moved)) == pytest.approx(floats(validate(c)), abs=1e-4)


def test_a_collapsed_model_gets_the_documented_values():
    c = candidate()
    values = floats(validate(c._replace(**{f: 0 * getattr(c, f) + 0.1 for f in FLOATS})))
    expected = {"mmd": 0, "proxy_a_distance": 0, "class_ami": 0, "bnm": 0.2, "snd": np.log(299)}
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert validate(c._replace(features=0 * c.features))["class_ami"] == 0


@pytest.mark.extended
def test_two_rows_and_more_classes_are_finite():
    values = floats(validate(candidate(rows=2, source_rows=2)))
    assert np.isfinite(list(values.values())).all()
    assert values["class_ami"] == 0


@pytest.mark.extended
def test_vmap_gives_the_eager_results():
    candidates = [candidate(seed, shift=0.3) for seed in range(2)]
    batched = jax.jit(jax.vmap(validate))(jax.tree.map(lambda *x: np.stack(x), *candidates))
    for index, c in enumerate(candidates):
        eager = floats(validate(c))
        assert {name: float(x[index]) for name, x in batched.items()} == pytest.approx(eager, 1e-4)


@pytest.mark.extended
def test_memory_is_bounded_at_100_000_rows():
    n, d, k = 100_000, 256, 345
    shapes = [(n, d), (n, k), (d, k), (n, d), (n, k), (n,), (n, k)]
    large = Candidate(*(jax.ShapeDtypeStruct(s, "i" if len(s) == 1 else "f") for s in shapes))
    program = jax.jit(lambda c: (validate(c), validators.sampling_error(*c[:2])))
    memory = program.lower(large).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 1.5 * memory.argument_size_in_bytes


@pytest.mark.parametrize(("name", "validator"), VALIDATORS.items())
def test_needs_lists_what_a_validator_cannot_do_without(name, validator):
    full = candidate()
    least = Candidate(*full[:3], **{field: getattr(full, field) for field in validator.needs})
    assert name in jax.eval_shape(validate, least)
    for field in validator.needs:
        with pytest.raises(jaxts.InputError, match=f"needs a candidate with {field}$"):
            validator(least._replace(**{field: None}))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("source_features", np.ones((9, 3)), "source_features has 3 columns, but features has 16"),
        ("source_features", np.ones((1, 16)), "source_features .* at least 2"),
        ("source_logits", np.ones((200, 4)), "source_logits has 4 columns, but logits has 5"),
        ("source_labels", np.ones(9, int), "source_labels has 9 rows, but source_logits has 200"),
        ("source_labels", np.ones(200), "source_labels must be integer"),
        ("pool_probabilities", np.ones((9, 5)), "pool_probabilities has 9 rows"),
    ],
)
def test_wrong_arrays_are_named(field, value, message):
    with pytest.raises(jaxts.InputError, match=message):
        validate(candidate()._replace(**{field: value}))


def test_the_example_in_the_manual():
    names = run_example("docs/validators.md")
    assert names["one"] == pytest.approx(1, abs=1e-4) == names["values"]["class_ami"]
