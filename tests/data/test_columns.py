"""What a table's columns become."""

import datetime
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

import jaxts
from jaxts import InputError
from jaxts.data.tables.encoding import Encoding
from tests.data.tables import by_name, inputs_of

RANDOM = np.random.default_rng(0)
CLASSES = np.repeat([0, 1, 2], 40)
TABLE = pd.DataFrame({"a": RANDOM.normal(size=120) + CLASSES, "label": np.array([*"pqr"])[CLASSES]})


def column(source, target=None, **options):
    """The features of a column `c`, in the source or else in the target."""
    frame = pd.DataFrame({"c": source, "label": np.arange(len(source)) % 2})
    inputs = inputs_of(
        frame, frame if target is None else pd.DataFrame({"c": target}), keep_column="c", **options
    )
    return by_name(inputs.target)


@given(st.data())
def test_categories_and_blanks_are_encoded_as_scikit_learn_does(data):
    def table(names):
        cells = st.tuples(st.sampled_from(names), st.sampled_from([np.nan, 1.0, 2.5, 7.0]))
        return pd.DataFrame(
            [("red", 0.0), ("red", 1.0), *data.draw(st.lists(cells))], columns=["c", "n"]
        )

    source, target = table(["red", "green", "blue"]), table(["red", "blue", "new"])
    labelled = source.assign(label=np.arange(len(source)) % 2)
    found = inputs_of(labelled, target, keep_column=["c", "n"]).target.x
    hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(source[["c"]])
    filled = SimpleImputer(strategy="median", add_indicator=source.n.isna().mean() >= 0.05).fit(
        source[["n"]]
    )
    np.testing.assert_array_equal(
        found, np.hstack([hot.transform(target[["c"]]), filled.transform(target[["n"]])])
    )


@pytest.mark.parametrize("blank", ["", " ", "?", "NA", "n/a", "#N/A", "NULL", "-", None, np.nan])
def test_blanks_have_many_spellings(blank):
    assert column(["1", "5", "6"], ["2", blank]) == {"c": [2, 5]}
    assert column(["x", "z", blank]) == {
        "c=x": [1, 0, 0],
        "c=z": [0, 1, 0],
        "c is blank": [0, 0, 1],
    }


def test_yes_and_no_mean_the_same_in_any_spelling():
    assert column(["Yes", "no", "true "], ["TRUE", "N", "1", "0", "maybe"]) == {
        "c": [1, 0, 1, 0, 1]
    }
    assert column([True, False], [0, 1]) == column([0, 1], ["no", "yes"]) == {"c": [0, 1]}
    assert [*column(["M", "F"])] == ["c=F", "c=M"]


def test_codes_match_across_types_and_case_matters_only_if_it_must(save):
    assert column([1, 2, 3], [3.0, 1.0], categorical="c") == {
        "c=1": [0, 1],
        "c=2": [0, 0],
        "c=3": [1, 0],
    }
    assert column(["Aa", "aa", "Male"], ["aa", "MALE"]) == {
        "c=Aa": [0, 0],
        "c=Male": [0, 1],
        "c=aa": [1, 0],
    }
    assert column(["a b", "c"], ["a\u00a0 b"])["c=a b"] == [1]
    source = save("c,label\n007,1\nA1,2\nB2,2\n", "s.csv")
    assert by_name(inputs_of(source, save("c\n007\n")).target)["c=007"] == [1]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y/%m/%d",
        "%Y-%m-%dT00:00:00Z",
    ],
)
def test_dates_become_days_and_a_place_in_the_week(form):
    days = np.array([11_000, 11_010, 11_017, 11_033])  # 13 and 23 February 2000, 1 and 17 March
    texts = pd.to_datetime(days, unit="D").strftime(form)
    found = column(texts, texts[2:3])
    angle = 2 * np.pi * days[2] / 7
    np.testing.assert_allclose(np.ravel([*found.values()]), [days[2], np.sin(angle), np.cos(angle)])


def test_a_date_that_reads_both_ways_needs_a_flag():
    dates = ["01/02/1970", "02/02/1970"]
    with pytest.raises(InputError, match=r"row 0, column 'c' holds '01/02/1970', .* --day-first"):
        column(dates)
    assert [column(dates, day_first=way)["c"] for way in (True, False)] == [[31, 32], [1, 32]]
    for wrong in ("02/30/1970", "31/02/1970", "soon"):
        with pytest.raises(InputError, match=f"row 2, column 'c' holds '{wrong}'"):
            column(["13/02/1970", "14/02/1970", wrong])


@pytest.mark.parametrize(
    "cells", [[[1, 2], [3, 6], None], ["[1, 2]", "[3. 6.]", ""], [np.r_[1, 2], np.r_[3, 6], None]]
)
def test_lists_of_numbers(cells):
    assert column(cells) == {"c[0]": [1, 3, 2], "c[1]": [2, 6, 4], "c is blank": [0, 0, 1]}
    with pytest.raises(
        InputError, match="row 1, column 'c' holds 3 numbers, but other rows have 2"
    ):
        column(cells, [[1, 2], [1, 2, 3]])


def test_a_slip_in_a_column_of_numbers_is_named_in_either_table():
    for source, target in ((["1", "2", "3O"], None), ([1, 2], ["1", "2", "3O"])):
        with pytest.raises(InputError, match="row 2, column 'c' holds '3O', which is not a number"):
            column(source, target)
    with pytest.raises(InputError, match="'0 kg', a number with a unit"):
        inputs_of(TABLE.assign(c=[f"{n} kg" for n in range(120)]))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("sample_id", np.arange(120)),
        ("serial", 5_000 + np.arange(120)),
        ("n", RANDOM.permutation(150)[:120]),
        ("row", np.arange(120)[::-1]),
        ("patientID", RANDOM.integers(10**9, size=120)),
        ("who", [f"S{n:03}" for n in range(120)]),
    ],
)
def test_ids_and_row_counters_are_no_features_unless_kept(name, cells):
    table = TABLE.assign(**{name: cells})
    inputs = inputs_of(table, label_column="label")
    assert inputs.source.columns == inputs.target.columns == ("a",)
    assert repr(name) in "\n".join(inputs.description)
    assert inputs_of(table, label_column="label", keep_column=name).source.width > 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", np.sort(RANDOM.integers(18, 90, 120))),
        ("income", RANDOM.integers(10**6, size=120)),
        ("paid", CLASSES + RANDOM.normal(size=120) / 100),
        ("pipe_id", RANDOM.random(120)),
        ("dist_to_target", 20 * CLASSES + RANDOM.integers(30, size=120)),
        ("class", RANDOM.integers(3, size=120)),
        ("strong", np.where(np.arange(120) % 30, CLASSES, 1)),
    ],
)
def test_real_features_stay_however_good_they_are(name, cells):
    assert inputs_of(TABLE.assign(**{name: cells}), label_column="label").source.columns == (
        "a",
        name,
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "Unknown", "full"],
        ["None", "N/A"],
        ["NA", "EU", "null"],
        ["+", "-", "--"],
        ["yes", "no", "None", "unknown"],
        ["T", "Y"],
        ["T", "t"],
        ["T", "N"],
        ["T", "F", "N"],
    ],
)
def test_distinct_categories_stay_distinct_in_a_file_and_in_a_frame(save, cells):
    table = pd.DataFrame({"c": [*cells, ""], "n": 1, "label": np.arange(len(cells) + 1) % 2})
    expected = {f"c={cell}": [cell == own for own in table.c] for cell in cells}
    expected |= {"c is blank": [own == "" for own in table.c], "n": list(table.n)}
    for data in (table, save(table.to_csv(index=False))):
        inputs = inputs_of(data, data)
        assert by_name(inputs.source) == by_name(inputs.target) == expected


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["01:26:40", "0:00:05.5", "100:00:00", "-0:01:00"], [5_200, 5.5, 360_000, -60]),
        (["0 days 01:26:40", "1 day, 0:00:01", "-1 days +23:00:00"], [5_200, 86_401, -3_600]),
        (["9:30", "23:59", "?", "9:30"], [34_200, 86_340, 34_200, 34_200]),
        (["12:10 AM", "12:10 pm", "1:00PM"], [600, 43_800, 46_800]),
        (["1:23.5", "59:00.25"], [83.5, 3_540.25]),
        ([datetime.time(1, 26, 40), datetime.time(0, 0, 1, 500_000)], [5_200, 1.5]),
    ],
)
def test_durations_and_times_of_day_are_seconds(cells, seconds):
    assert column(cells)["c"] == seconds
    if cells[0] != "9:30":  # which beside seconds may be minutes
        assert column(pd.to_timedelta([1, 2], "s"), cells)["c"][:2] == seconds[:2]


@given(st.lists(st.integers(-(10**7), 10**7), min_size=2, max_size=9))
def test_durations_read_as_pandas_and_python_write_them(seconds):
    for write in (pd.Timedelta, datetime.timedelta):
        assert column([str(write(seconds=own)) for own in seconds]) == {"c": seconds}


def test_minutes_among_hours_are_refused():
    with pytest.raises(InputError, match="row 2, column 'c' holds '59:30', a time unlike"):
        column(["1:02:10", "1:05:00", "59:30"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *[("5%", other) for other in (5, "0.05", "$5")],
        *[("0:45:10", other) for other in (5, "45:10")],
        ("1:23.4", "1:23"),
        ("$5", "5 €"),
    ],
)
def test_numbers_in_another_unit_are_refused_both_ways(first, second):
    for source, target in ((first, second), (second, first)):
        with pytest.raises(InputError, match=r"row 0, column 'c' holds .* the source has"):
            column([source] * 2, [target])
    sources = [pd.DataFrame({"c": [cell] * 2, "label": [0, 1]}) for cell in (first, second)]
    with pytest.raises(InputError, match="the source has"):
        inputs_of(sources, sources[0])


def test_only_a_zero_a_blank_or_a_price_may_lack_the_sign():
    assert column(["50%", "0"], ["0", "25%"]) == {"c": [0, 0.25]}
    assert column(["50%", "50%"], ["?"]) == column(["50%", "50%"], [np.nan]) == {"c": [0.5]}
    assert column(["$1", "2"]) == column(["$3", "$4"], [1, 2]) == {"c": [1, 2]}
    assert column(["$3", "US$4"], ["USD 1"]) == column([3, 4], ["1 €"]) == {"c": [1]}
    with pytest.raises(InputError, match="row 1, column 'c' holds '25', but the source has"):
        column(["50%", "25"])


@pytest.mark.parametrize("other", ["all day", "+05:30", "16:9"])
def test_a_few_times_among_other_texts_are_categories(other):
    assert len(column(["09:00", "12:00", "12:00", other])) == 3


def test_answers_with_two_kinds_of_blank_stay_answers():
    assert column(["yes", "no", "yes", "NA", ""], ["N", "Y"])["c"] == [0, 1]


def test_a_column_that_only_the_source_ever_fills_is_left_out():
    source = TABLE.assign(c=np.where(TABLE.index % 5 < 2, "rot", ""))
    assert inputs_of(source, source.assign(c="")).source.width == 1


@pytest.mark.parametrize("cells", [RANDOM.random(120), np.resize([*"uvw"], 120)])
def test_a_column_that_the_target_mostly_lacks_is_left_out(cells):
    source = TABLE.assign(c=cells)
    sparse, patchy = (source.assign(c=source.c.where(source.index < n)) for n in (12, 80))
    inputs, without = inputs_of(source, sparse), inputs_of(TABLE, TABLE)
    assert (inputs.source.sha256, inputs.target.sha256) == (
        without.source.sha256,
        without.target.sha256,
    )
    assert any(
        line.startswith("Note") and "'c' is mostly blank" in line for line in inputs.description
    )
    assert inputs_of(source, [source[:50], sparse]).source.width == 1
    assert inputs_of(source, [source, sparse[50:]]).source.width > 1
    kept = inputs_of(source, sparse, keep_column="c")
    assert "'c' is blank in 90% of the rows" in kept.target.notes[0]
    for stays in (kept, inputs_of(source, patchy), inputs_of(sparse, sparse)):
        assert stays.source.width > 1


def test_cells_of_unusual_types():
    days = pd.Series(
        [datetime.date(1970, 1, 2), datetime.date(1970, 1, 4)], dtype="date32[pyarrow]"
    )
    assert column(days) == {"c": [1, 3]}
    assert column(["15/03/69", "16/03/69"]) == {"c": [-292, -291]}
    assert [*column([b"x", b"z"])] == ["c=x", "c=z"]
    assert len(column([{1}, {2}])) == len(column([[[1], [1, 2]], [[2], []]])) == 2
    for cells in (["1 2 3 4 5 6 7 8", "0 " * 8], ["[np.float64(1.0)]", "[np.int64(0)]"]):
        assert column(cells)["c[0]"] == [1, 0]


def test_dates_in_another_order_than_the_sources_get_a_note():
    source = pd.DataFrame({"c": ["13/01/1970", "14/01/1970"], "label": [0, 1]})
    target = inputs_of(source, pd.DataFrame({"c": ["01/02/1970", "01/13/1970"]})).target
    assert (target.x.tolist(), "month first" in target.notes[0]) == ([[1], [12]], True)


def test_a_target_without_a_header_must_not_lose_its_id_in_place_of_its_label(save):
    source = save("id,a,b,label\n1,0.5,2,0\n2,0.7,3,1\n", "s.csv")
    assert inputs_of(source, save("8,0.25,4\n")).target.x.tolist() == [[0.25, 4]]
    with pytest.raises(InputError, match="unclear which is absent"):
        inputs_of(source, save("0.25,4,1\n"))


def test_measurements_are_no_labels_in_any_format():
    measured = (1_000 * TABLE.a).round()
    for source in (TABLE.assign(label=measured), (TABLE[["a"]].to_numpy(), measured)):
        with pytest.raises(InputError, match=r"different labels in 120 rows, .* no classification"):
            inputs_of(source, TABLE)


@pytest.mark.parametrize(
    "labels",
    [
        ["ash", "birch", "ash|birch"],
        ["ash", "birch", "birch; ash"],
        ["1", "2", "3", "1,2,3"],
        ["['ash', 'birch']", "['elm', 'oak']"],
        [["ash"], ["birch"], ["ash", "birch"]],
        [np.array(["ash", "birch"]), np.array(["elm"])],
        [np.array([1]), np.array([2]), np.array([1, 2])],
    ],
)
def test_several_labels_to_a_row_are_refused(labels):
    column = pd.Series([labels[row % len(labels)] for row in range(120)])
    for source in (TABLE.assign(label=column), (TABLE[["a"]].to_numpy(), column)):
        with pytest.raises(InputError, match="several labels to a row"):
            inputs_of(source, TABLE[["a"]])


@pytest.mark.parametrize(
    "labels",
    [
        ["tench, Tinca tinca", "shark"],
        ["cat|Persian", "cat|Manx", "cat"],
        ["(0, 10]", "(10, 20]"],
        ["red", "wine", "red wine"],
    ],
)
def test_a_label_may_have_several_words(labels):
    assert inputs_of(TABLE.assign(label=np.resize(labels, 120))).source.classes() == tuple(
        sorted(labels)
    )


@pytest.mark.parametrize(
    ("form", "first", "step", "noted"),
    [("{}", 100, 5, True), ("${}", 100, 5, True), ("{}", 18, 1, True), ("{}", 1, 1, False)],
)
def test_many_amounts_as_labels_get_a_note(form, first, step, noted):
    labels = [form.format(first + step * (row % 30)) for row in range(120)]
    said = "\n".join(inputs_of(TABLE.assign(label=labels)).description)
    assert ("30 labels may be measurements" in said) == noted


def test_labels_that_may_be_slips_get_a_note_each():
    labels = np.resize(["cat", "Cat", "NA", "#N/A", "dog"], 120)
    notes = [line for line in inputs_of(TABLE.assign(label=labels)).description if "Note" in line]
    assert len(notes) == 3
    assert all(any(name in note for note in notes) for name in ("'NA'", "'#N/A'", "'Cat', 'cat'"))


def test_many_distinct_values_take_bounded_memory():
    rows = np.arange(200_000)
    table = pd.DataFrame({"town": pd.array(rows // 4).astype(str) + "th", "label": rows % 2})
    tracemalloc.start()
    source = inputs_of(table, categorical="town").source
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (source.width, source.x[:1_000].sum()) == (100, 400)
    assert peak < 400 * len(rows)  # spread out, the categories alone would take twice that


@pytest.mark.parametrize("ending", [",", "", ",?", ",0.5"])
def test_labels_never_stop_a_target_or_become_a_feature(save, ending):
    source = save("a,b,kind\n1,2,x\n3,4,z\n", "s.csv")
    inputs = inputs_of(source, save(f"a,b,kind\n1,2{ending}\n3,4,1\n"), label_column="kind")
    assert (inputs.target.x.tolist(), inputs.oracle) == ([[1, 2], [3, 4]], None)
    assert inputs.target.notes


def test_a_target_needs_only_the_sources_columns(save):
    source = save("a,y,b,label\n1,2,3,7\n4,5,6,8\n", "s.csv")
    options = {"label_column": "label"}
    target = inputs_of(source, save("ID,note,B,y,a\n007,,1,2,3\n08,hi,4,5,6\n"), **options).target
    assert (target.x.tolist(), target.ids) == ([[3, 2, 1], [6, 5, 4]], ["007", "08"])
    assert "'note'" in target.notes[-1]
    with pytest.raises(InputError, match="lacks these columns of the source: 'y'"):
        inputs_of(source, save(TABLE.assign(b=1).to_csv()), **options)
    for flag in ("label_column", "ignore_column", "categorical"):
        with pytest.raises(
            InputError, match=r"has no column 'kind'; it has 'a', 'y'.* from 1 to 4"
        ):
            inputs_of(source, source, **options | {flag: "kind"})


@pytest.mark.parametrize("target", ["0,5,x,", "5,x,", "5,x", "p,q,r\n5,x,?", "1,5,x,?"])
def test_a_table_without_a_header_is_matched_by_position(save, target):
    source = save("1,1,x,9\n0,2,z,8\n1,3,x,7\n", "s.csv")
    inputs = inputs_of(source, save(target), label_column=1, ignore_column=4)
    assert inputs.target.x.tolist() == [[5, 1, 0]]


def test_an_encoding_survives_json():
    table = TABLE.assign(
        c=np.resize(["x", "z", None, "w"], 120), d=pd.date_range("2020", periods=120)
    )
    encoding = inputs_of(table, keep_column="d").encoding
    stored = json.dumps(encoding, default=vars)
    assert Encoding.from_json(json.loads(stored)) == encoding


def test_describing_takes_no_training_setting():
    with pytest.raises(InputError, match="no option 'steps'"):
        jaxts.describe(TABLE, TABLE, steps=3)
