"""The average and its verdict, on made-up records."""

import numpy as np
import pytest

from jaxts.selection.guards import vanished_share
from jaxts.selection.selector import Selector
from tests.selection.made_up import manifest
from tests.selection.test_searches import checkpoint, records

METHODS = ("source-only", "logistic", "teacher", "rca", "vada")
SEARCH = manifest([{"method": m} for m in METHODS], target_balance="estimated")
EVEN, SKEWED = (100, 100, 100), (200, 100, 0)


def model(trial, counts=EVEN, accuracy=0.9, step=1200, score=1.0, **values):
    usual = {"source_accuracy": accuracy, "matched_accuracy": accuracy, "matched_rows": 400}
    return checkpoint(trial, score, step, counts, **usual | values)


def decision(*adapted, unadapted=(0.9, 0.9)):
    first = [model(trial, accuracy=accuracy) for trial, accuracy in enumerate(unadapted)]
    found = Selector(SEARCH, records(*first, *adapted)).decide()
    return found.verdict, [member.key for member in found.members], " ".join(found.reasons)


def test_the_last_models_are_averaged_whatever_they_score_and_a_class_may_vanish():
    near = (100, 200, 0)
    early = model(3, EVEN, step=600, score=9.0)
    verdict, members, reasons = decision(early, *(model(t, near, score=0.1) for t in (2, 3, 4)))
    assert (verdict, members) == ("use the adapted model", [(3, 1200), (4, 1200), (2, 1200)])
    assert "differs on 33.3% of the target from logistic" in reasons


def test_a_model_that_lost_the_source_is_left_out():
    assert len(decision(model(2, SKEWED), model(3, SKEWED), model(4, SKEWED, 0.5))[1]) == 2


@pytest.mark.parametrize(("rows", "members"), [(400, 1), (5, 2)])
def test_a_miss_among_a_few_heavy_rows_does_not_reject_a_model(rows, members):
    accuracies = enumerate((1 + 1e-9, 1.0, 1 + 1e-9, 0.75))  # as rounding may leave them
    pool = (model(t, SKEWED if t > 1 else EVEN, a, matched_rows=rows) for t, a in accuracies)
    assert len(Selector(SEARCH, records(*pool)).decide().members) == members


@pytest.mark.parametrize(
    ("counts", "expected", "vanished"),
    [
        ((300, 0, 0), (0.4, 0.35, 0.25), 0.6),
        ((200, 100, 0), (0.6, 0.35, 0.05), 0.05),
        ((20, 140, 140), (0.9, 0.05, 0.05), 0),  # the estimate may be what is wrong
    ],
)
def test_a_model_is_left_out_if_it_drops_classes_that_fill_the_target(counts, expected, vanished):
    share = vanished_share(np.repeat(range(3), counts), np.array(expected))
    assert share == pytest.approx(vanished)
    members = decision(model(2, SKEWED), model(3, counts, vanished=share))[1]
    assert ((3, 1200) in members) == (vanished < 0.3)


@pytest.mark.parametrize(("network", "kept"), [(0.93, 1), (0.97, 0)])
def test_without_a_change_the_best_unadapted_model_is_kept(network, kept):
    found = decision(model(2), model(3), unadapted=(network, 0.9))
    assert found[:2] == ("keep the source-only model", [(kept, 1200)])


@pytest.mark.parametrize(
    ("counts", "accuracy", "doubt"),
    [
        ([(150, 50, 100), (150, 50, 100), EVEN], 0.9, "too little agreement"),
        ([(150, 50, 100)], 0.9, "no other to confirm"),
        ([SKEWED] * 3, 0.9, "most rows changed"),
        ([(150, 50, 100)] * 3, 0.35, "not clearly above a guess's 33.3%"),
    ],
)
def test_doubts_withhold_the_endorsement_but_keep_the_average(counts, accuracy, doubt):
    adapted = (model(trial, own, accuracy) for trial, own in enumerate(counts, 2))
    verdict, members, reasons = decision(*adapted, unadapted=(accuracy, accuracy))
    assert (verdict, len(members)) == ("cannot tell", len(counts))
    assert doubt in reasons


def test_networks_as_undertrained_as_source_only_do_not_dilute_the_teacher():
    networks = (model(trial, accuracy=0.08) for trial in (3, 4))
    verdict, members, _ = decision(model(2, (110, 90, 100)), *networks, unadapted=(0.1, 0.95))
    assert (verdict, members) == ("cannot tell", [(2, 1200)])
