"""Guards and verdicts on made-up records."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxts import DivergedError
from jaxts.selection.guards import Guards
from jaxts.selection.records import Evaluation, Record
from jaxts.selection.rules import RULES, surprise
from jaxts.selection.selector import Selector
from jaxts.validators import VALIDATORS, ensv
from tests.selection.made_up import manifest

TRIALS = [{"method": "source-only"}, *[{"method": "rca"}] * 7, {"method": "source-only", "seed": 1}]
SEARCH = manifest(TRIALS, steps=30)  # its ramps end at step 9


def checkpoint(trial, score, step=10, counts=(100, 100, 100), **values):
    values = dict.fromkeys(VALIDATORS.keys() - {"ensv"}, score) | {"source_accuracy": 0.9} | values
    return Evaluation(trial, step, values, np.repeat(np.arange(3), counts), np.full(300, 0.9))


def decide(search, records, rule):
    return Selector(search, records).decide(rule)


def records(*checkpoints):
    found = {}
    for trial in sorted({c.trial for c in checkpoints}):
        own = [c for c in checkpoints if c.trial == trial]
        found[trial] = Record("finished", 1.0, own, sum(np.eye(3)[c.predicted] for c in own))
    return found


def decision(*adapted, rule="transfer_score", baseline=(100, 100, 100), **values):
    return decide(SEARCH, records(checkpoint(0, 1.0, counts=baseline, **values), *adapted), rule)


def test_a_clear_winner_is_used():
    found = decision(checkpoint(1, 1.2), checkpoint(2, 1.5), checkpoint(2, 1.1, step=20))
    assert found.verdict == "use the adapted model"
    assert [c.key for c in found.ranking] == [(2, 10), (1, 10), (0, 10)]


def test_by_default_confidence_alone_does_not_win():
    sure, clustered = checkpoint(1, 1.6, class_ami=1.1), checkpoint(2, 1.5, class_ami=1.3)
    assert decision(sure, clustered).chosen.trial == 1
    winner = decision(sure, clustered, rule="combined").chosen
    assert (winner.trial, winner.values["combined"]) == (2, pytest.approx(2.8))


@given(st.integers(0, 10**6))
def test_surprise_turns_the_reward_for_evenness_into_one_for_the_expected_shares(seed):
    found, expected = np.random.default_rng(seed).dirichlet(np.ones(5), 2)
    eased = (expected + 0.02) / 1.1
    rewarded = stats.entropy(found) - np.log(5) * surprise(found, expected)
    assert rewarded == pytest.approx(stats.entropy(eased) - stats.entropy(found, eased))
    assert surprise(found, np.full(5, 0.2)) == pytest.approx(0)


def test_with_an_estimated_balance_a_split_class_loses_and_even_shares_cast_no_doubt():
    search = manifest(TRIALS, steps=30, target_balance="estimated")
    alone = checkpoint(0, 1.0, counts=(15, 270, 15), class_ami=0.8, surprise=0.1)
    split = checkpoint(1, 1.2, class_ami=0.9, surprise=0.6)
    right = checkpoint(2, 0.95, counts=(0, 285, 15), class_ami=0.9, surprise=0.0)
    found = decide(search, records(alone, split, right), "combined")
    assert (found.verdict, found.chosen.trial) == ("use the adapted model", 2)


def test_source_only_is_kept_when_nothing_beats_it():
    found = decision(checkpoint(1, 0.9), checkpoint(2, 1.0))
    assert (found.verdict, found.chosen.trial) == ("keep the source-only model", 0)


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"transfer_score": math.nan}, "not finite"),
        ({"transfer_score": math.inf}, "not finite"),
        ({"source_accuracy": 0.7}, "fell from 90% to 70%"),
        ({"counts": (150, 145, 5)}, "class 'c' has vanished"),
        ({"step": 8}, "ramps"),
    ],
)
@pytest.mark.parametrize("rule", ["transfer_score", "bnm", "ensv"])
def test_a_collapsed_candidate_is_rejected_whatever_it_scores(flaw, reason, rule):
    found = decision(checkpoint(1, 9.0, **flaw), rule=rule)
    assert found.chosen.trial == 0
    assert reason in found.rejections[1]


def test_a_class_that_the_target_lacks_has_not_vanished():
    found = decision(checkpoint(1, 2.0, counts=(150, 150, 0)), baseline=(148, 148, 4))
    assert found.verdict == "use the adapted model"


def test_disagreement_leaves_the_top_model_but_no_promise():
    found = decision(checkpoint(1, 2.0, class_ami=0.2))
    assert (found.verdict, found.chosen.trial) == ("cannot tell", 1)
    assert "ClassAMI" in found.reasons[-1]


@pytest.mark.parametrize(
    ("class_ami", "verdict", "held"),
    [(0.8, "keep the source-only model", 0), (0.3, "cannot tell", 1)],
)
def test_a_balanced_model_is_no_sure_winner_on_a_target_of_mostly_one_class(
    class_ami, verdict, held
):
    found = decision(checkpoint(1, 2.0), baseline=(15, 270, 15), class_ami=class_ami)
    assert (found.verdict, found.chosen.trial) == (verdict, held)
    assert "class 'b' from 90% to 33%" in found.reasons[-1]


def test_rows_that_source_only_was_unsure_of_may_rightly_move():
    lost = checkpoint(0, 1.0, counts=(15, 270, 15))
    lost.confidence[15:100] = lost.confidence[200:285] = 0.4
    assert decide(SEARCH, records(lost, checkpoint(1, 2.0)), "bnm").verdict == "cannot tell"


def test_a_dominant_class_needs_to_lose_less():
    same_loss = [((180, 60, 60), (156, 72, 72)), ((140, 80, 80), (116, 92, 92))]
    verdicts = [decision(checkpoint(1, 2.0, counts=b), baseline=a).verdict for a, b in same_loss]
    assert verdicts == ["keep the source-only model", "use the adapted model"]


def test_a_class_that_swells_is_a_doubt_too():
    found = decision(checkpoint(1, 2.0, counts=(160, 70, 70)))
    assert found.verdict == "cannot tell"
    assert "class 'a' from 33% to 53%" in found.reasons[-1]


def test_many_small_classes_vanish_together():
    search = manifest(TRIALS, range(300), steps=30)
    guards = Guards(search, [checkpoint(0, 1.0)._replace(predicted=np.arange(300))])
    kept, collapsed = (checkpoint(1, 2.0)._replace(predicted=np.arange(300) % n) for n in (250, 99))
    assert guards.objection(kept) is None
    assert "vanished" in guards.objection(collapsed)


def test_one_small_class_may_vanish_and_any_if_the_balance_is_not_the_sources():
    def objection(small, **settings):
        before = np.repeat(np.arange(3), [500, 500 - small, small])
        search = manifest(TRIALS, steps=30, **settings)
        guards = Guards(search, [checkpoint(0, 1.0)._replace(predicted=before)])
        return guards.objection(checkpoint(1, 2.0)._replace(predicted=before.clip(0, 1)))

    assert objection(40) is None
    assert "class 'c' has vanished" in objection(60)
    assert objection(330, target_balance="estimated") is None


def test_another_source_only_trial_is_no_adapted_model():
    found = decision(checkpoint(1, 1.5), checkpoint(8, 2.0))
    assert (found.verdict, found.chosen.trial) == ("keep the source-only model", 8)


def test_lower_is_better_for_some_rules():
    assert decision(checkpoint(1, 0.5), checkpoint(2, 2.0), rule="mmd").chosen.trial == 1


def test_when_all_diverge_there_is_no_choice():
    dead = Record("diverged", 1.0)
    with pytest.raises(DivergedError, match="every trial diverged"):
        decide(SEARCH, {0: dead, 1: dead}, "transfer_score")
    found = decide(SEARCH, {0: dead} | records(checkpoint(1, 1.0)), "transfer_score")
    assert (found.verdict, found.rejections) == ("cannot tell", {0: "it diverged"})


def test_ensv_is_the_public_validators():
    pool = records(*(checkpoint(t, 1.0, counts=(100 - 9 * t, 100, 100 + 9 * t)) for t in range(3)))
    mean = sum(record.probabilities for record in pool.values()) / 3
    for found in Selector(SEARCH, pool).pool:
        assert found.values["ensv"] == pytest.approx(ensv(np.eye(3)[found.predicted], mean))


@given(st.integers(0, 10**6))
def test_no_rule_reads_the_oracle_and_every_choice_has_been_kept(seed):
    rng = np.random.default_rng(seed)
    names = sorted(VALIDATORS.keys() - {"ensv"})
    pool = [
        checkpoint(trial, 0, step, rng.multinomial(300, [1 / 3] * 3))
        for trial in range(9)
        for step in (5, 10, 20, 30)
    ]
    pool = [c._replace(values={name: rng.integers(5) / 4 for name in names}) for c in pool]
    at_hand, so_far = [], []
    for trial in [0, *rng.permutation(range(1, 9))]:  # as trials end, in any order
        so_far += (own := [c for c in pool if c.trial == trial])
        at_hand = Selector(SEARCH, records(*so_far)).worth_keeping(at_hand + own, RULES)
    kept = {c.key for c in at_hand}
    assert len(kept) <= 9 + len(RULES)
    labelled = [c._replace(values=c.values | {"oracle_accuracy": rng.random()}) for c in pool]
    for rule in RULES:
        blind, told = (decide(SEARCH, records(*p), rule) for p in (pool, labelled))
        assert (blind.chosen.key, blind.reasons) == (told.chosen.key, told.reasons)
        assert blind.chosen.key in kept


@pytest.mark.parametrize(
    ("scores", "steps", "hopeless"),
    [([0] * 4, 60, True), ([0] * 4, 90, False), ([0, 0, 2, 0], 60, False), ([0, 0], 30, False)],
)
def test_a_trial_is_hopeless_only_when_long_behind(scores, steps, hopeless):
    so_far = [checkpoint(1, score, 10 * (n + 1)) for n, score in enumerate(scores)]
    search = manifest([{"method": "source-only"}, {"method": "adabn"}], steps=steps)
    assert Guards(search, [checkpoint(0, 1.0)]).is_hopeless(so_far) == hopeless
