import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts.selection.records import Evaluation, Record
from jaxts.selection.selector import Selector
from tests.selection.made_up import manifest


def replay(scores, **settings):
    """The choice and the last step, with evaluations at steps 1, 2, ... and ramps until step 3."""
    run = manifest([{"method": "rca"}], **{"steps": 10, "ramp": 0.3} | settings)
    record, kept = Record(), []
    for step, score in enumerate(scores, 1):
        latest = Evaluation(0, step, {"transfer_score": score, "oracle_accuracy": -score})
        record = record._replace(evaluations=(*record.evaluations, latest))
        record = record._replace(status=Selector(run, {0: record}).status(0))
        selector = Selector(run, {0: record})
        kept = selector.worth_keeping([*kept, latest], selector.rules)
        assert kept == selector.worth_keeping(record.evaluations, selector.rules)
        assert {selector.decide().chosen.step, step} <= {evaluation.step for evaluation in kept}
        assert len(kept) <= 3
        if record.has_ended:
            break
    return selector.decide(), record


def chosen(scores, **settings):
    return replay(scores, **settings)[0].chosen.step


def test_the_best_is_the_highest_score_after_the_ramps():
    assert chosen([9, 8]) == 2
    assert "too early in training" in replay([9, 8])[0].reasons[0]
    assert chosen([9, 9, 3, 2]) == 3
    assert chosen([9, 9, 1, 3, 2], alignment_start=0.2) == 5
    assert chosen([9, 9, 1, 3, 3]) == 4
    assert chosen([9, 9, 9, 9, 1, 2], choose_after=0.5) == 6


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("early_stop", [False, True])
def test_a_score_that_is_not_finite_is_never_chosen(bad, early_stop):
    assert chosen([0, 0, bad, 1, 2, bad], early_stop=early_stop) == 5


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
    decision, record = replay(scores, early_stop=True)
    assert (record.status == "stopped", decision.chosen.step) == (settled, step)
    assert replay(scores)[1].status == "running"


@given(st.lists(st.floats(1, 1.06), min_size=3, max_size=10), st.booleans())
def test_the_choice_is_that_of_the_papers_rule(scores, early_stop):
    steps = range(3, len(scores) + 1)
    windows = [steps[start : start + 3] for start in range(len(steps) - 2)]
    spreads = ([scores[step - 1] for step in window] for window in windows)
    settled = [w for w, s in zip(windows, spreads, strict=True) if np.std(s) < 0.01 * np.mean(s)]
    among = settled[0] if early_stop and settled else steps
    assert chosen(scores, early_stop=early_stop) == max(among, key=lambda step: scores[step - 1])
