import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts.runs.config import Config
from jaxts.runs.selection import select


def choose(scores, **settings):
    """Evaluations are at steps 1, 2, ... of 10, and the ramps end at step 3."""
    config = Config.resolve("rca", None, {"steps": 10, "ramp": 0.3} | settings)
    lines = [
        {"step": step, "transfer_score": score, "oracle_accuracy": -score}
        for step, score in enumerate(scores, 1)
    ]
    return select(lines, config)


def test_the_best_is_the_highest_score_after_the_ramps():
    assert choose([9, 9]).best is None
    assert choose([9, 9, 3, 2]).best["step"] == 3
    assert choose([9, 9, 1, 3, 2], alignment_start=0.2).best["step"] == 5
    assert choose([9, 9, 1, 3, 3]).best["step"] == 4


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("early_stop", [False, True])
def test_a_score_that_is_not_finite_is_never_chosen(bad, early_stop):
    assert choose([0, 0, bad, 1, 2, bad], early_stop=early_stop).best["step"] == 5


@pytest.mark.parametrize(
    ("scores", "settled", "step"),
    [
        ([0, 0, 1.9, 1.5, 1.51, 1.505, 3], True, 5),
        ([1, 1, 1, 1], False, 3),
        ([0, 0, 1, 1.3, 1.1, 1.2], False, 4),
        ([0, 0, -1, -3, -2, -4], False, 3),
        ([0, 0, -1.005, -1, -1.01], True, 4),
        ([0, 0, 0, 0, 0], False, 3),
        ([0, 0, 0.988, 1, 1.012], True, 5),
        ([0, 0, 0.987, 1, 1.013], False, 5),
    ],
    ids=[
        "best of the first settled window",
        "flat during the ramps",
        "never settles",
        "negative and moving",
        "negative and settled",
        "mean of zero",
        "just under the level",
        "just over the level",
    ],
)
def test_early_stopping(scores, settled, step):
    selection = choose(scores, early_stop=True)
    assert (selection.settled, selection.best["step"]) == (settled, step)
    assert not choose(scores).settled


@given(st.lists(st.floats(1, 1.06), min_size=3, max_size=10), st.booleans())
def test_the_final_choice_is_never_discarded_on_the_way(scores, early_stop):
    final = choose(scores, early_stop=early_stop).best["step"]
    for seen in range(final, len(scores) + 1):
        assert final in choose(scores[:seen], early_stop=early_stop).contenders
