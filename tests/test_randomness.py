import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxts import randomness

SIZE = 100_000
seeds = st.integers(0, 2**31 - 2)


@given(seeds)
def test_values_follow_their_distributions(seed):
    key = jax.random.key(seed)
    uniform = np.asarray(randomness.uniform(key, (SIZE,)))
    assert 0 < uniform.min() < uniform.max() < 1
    assert stats.kstest(uniform, "uniform").pvalue > 1e-5
    assert stats.kstest(np.asarray(randomness.normal(key, (SIZE,))), "norm").pvalue > 1e-5


@given(seeds, st.sampled_from([1, 2, 64, 4096]))
def test_neighbouring_values_and_keys_are_uncorrelated(seed, lag):
    values, others = (randomness.uniform(jax.random.key(seed + n), (SIZE,)) for n in (0, 1))
    values = np.asarray(values)
    for second in (np.roll(values, lag), others):
        assert abs(np.corrcoef(values, second)[0, 1]) < 5 / SIZE**0.5


@given(seeds, st.sampled_from([2, 7, 1024]))
def test_indices_are_even_and_reach_every_row(seed, total):
    counts = np.bincount(randomness.indices(jax.random.key(seed), SIZE, total))
    assert len(counts) == total
    assert stats.chisquare(counts).pvalue > 1e-5
