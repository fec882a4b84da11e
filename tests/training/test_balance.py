import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxts.training.balance import Strata

draw = jax.jit(Strata.draw, static_argnums=2)


@given(st.integers(0, 10**6))
def test_each_class_gets_its_share_to_within_a_row_and_an_empty_one_none(seed):
    rng = np.random.default_rng(seed)
    labels, shares = rng.choice([0, 2, 3], 50), rng.dirichlet(np.ones(5))
    present = shares * np.isin(np.arange(5), labels)
    rows = draw(Strata.of(labels, shares), jax.random.key(seed), 64)
    assert np.abs(np.bincount(labels[rows], minlength=5) - 64 * present / present.sum()).max() < 1


def test_rows_of_a_class_are_drawn_evenly():
    labels = np.arange(40) % 4 // 3
    rows = draw(Strata.of(labels, np.array([0.5, 0.5])), jax.random.key(0), 6_000)
    assert stats.chisquare(np.bincount(rows), np.where(labels, 300, 100)).pvalue > 1e-3
