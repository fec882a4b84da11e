import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts import InputError
from jaxts.config.defaults import FEATURE_ROWS, FINE_TUNING
from jaxts.config.resolving import resolve
from jaxts.config.space import choose_trials, trial_recipe
from jaxts.methods import METHODS

DIGITS = resolve("rca", None, {})
ROWS = resolve("rca", None, {"entropy": 0.7}, FEATURE_ROWS)
PHOTOS = resolve("rca", None, {"backbone": "resnet18"}, FINE_TUNING)


@pytest.mark.parametrize("base", [DIGITS, ROWS, PHOTOS, resolve("rca", "mnist-svhn", {})])
def test_the_usual_pool_covers_the_methods_and_augments_where_the_encoder_trains(base):
    configs = [trial_recipe(base, trial) for trial in choose_trials(base, None, None)]
    left_out = {"adabn", "dan", "dann"} if base is ROWS else {"logistic", "teacher"}
    assert {config.method.name for config in configs} == METHODS.keys() - {"mcc", *left_out}
    assert len(set(configs)) == len(configs)
    assert any(not config.augmentation.is_off() for config in configs) == (base is not ROWS)


@pytest.mark.parametrize("base", [DIGITS, ROWS, PHOTOS])
def test_the_shortest_search_adapts(base):
    assert trial_recipe(base, choose_trials(base, None, 2)[1]).method.sees_target


@pytest.mark.parametrize("many_classes", [True, False])
def test_texts_of_two_classes_are_never_left_without_the_teacher(many_classes):
    base = resolve(
        "rca",
        None,
        {"backbone": "minilm", "frozen": True, "teacher_fades": many_classes},
        FEATURE_ROWS,
    )
    untaught = [{"method": "rca", "teacher": 0.0}, {"method": "vada"}]
    assert [trial in choose_trials(base, None, None) for trial in untaught] == [many_classes] * 2


@given(st.integers(3, 60))
def test_any_count_starts_with_source_only_and_extends_a_shorter_search(count):
    trials = choose_trials(ROWS, None, count)
    assert (len(trials), trials[0]) == (count, {"method": "source-only"})
    assert trials == choose_trials(ROWS, None, 60)[:count]
    assert trial_recipe(ROWS, trials[-1]).plan.steps in (1, ROWS.plan.steps)


def test_lists_are_a_grid(tmp_path):
    space = [{"method": ["dan", "dann"], "ramp": [0.1, 0.2]}, {"method": "source-only"}]
    (tmp_path / "space.json").write_text(json.dumps(space), "utf-8-sig")
    trials = choose_trials(ROWS, tmp_path / "space.json", None)
    assert [(t["method"], t.get("ramp")) for t in trials] == [
        *[("source-only", None), ("dan", 0.1), ("dan", 0.2), ("dann", 0.1), ("dann", 0.2)]
    ]
    fewer = choose_trials(ROWS, space, 3)
    assert (len(fewer), fewer[0]) == (3, trials[0])
    assert all(trial in trials for trial in fewer)


def test_rcas_own_settings_do_not_reach_other_methods():
    vada = trial_recipe(ROWS, {"method": "vada"}).method
    assert (vada.entropy, vada.vat_radius) == (0.3, FEATURE_ROWS["vat_radius"])
    assert trial_recipe(ROWS, {"method": "rca"}) == ROWS


def test_a_ramp_reaches_other_methods_and_a_radius_for_each_pixel_does_not():
    vada = trial_recipe(resolve("rca", "svhn-mnist", {"ramp": 0.6}), {"method": "vada"}).method
    assert (vada.ramp, vada.vat_radius) == (0.6, 3)


@pytest.mark.parametrize(
    ("space", "count", "message"),
    [
        (None, 1, "from 2 to 1,000"),
        ({"method": "rca"}, None, "must be a list"),
        ([{"entropy": 1}], None, "must be a list"),
        ([], None, "no trial but source-only"),
        ([{"method": "rca", "entropy": []}], None, "a list is empty"),
        ([{"method": "rca", **{f"s{n}": [0, 1] for n in range(99)}}], 5, "limit of 1,000"),
        ([{"method": "gan"}], None, "no method 'gan'"),
        ([{"method": "dan", "entropy": 1}], None, "dan has no setting 'entropy'"),
        ([{"method": "rca", "image-size": 8}], None, "image_size must be the same"),
        ("absent.json", None, "cannot be read as a search space"),
    ],
)
def test_a_bad_space_is_explained(space, count, message):
    with pytest.raises(InputError, match=message):
        [trial_recipe(ROWS, trial) for trial in choose_trials(ROWS, space, count)]


def test_numpy_values_can_be_stored():
    space = [{"method": "mcc", "seed": np.arange(2), "confusion": np.float32(2)}]
    assert json.loads(json.dumps(choose_trials(ROWS, space, None)))[2]["seed"] == 1
