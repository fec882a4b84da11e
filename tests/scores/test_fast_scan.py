"""FAISS's route for large sets, against the XLA search and SciPy."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import jaxts
from jaxts.scores import faiss_search

COUNT = 17_000
RNG = np.random.default_rng(0)
NOISE, CLASSES = RNG.normal(size=(COUNT, 33)), np.arange(COUNT) % 12
CENTRES = RNG.normal(size=(12, 33))[CLASSES]
SETS = {
    "overlapping": CENTRES + NOISE,
    "tight, far from the origin": CENTRES + 0.1 * NOISE + 1_000,
    "collapsed": CENTRES + 0.01 * NOISE,
    "on a sheet": np.maximum(NOISE[:, :3] @ RNG.normal(size=(3, 33)), 0),
    "heavy tails": RNG.standard_t(2, size=NOISE.shape),
    "mostly zeros": NOISE * (RNG.random(NOISE.shape) < 0.1),
    "each row twice": NOISE[np.arange(COUNT) // 2],
    "constant": 0 * NOISE,
}


@pytest.fixture
def exact_queries(monkeypatch):
    """Gains how many queries each exact search has."""
    counts, exactly = [], faiss_search._exactly

    def counting(queries, *others):
        counts.append(len(queries))
        return exactly(queries, *others)

    monkeypatch.setattr(faiss_search, "_exactly", counting)
    return counts


@pytest.mark.parametrize("name", SETS)
def test_the_statistic_is_within_the_promised_distance_of_the_exact_one(name):
    exact = float(jaxts.hopkins(SETS[name], neighbors="xla"))
    assert float(jaxts.hopkins(SETS[name])) == pytest.approx(exact, abs=0.003)


def test_the_scan_finds_most_neighbours_and_never_a_query_itself():
    rows = np.float32(SETS["overlapping"])
    framed = faiss_search.Rows(rows, np.float32(0), np.float32(1))
    found = faiss_search._by_scan(rows[:200], framed, np.arange(200))
    assert np.mean(found == cdist(rows[:200], rows).argsort(axis=1)[:, 1]) > 0.9
    assert (found != np.arange(200)).all()


def test_a_good_scan_spares_the_exact_search_but_a_power_does_not(exact_queries):
    jax.block_until_ready(jaxts.hopkins(SETS["overlapping"]))
    jax.block_until_ready(jaxts.hopkins(SETS["overlapping"], power=33))
    assert exact_queries == [64, 1_024]


def test_a_bad_scan_is_noticed_and_the_search_is_repeated_exactly(exact_queries, monkeypatch):
    monkeypatch.setattr(faiss_search, "_by_scan", lambda queries, *_: np.zeros(len(queries), "i"))
    exact = float(jaxts.hopkins(SETS["overlapping"], neighbors="xla"))
    assert float(jaxts.hopkins(SETS["overlapping"])) == pytest.approx(exact, abs=1e-5)
    assert exact_queries == [64, 1_024]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_value_that_is_not_finite_gives_nan(value):
    rows = NOISE.copy()
    rows[5, 5] = value
    assert np.isnan(jaxts.hopkins(rows))


@pytest.mark.parametrize("place", [30.0, 0.3])
def test_a_small_group_that_the_codes_cannot_tell_apart_is_noticed(place):
    rows = NOISE.copy()
    rows[:700] = place + NOISE[:700] * place / 30
    rows = rows[np.arange(COUNT) // 2 * 2]  # each twice, so the exact statistic is 1
    assert min(jaxts.hopkins(rows, key=jax.random.key(seed)) for seed in range(8)) > 0.997


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_faiss_starts_no_team_of_threads():
    """A team's threads wait on for as long as the thread that started them lives."""
    code = """if True:
        import os, time
        import numpy as np
        from jaxts.scores.faiss_search import Rows, nearest
        count = lambda: len(os.listdir("/proc/self/task"))
        rows, before = np.random.default_rng(0).normal(size=(17_000, 32)).astype("f"), count()
        excluded = np.r_[:64, np.full(64, -1)]
        for exact in (True, False):
            nearest(rows[:128], Rows(rows, np.float32(0), np.float32(1)), excluded, exact=exact)
        for _ in range(100):  # the pool's own threads may still be leaving
            time.sleep(0.02 * (count() > before))
        print(count() - before)
    """
    environment = os.environ | {"OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "1"}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=environment)) == 0
