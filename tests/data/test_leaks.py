"""The question about columns that tell the class."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import jaxts
from jaxts import InputError
from tests.data.tables import inputs_of

RANDOM = np.random.default_rng(0)


def labels(*sizes):
    return RANDOM.permutation(np.repeat(range(len(sizes)), sizes))


def table_of(classes, **columns):
    return pd.DataFrame({"a": RANDOM.normal(size=len(classes)), **columns, "label": classes})


def slipped(classes, count):
    return np.where(np.arange(len(classes)) < count, 1 - classes, classes)


def asked(source, **options):
    """The columns that the message tells the user to ignore or keep."""
    try:
        inputs_of(source, source, label_column="label", **options)
    except InputError as error:
        message = str(error)
    else:
        return []
    to_ignore, to_keep = re.findall(r"--(?:ignore|keep)-column (.*?) for what", message)
    assert to_ignore == to_keep
    return shlex.split(to_keep)


EVEN, THREE, RARE = labels(150, 150), labels(100, 100, 100), labels(990, 10)
SORTED = np.sort(EVEN)
TELLING = {
    "a copy with 1% of slips": (EVEN, np.array(["no", "yes"])[slipped(EVEN, 3)]),
    "a copy as fractions": (THREE, THREE + 0.5),
    "a copy in a small table": (small := labels(12, 12), slipped(small, 1)),
    "a copy in a third of the rows": (THREE, np.where(np.arange(300) % 3, np.nan, THREE)),
    "a copy of many classes": (many := labels(*[4] * 150), [f"k{own}" for own in many]),
    "a copy of a rare class": (RARE, RARE),
    "a grade": (EVEN, 5 * EVEN + RANDOM.integers(5, size=300)),
    "a finer category": (EVEN, [f"k{own}" for own in 15 * EVEN + RANDOM.integers(15, size=300)]),
    "a coarser category": (THREE, THREE > 0),
    "a reason": (EVEN, np.where(EVEN, RANDOM.choice(["rot", "wind"], 300), "")),
    "numbers for one class": (THREE, np.where(THREE == 1, RANDOM.random(300), np.nan)),
    "numbers for a rare class": (RARE, np.where(RARE, RANDOM.random(1_000), np.nan)),
    "zero for one class": (EVEN, EVEN * RANDOM.random(300)),
    "dates for one class": (EVEN, pd.date_range("2020", periods=300).where(EVEN == 1)),
    "remarks for one class": (
        EVEN,
        [f"it was sent back {n} times" * k for n, k in enumerate(EVEN)],
    ),
    "sorted amounts": (SORTED, np.sort(RANDOM.choice(10**5, 300, replace=False))),
    "amounts that never repeat": (SORTED, np.sort(RANDOM.choice(900, 300, replace=False))),
    "even steps": (slipped(SORTED, 9), 1_000 + 10 * np.arange(300)),
    "half stars": (EVEN, 1 + 3 * EVEN + RANDOM.integers(3, size=300) / 2),
    "few percentages": (EVEN, [f"{own}%" for own in 90 * EVEN + RANDOM.choice([0, 10], 300)]),
    "more categories than have a feature": (
        large := labels(900, 900),
        [f"k{own}" for own in 80 * large + RANDOM.integers(80, size=1_800)],
    ),
    "shuffled dates": (
        EVEN,
        pd.Timestamp("2020") + pd.to_timedelta(EVEN * 400 + np.arange(300), "D"),
    ),
    "dates that repeat": (SORTED, pd.date_range("2020", periods=30).repeat(10)),
    "ticks with a tie": (SORTED, np.cumsum(RANDOM.integers(99, size=300) * (np.arange(300) != 9))),
    "a counter that the classes only lean to": (
        (np.arange(300) + 90 * RANDOM.normal(size=300) > 150).astype(int),
        np.sort(RANDOM.choice(10**5, 300, replace=False)) // 100 + np.arange(300),
    ),
    "a counter whose middle is one class": (
        (abs(np.arange(300) + 30 * RANDOM.normal(size=300) - 150) < 70).astype(int),
        1_000 + 10 * np.arange(300),
    ),
    "sorted dates": (SORTED, pd.date_range("2020", periods=300)),
}


@pytest.mark.parametrize("case", TELLING)
def test_a_column_that_tells_the_class_stops_the_run_until_a_flag_settles_it(case):
    classes, cells = TELLING[case]
    table = table_of(classes, **{"amount paid": cells})
    assert asked(table) == ["amount paid"]
    for flag, count in {"ignore_column": 1, "keep_column": 2}.items():
        assert len(inputs_of(table, **{flag: "amount paid"}).encoding.columns) == count


@pytest.mark.parametrize(
    ("classes", "cells"),
    [
        (EVEN, slipped(EVEN, 4)),
        (EVEN, EVEN + RANDOM.normal(size=300) / 100),
        (EVEN, 100 * EVEN + RANDOM.integers(50, size=300)),
        (small := labels(15, 15), 100 * small + RANDOM.integers(9, size=30)),
        (RARE, RANDOM.integers(2, size=1_000)),
        (RARE, np.ones(1_000)),
        (RARE, RARE | (RANDOM.random(1_000) < 0.03)),
        (RARE, np.where(RANDOM.random(1_000) < 0.5, RANDOM.random(1_000), np.nan)),
        (SORTED, np.sort(RANDOM.random(300))),
        (EVEN, pd.date_range("2020", periods=300)),
        (SORTED, pd.date_range("2020", periods=2).repeat(2)[np.arange(300) % 4]),
        (labels(3, 3), list("xxxzzz")),
    ],
)
def test_other_columns_are_features_without_a_question(classes, cells):
    assert len(inputs_of(table_of(classes, c=cells)).encoding.columns) == 2


@pytest.mark.parametrize(
    "load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer]
)
def test_measurements_that_separate_the_classes_raise_no_question(load):
    table = load(as_frame=True).frame.rename(columns={"target": "label"})
    assert asked(table) == asked(table[table.label < 2]) == asked(table[::3]) == []


@pytest.mark.parametrize("sizes", [(10, 10), (18, 2), (5,) * 6, (99, 1), (297, 3), (150, 148, 2)])
def test_chance_raises_no_question(sizes):
    rows = sum(sizes)
    for _ in range(5):
        flags = {f"f{n}": RANDOM.random(rows) < 0.7**n for n in range(15)}
        kinds = {f"k{n}": RANDOM.choice([*"bcdegh"][:n], rows) for n in range(2, 7)}
        assert asked(table_of(labels(*sizes), **flags, **kinds)) == []


@pytest.mark.parametrize("sizes", [(100, 100, 100), (10, 700, 290), (20,) * 26])
def test_the_one_hot_siblings_of_the_label_are_named_together(sizes):
    hot = pd.get_dummies(labels(*sizes)).add_prefix("c")
    others = {f"f{n}": RANDOM.random(len(hot)) < n / 10 for n in range(1, 9)}
    table = table_of(hot.pop("c0"), **others, **hot)
    assert asked(table) == list(hot)
    assert asked(table, ignore_column=list(hot)) == []


def test_one_message_names_every_column_that_is_not_yet_settled():
    table = table_of(EVEN, b=EVEN, c=np.where(EVEN, "x", ""), d=EVEN + 3)
    assert asked(table, categorical="d") == ["b", "c", "d"]
    assert asked(table, keep_column="b", ignore_column="d") == ["c"]


def test_sources_are_judged_together_and_each_alone():
    table = table_of(EVEN, c=EVEN)
    assert asked([table[EVEN == 0], table[EVEN == 1]]) == ["c"]
    assert asked([table, table.assign(c=1 - EVEN)]) == ["c"]


def test_a_counter_is_left_out_without_a_question_if_the_classes_ignore_it():
    counters = {"n": 1_000 + 10 * np.arange(300), "case no": np.cumsum(1 + THREE**4)}
    assert inputs_of(table_of(EVEN, **counters)).source.columns == ("a",)


def test_arrays_and_the_estimator_take_every_column_as_it_is():
    table = table_of(EVEN, c=np.array(["x", "z"])[EVEN])
    rows = np.c_[table.a, EVEN]
    assert inputs_of((rows, EVEN), rows).source.width == 2
    with pytest.raises(InputError, match=r"keep_column=\[...\]"):
        jaxts.describe(table, table)
    features = table[["a", "c"]]
    assert jaxts.Classifier("logistic").fit(features, EVEN).score(features, EVEN) == 1
