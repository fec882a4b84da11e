import numpy as np
import pytest

from jaxts import InputError
from jaxts.config.balance import Balance, as_setting, known_shares


def shares(balance, classes=(1, 7, "a,b=c")):
    return known_shares(as_setting(balance), classes, np.array([6, 3, 1][: len(classes)]))


def test_names_and_mappings_give_shares():
    assert shares("estimated") is None
    np.testing.assert_allclose(shares("source"), [0.6, 0.3, 0.1])
    np.testing.assert_allclose(shares("even"), 1 / 3)
    np.testing.assert_allclose(shares({"a,b=c": 0, 7.0: np.int64(3), "1": 1}), [0.25, 0.75, 0])
    np.testing.assert_allclose(shares("dog = 30%, cat=70%", ("cat", "dog")), [0.7, 0.3])


@pytest.mark.parametrize(
    ("balance", "message"),
    [
        ("uniform", "must be estimated, source, even, or shares"),
        ("cat=most,dog=1", "must be estimated"),
        ("cat=1,cow=1", "'cow' is not a class; they are 'cat', 'dog'"),
        ("cat=1", "each class once, with 0 if it is absent: see 'dog'"),
        ("cat=1,dog=1,cat=2", "see 'cat'"),
        ("cat=-1,dog=2", "shares of 0 or more"),
        ("cat=nan,dog=2", "shares of 0 or more"),
        ("cat=0,dog=0", "not all of them 0"),
        ("cat=70%,dog=0.3", "percentages and fractions"),
    ],
)
def test_a_bad_balance_is_explained(balance, message):
    with pytest.raises(InputError, match=message):
        shares(balance, ("cat", "dog"))


@pytest.mark.parametrize(
    ("counts", "passes"),
    [
        ((50, 50), False),
        ((18, 22, 20, 25, 15), True),
        ((6, 34, 20, 20, 20), False),
        ((1, *[11] * 9), False),
    ],
)
def test_only_a_slight_difference_in_many_classes_is_put_down_to_the_guesses(counts, passes):
    balance = Balance(np.full(len(counts), 1 / len(counts)), None, for_accuracy=True)
    assert balance.passes_for_the_sources(np.repeat(np.arange(len(counts)), counts)) == passes
