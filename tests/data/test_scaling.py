import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from jaxts.data.transforms.scaling import Scaling
from tests.samples import from_arrays

RNG = np.random.default_rng(0)
ROWS = np.column_stack([RNG.normal(size=101), RNG.poisson(0.2, 101), RNG.lognormal(0, 3, 101)])


def test_it_follows_the_formula():
    centred = ROWS - np.median(ROWS, axis=0)
    spreads = [scipy.stats.gmean(np.abs(column[column != 0])) for column in centred.T]
    expected = np.arcsinh(centred / spreads)
    expected /= np.linalg.norm(expected - expected.mean(axis=0)) / np.sqrt(101)
    expected /= np.sqrt((np.linalg.norm(expected, axis=1, keepdims=True) ** 2 * 3 + 32) / 35)
    np.testing.assert_allclose(Scaling.of(ROWS).apply(ROWS), expected, atol=1e-6)


@given(st.lists(st.floats(1e-6, 1e6), min_size=3, max_size=3), st.floats(-1e3, 1e3))
def test_the_units_of_a_column_do_not_matter(units, offset):
    stored = (ROWS + offset) * units
    np.testing.assert_allclose(
        Scaling.of(stored).apply(stored), Scaling.of(ROWS).apply(ROWS), atol=1e-4
    )


def test_one_outlier_does_not_flatten_its_column():
    spoilt = ROWS.copy()
    spoilt[0, 0] = 1e12
    clean, scaled = (Scaling.of(rows).apply(rows)[1:, 0].std() for rows in (ROWS, spoilt))
    assert scaled > clean / 3


def test_a_column_that_the_source_never_varies_is_left_out_of_both():
    source = np.column_stack([ROWS[:, 0], np.full(101, 7)])
    of_source = Scaling.of(source)
    for scaling in (of_source, Scaling.of(ROWS[:, :2], of_source)):
        scaled = scaling.apply(ROWS[:, :2])
        assert scaled[:, 0].any()
        assert not scaled[:, 1].any()


@pytest.mark.parametrize(
    "values", [(0.3, 0.30000004), (0.3, 0.1 + 0.2), (-1234.5678, -1234.5677), (0, 0.1 + 0.2 - 0.3)]
)
def test_a_column_that_varies_only_by_rounding_is_constant(values):
    jittery, constant = (np.c_[ROWS, np.resize(own, 101)] for own in (values, values[:1]))
    new = np.c_[ROWS, np.arange(101)]
    np.testing.assert_array_equal(Scaling.of(jittery).apply(new), Scaling.of(constant).apply(new))


@pytest.mark.parametrize("column", [1.7e9 + np.arange(101) % 2, 1e-19 * ROWS[:, 0]])
def test_small_steps_of_whole_numbers_and_tiny_units_are_no_rounding(column):
    assert Scaling.of(np.c_[ROWS, column]).gain[-1] > 0


def test_rounding_does_not_set_the_spread_of_a_column_that_also_varies():
    assert Scaling.of(np.resize([0.3, 0.30000004, 0.3, 2.3], (100, 1))).spread == pytest.approx(2)


def test_a_rare_word_outside_the_sample_is_kept():
    counts = scipy.sparse.eye_array(300, 2**16, format="csr")
    assert np.count_nonzero(Scaling.of(from_arrays("x", counts).x).gain) == 300


def test_a_column_that_only_the_target_never_varies_still_counts_in_new_rows():
    scaling = Scaling.of(ROWS * [1, 1, 0], Scaling.of(ROWS))
    assert (scaling.apply(ROWS)[:, 2] > 0).all()


def test_another_balance_is_not_far_but_an_offset_is():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    source, one_class = (9 * np.eye(5)[k] + rng.normal(size=(90, 5)) for k in (labels, 0 * labels))
    scaling = Scaling.of(source)
    assert not scaling.is_far(source, labels, one_class)
    assert scaling.is_far(source, labels, source + 9)
