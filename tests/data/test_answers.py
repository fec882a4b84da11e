import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts import InputError
from jaxts.data.answer_lines import lines_of
from jaxts.data.answers import read_answers
from jaxts.data.options import ReadOptions
from jaxts.data.schema import DomainSchema
from jaxts.data.spreadsheets import as_csv
from jaxts.data.tables.encoding import Encoding
from jaxts.store.identity import RowFinder, key_of

IDS = ["007", "a/b.png", "=x", "1234567890123456789", "3-4", "é 5", "12"]
CLASSES = ("05", "=cat", "Dog", "TRUE", "naïve")


def target_of(ids):
    return DomainSchema("target", len(ids), 1, "its digest", None)


def answers(labels, ids=IDS, classes=CLASSES, **options):
    finder = RowFinder(target_of(ids), dict(enumerate(ids)), [])
    inputs = lines_of(labels, ReadOptions(**options), Encoding.of_numbers(["size"]))
    lines = (pair for own in inputs for pair in zip(own, finder.rows_of(own), strict=True))
    return read_answers(lines, classes, finder.unknown)


def from_text(tmp_path, text, encoding="utf-8", **options):
    """{N} stands for the key of row N."""
    keys = [key_of(target_of(IDS), row) for row in range(len(IDS))]
    (path := tmp_path / "labels.csv").write_bytes(text.format(*keys).encode(encoding))
    return answers(path, **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_file_that_went_through_a_spreadsheet(tmp_path, encoding, separator):
    rows = [
        "ID|Label|key|",
        "04-Mar|True|{4}|",
        "7|5|{0}|",
        "a\\b.png| dog |{1}|",
        "'=x|'=cat|{2}|",
        "1.23457E+18|Not Sure|{3}|",
        "é 5|naïve|{5}|",
        "12.0||{6}|",
        "|||",
    ]
    found = from_text(tmp_path, "\r\n".join(rows).replace("|", separator), encoding)
    assert found == {0: 0, 1: 2, 2: 1, 3: "not sure", 4: 3, 5: 4, 6: ""}


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("id,label,key\n1234567890123450000,Dog,{3}\n", 3),
        ("id,label,key\n45720,Dog,{4}\n", 4),
        ("id,label,key\n12,Dog,\n", 6),
        ("id,label,key\n12,Dog,C minor\n", 6),
        ("key,label\n{1},Dog\n", 1),
    ],
)
def test_a_key_decides_where_there_is_one(tmp_path, text, row):
    assert from_text(tmp_path, text) == {row: 2}


def test_flags_for_the_training_data_do_not_hide_a_querys_columns(tmp_path):
    text = "id,label,key,mine\n12,Dog,{6},05\n"
    assert from_text(tmp_path, text, id_column="name", label_column="kind") == {6: 2}
    assert from_text(tmp_path, text, label_column="mine") == {6: 0}


@pytest.mark.parametrize(
    "text",
    [
        "12,Dog\n007,05\n",
        "name,kind\n12,Dog\n007,05\n",
        "label,id\nDog,12\n05,007\n",
        "file,kind\n12,Dog\n007,05\n12,dog\n12,\n",
    ],
)
def test_a_users_own_file(tmp_path, text):
    assert from_text(tmp_path, text) == {6: 2, 0: 0}


def test_every_form_in_python(tmp_path):
    given = {"12": "Dog", "007": None, "é 5": float("nan"), "3-4": "none of these"}
    frame = pd.DataFrame({"name": given.keys(), "kind": given.values(), "note": "x"})
    frame.to_excel(tmp_path / "labels.xlsx", index=False)
    expected = {6: 2, 0: "", 5: "", 4: "none of these"}
    for labels in (given, pd.Series(given), frame, tmp_path / "labels.xlsx", [{12: "Dog"}, given]):
        assert answers(labels, id_column="name", label_column="kind") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n12,Dog\n13,Dog\n", r"labels.csv, line 3: the id '13' is no row"),
        ("id,label,key\n1.2E+18,Dog,k0123456789\n", "line 2: .* was made for other data"),
        ("id,label,key\n12,Dog,k0123456789ab\n", "was made for other data"),
        ("id,label,key\n12,,{4}\n3-4,Dog,{6}\n", "line 2: has the id '12', but the key of '3-4'"),
        ("id,label,confidence\n12,Dog,0.9\n", "holds the output of predict"),
        ("id,label\n,Dog\n", "line 2: the id '' is no row"),
        ("id,label\n12,Dgo\n", "line 2: 'Dgo' is not a class; give one of '05'"),
        ("id,label\n12,Dog\n007,05\n12,05\n", "line 4: gives '12' the label '05', but .*line 2"),
        ("id,label\n12,Dog\n12,not sure\n", "gives '12' the label 'not sure', but"),
        ("name,kind,note\n12,Dog,x\n", "has no column 'id'; name it so, or give --id-column"),
        ("13,Dog\n12,Dog\n", "line 1: the id '13' is no row"),
        ("id,kind,note\n12,Dog,x\n", "has no column 'label'"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text)


def test_rows_cut_from_the_target_go_by_their_index():
    cut = pd.DataFrame({"size": [0, 1], "label": ["Dog", "05"]}, index=[30, 10])
    for frame in (cut, cut[["label"]]):
        assert answers(frame, ids=[10, 0, 30, 1]) == {2: 2, 0: 0}
    with pytest.raises(InputError, match="has no column 'id'"):  # this index may be its own
        answers(cut.assign(name=["a", "b"]), ids=[10, 0, 30, 1])


def test_the_header_flag_settles_a_first_line_that_is_in_doubt(tmp_path):
    text = "label,Dog\n12,05\n"
    assert from_text(tmp_path, text, ids=["12", "label"], header=False) == {1: 2, 0: 0}


def test_a_name_that_may_be_either_of_two_is_refused():
    assert answers({"07": "Cat"}, ["07", "007"], ("Cat", "cat")) == {0: 0}
    for labels, message in (({"7": "Cat"}, "'7' is no row"), ({"07": "CAT"}, "is not a class")):
        with pytest.raises(InputError, match=message):
            answers(labels, ["07", "007"], ("Cat", "cat"))


def test_classes_may_be_named_as_the_other_answers_are():
    classes = ("NA", "None of these", "unknown")
    given = {0: "NA", 1: "none of these", 2: "(none of these)", 3: "unknown"}
    assert answers(given, range(4), classes) == {0: 0, 1: 1, 2: "none of these", 3: 2}


NAMES = st.text("aB0 1=-+'\",;.é<", min_size=1, max_size=6).filter(
    lambda name: name == name.strip()
)


@given(st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=5, unique_by=lambda pair: pair[0]))
def test_any_names_come_back_from_the_file_that_is_written(tmp_path_factory, pairs):
    ids, classes = [row_id for row_id, _ in pairs], sorted({label for _, label in pairs})
    keyed = ((*pair, key_of(target_of(ids), row)) for row, pair in enumerate(pairs))
    rows = [("id", "label", "key"), *keyed]
    found = from_text(tmp_path_factory.mktemp("any"), as_csv(rows), ids=ids, classes=classes)
    assert found == {place: classes.index(label) for place, (_, label) in enumerate(pairs)}
