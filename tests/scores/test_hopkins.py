import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import jaxts
from jaxts.scores import neighbors as searches
from jaxts.scores.hopkins import draw_probes
from tests import oracles

pytestmark = pytest.mark.parametrize("neighbors", ["faiss", "xla"])


def blobs(rows, width, spread, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(2, width))
    return (centres[np.arange(rows) % 2] + spread * rng.normal(size=(rows, width))).astype("f")


@given(
    seed=st.integers(0, 2**31 - 1),
    shape=st.sampled_from([(2, 1), (19, 3), (700, 32)]),
    spread=st.sampled_from([0.05, 1.0]),
    exponent=st.integers(-20, 20),
)
def test_matches_the_oracle_at_any_scale(neighbors, seed, shape, spread, exponent):
    features, key = blobs(*shape, spread, seed) * 10.0**exponent, jax.random.key(seed)
    points, drawn = draw_probes(jnp.asarray(features), key, min(len(features), 512))
    assert len(set(drawn.tolist())) == len(drawn)
    assert jaxts.hopkins(features, key=key, neighbors=neighbors) == pytest.approx(
        oracles.hopkins(features, points, drawn), abs=2e-5
    )


def test_two_tight_blobs_give_nearly_one(neighbors):
    assert 0.98 < jaxts.hopkins(blobs(700, 32, 1e-3), neighbors=neighbors) <= 1


def test_uniform_noise_in_any_box_gives_a_half(neighbors):
    noise = np.random.default_rng(0).uniform(size=(700, 32)) * np.arange(1, 33) - 50
    assert jaxts.hopkins(noise, neighbors=neighbors) == pytest.approx(0.5, abs=0.01)


def test_other_powers(neighbors):
    features, key = blobs(19, 3, 1.0), jax.random.key(1)
    expected = oracles.hopkins(features, *draw_probes(jnp.asarray(features), key, 19), power=3)
    assert jaxts.hopkins(features, key=key, power=3, neighbors=neighbors) == pytest.approx(
        expected, abs=1e-5
    )
    assert 0.5 < jaxts.hopkins(blobs(40, 2048, 1.0), power=2048, neighbors=neighbors) <= 1


@pytest.mark.parametrize("probes", [5, 1024])
def test_an_offset_changes_nothing(neighbors, probes):
    features = blobs(1500, 16, 1.0)
    plain, moved = (
        jaxts.hopkins(x, probes=probes, neighbors=neighbors) for x in (features, features + 10_000)
    )
    assert moved == pytest.approx(float(plain), abs=1e-4)


def test_documented_values_of_degenerate_features(neighbors):
    twice = np.tile(blobs(350, 32, 1.0), (2, 1))
    assert jaxts.hopkins(twice, neighbors=neighbors) == 1
    assert jaxts.hopkins(np.full((19, 3), 7.0), neighbors=neighbors) == 0.5
    with pytest.raises(ValueError, match=r"features .* N of at least 2"):
        jaxts.hopkins(np.ones((1, 3)), neighbors=neighbors)


def test_the_distance_from_the_origin_to_three_four_is_five(neighbors):
    rows = jnp.array([[0.0, 0.0], [3.0, 4.0]])
    distances = searches.nearest_distances(rows, rows, jnp.arange(2), neighbors)
    np.testing.assert_allclose(distances, [5, 5], rtol=1e-6)


@pytest.mark.parametrize("extra", [1, 300])
def test_the_search_crosses_chunks(neighbors, extra):
    rows = blobs(3 * searches._CHUNK_ROWS + extra, 8, 1.0)
    excluded = np.linspace(0, len(rows) - 1, 50).astype(np.int32)
    queries = np.concatenate([rows[excluded], rows[excluded] + 0.01])
    expected = cdist(queries, rows)
    expected[np.arange(50), excluded] = np.inf
    distances = jax.jit(searches.nearest_distances, static_argnums=3)(
        queries, rows, np.concatenate([excluded, np.full(50, -1)]), neighbors
    )
    np.testing.assert_allclose(distances, expected.min(axis=1), rtol=1e-4)
