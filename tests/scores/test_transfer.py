import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxts
from jaxts.scores.hopkins import draw_probes
from tests import oracles
from tests.samples import assert_trees_close, assert_trees_equal


def candidate(seed=0, spread=0.4, rows=600):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(16, 5))
    features = weights.T[np.arange(rows) % 5] + spread * rng.normal(size=(rows, 16))
    return [array.astype(np.float32) for array in (features, features @ weights, weights)]


def stack(items):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *items)


@pytest.mark.parametrize("search", ["faiss", "xla"])
def test_matches_the_formula(search):
    features, logits, weights = candidate()
    key = jax.random.key(3)
    u, m = oracles.uniformity(weights), oracles.mutual_information(logits)
    h = oracles.hopkins(features, *draw_probes(jnp.asarray(features), key, 512))
    result = jaxts.score(features, logits, weights, key=key, neighbors=search)
    parts = [result.value, result.uniformity, result.hopkins, result.mutual_information]
    np.testing.assert_allclose(parts, [h + m / np.log(5) - u, u, h, m], atol=1e-5)


def test_a_key_fixes_the_result_and_matters_little():
    arrays = candidate()
    assert_trees_equal(jaxts.score(*arrays), jaxts.score(*map(jnp.asarray, arrays)))
    assert_trees_equal(*(jaxts.score(*arrays, key=jax.random.key(5)) for _ in range(2)))
    values = [jaxts.score(*arrays, key=jax.random.key(seed)).value for seed in range(20)]
    assert 0 < np.std(values) < 0.003


@pytest.mark.parametrize("search", ["faiss", "xla"])
def test_transformations_give_the_eager_result(search):
    def score(arrays):
        return jaxts.score(*arrays, neighbors=search)

    candidates = [candidate(seed) for seed in range(3)]
    eager, stacked = stack([score(arrays) for arrays in candidates]), stack(candidates)
    assert_trees_close(jax.jit(jax.vmap(score))(stacked), eager, 1e-5)

    def every_other(step, arrays):
        skipped = jaxts.TransferScore(*jnp.zeros(4))
        return step + 1, jax.lax.cond(step % 2 == 0, score, lambda _: skipped, arrays)

    _, scanned = jax.jit(lambda stacked: jax.lax.scan(every_other, 0, stacked))(stacked)
    assert_trees_close(scanned, jax.tree.map(lambda leaf: leaf * [1, 0, 1], eager), 1e-5)

    def loss(arrays):
        return jnp.square(arrays[0]).sum(), score(arrays)

    gradients, auxiliary = jax.jit(jax.grad(loss, has_aux=True))(candidates[0])
    assert_trees_close(auxiliary, score(candidates[0]), 1e-5)
    np.testing.assert_array_equal(gradients[0], 2 * candidates[0][0])


def test_the_xla_search_can_be_exported():
    arrays = candidate()
    program = jax.jit(lambda *arrays: jaxts.score(*arrays, neighbors="xla").value)
    exported = jax.export.export(program, platforms=["cpu", "cuda", "tpu"])(*arrays)
    assert exported.call(*arrays) == pytest.approx(float(jaxts.score(*arrays).value), abs=1e-5)


@pytest.mark.parametrize("search", ["faiss", "xla"])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("argument", range(3))
def test_one_bad_number_gives_nan(search, poison, argument):
    arrays = candidate()
    arrays[argument][7, 2] = poison
    assert np.isnan(jaxts.score(*arrays, neighbors=search).value)


def test_a_good_candidate_beats_a_uniform_one_on_every_part():
    features, logits, weights = candidate()
    good = jaxts.score(features, logits, weights)
    noise = np.random.default_rng(0).uniform(size=features.shape)
    flat = jaxts.score(noise, 0 * logits, np.ones_like(weights))
    assert good.value > flat.value
    assert good.hopkins > flat.hopkins
    assert good.mutual_information > flat.mutual_information
    assert good.uniformity < flat.uniformity


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float16, np.float64, np.int32])
def test_any_real_type_is_scored_in_float32(dtype):
    arrays = [array.astype(dtype) for array in candidate()]
    assert_trees_equal(jaxts.score(*arrays), jaxts.score(*(a.astype("f") for a in arrays)))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(9,), (9, 3), (4, 3)], r"features must have shape \[N, D\]"),
        ([(9, 4), (9, 3, 1), (4, 3)], r"logits must have shape \[N, K\]"),
        ([(9, 4), (9, 3), (3,)], r"weights must have shape \[D, K\]"),
        ([(9, 4), (8, 3), (4, 3)], "logits has 8 rows, but features has 9"),
        ([(9, 4), (9, 3), (3, 4)], "weights .* transpose it"),
        ([(9, 1), (9, 3), (3, 1)], "weights .* transpose it"),
        ([(9, 4), (9, 3), (5, 3)], r"weights .* not \[5, 3\](?!;)"),
        ([(9, 4), (9, 1), (4, 1)], "logits .* K of at least 2"),
        ([(1, 4), (1, 3), (4, 3)], "features .* N of at least 2"),
    ],
)
def test_wrong_shapes_fail_while_tracing(shapes, message):
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(jaxts.score, *(jax.ShapeDtypeStruct(shape, "f") for shape in shapes))


@pytest.mark.parametrize("option", [{"neighbors": "ivf"}, {"probes": 0}, {"power": 0}, {"key": 0}])
def test_wrong_options_are_named(option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} must be"):
        jaxts.score(*candidate(), **option)


def test_importing_jaxts_is_light_and_sets_no_option():
    program = """
import sys, jax
before = dict(jax.config.values)
import jaxts
assert {name: jax.config.values[name] for name in before} == before
print(*{"flax", "orbax", "tensorflow_datasets", "pandas", "matplotlib"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
