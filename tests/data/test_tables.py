import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts import InputError
from jaxts.data.reading import read

CLEAN = "a,b,c,label\n1.5,2,0.125,7\n-3,4,5e-3,8\n"
X = [[1.5, 2, 0.125], [-3, 4, 0.005]]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def load(text, labels="required", file="t.csv", **options):
        (folder / file).write_bytes(text.encode())
        return read(folder / file, name="unused", labels=labels, **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Trial 3,,,\nSaved:,2024-01-01,,\n\n" + CLEAN,
        '"Two\nlines"\n' + CLEAN,
        "# " + CLEAN,
        ",a,b,c,label\n0,1.5,2,0.125,7.0\n1,-3,4,0.005,8.0\n",
        ",a,b,c,label\n,1.5,2,0.125,7\n,-3,4,0.005,8\n",
        "Unnamed: 0,Class,a,b,c\n0,7,1.5,2,0.125\n1,8,-3,4,0.005",
        'a,b,c,label\n"1,5",2,"0,125",7\n-3,4,"0,005",8\n',
        "a;b;c;label\n1,5;2;0,125;7,0\n-3;4;0,005;8,0\n",
    ],
)
def test_a_saved_spreadsheet_reads_like_a_clean_table(load, text):
    table = load(text)
    assert (table.x.tolist(), table.labels.tolist(), table.columns) == (X, [7, 8], ("a", "b", "c"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\n1,,3,7\n", "line 5, column 'b' is blank"),
        (CLEAN + "1,red,3,7\n", "line 4, column 'b' holds 'red'"),
        (CLEAN + "1,1e39,3,7\n", "line 4, column 'b' .* too large"),
        (CLEAN + "1,2,3,\n", "line 4, column 'label' has no label"),
        (CLEAN + "1,2,3,0.5\n", "line 4, column 'label' is 0.5"),
        (CLEAN + "1,2,3,7,9\n", "line 4 has 5 cells, but line 1 has 4"),
        (CLEAN + "1,2\n", "line 4 has 2 cells"),
        (CLEAN + '"1,234",2,3,7\n', "line 4 holds '1,234', whose comma may"),
        ("a;b;label\n1,5;1.234;7\n", "line 2 holds '1,5', whose comma may"),
        (CLEAN.replace("b,c", "a,c"), "the header repeats 'a'"),
        (CLEAN.replace("b,c", ",c"), "column 2 has values but no name"),
        (CLEAN.replace("c,", "class,"), "any of 'class', 'label' could be the label"),
        ("x,y\n1,2\n", "needs labels, .* --label-column"),
        ("5.1,3.5,1.4,setosa\n4.9,3,1.4,setosa\n", "has no header"),
        ("a,b,label\n", "has no rows"),
    ],
)
def test_a_faulty_table_gets_a_message_that_names_the_place(load, text, message):
    with pytest.raises(InputError, match=rf"t\.csv: {message}"):
        load(text)


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.integers(-9, 9), st.text('a ,;"\né', max_size=5))),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_back(load, rows, marks, index):
    frame = pd.DataFrame([(0.5, 1, "x"), *rows], columns=["a", "b", "kind"])
    frame["kind"] = "<" + frame["kind"] + ">"
    table = load(frame.to_csv(sep=marks[0], decimal=marks[1], index=index), label_column="kind")
    np.testing.assert_allclose(table.x, frame[["a", "b"]], rtol=1e-10, atol=1e-30)
    assert table.labels.tolist() == frame["kind"].tolist()


@pytest.mark.parametrize("use", ["optional", "ignored"])
@pytest.mark.parametrize("ending", [",", "", ",?", ",0.5"])
def test_labels_never_stop_a_target_or_become_a_feature(load, use, ending):
    text = f"a,b,kind\n1,2{ending}\n3,4,1\n"
    for options in ({"label_column": "kind"}, {"columns": ("a", "b")}):
        table = load(text, use, **options)
        assert (table.x.tolist(), table.labels) == ([[1, 2], [3, 4]], None)
        assert table.notes


def test_a_target_needs_only_the_sources_columns(load):
    table = load("ID,note,b,y,a\n007,,1,2,3\n08,hi,4,5,6\n", "optional", columns=("a", "y", "b"))
    assert (table.x.tolist(), table.ids) == ([[3, 2, 1], [6, 5, 4]], ["007", "08"])
    assert "'note'" in table.notes[-1]
    with pytest.raises(InputError, match="lacks these columns of the source: 'z'"):
        load(CLEAN, "optional", columns=("a", "z"))
    with pytest.raises(InputError, match="has no column 'kind'; it has 'a', 'b'"):
        load(CLEAN, label_column="kind")


def test_a_first_row_of_numbers_is_a_header_only_with_a_reason(load):
    assert load("400,410\n1,2\n", "optional").x.tolist() == [[400, 410], [1, 2]]
    assert load("400,410\n1,2\n", "optional", columns=("410", "400")).x.tolist() == [[2, 1]]
    assert load("400,410,label\n1,2,3\n").columns == ("400", "410")
    assert load(pd.DataFrame(X).to_csv(), "optional").x.tolist() == X


def test_frames_and_parquet(tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2], "on": [True, False], "n": pd.array([3, 4], "Int64")})
    frame["kind"], frame.index = pd.Categorical(["x", "y"]), pd.Index(["p", "q"], name="key")
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, tmp_path / "t.parquet"):
        table = read(data, name="t", labels="required", label_column="kind", id_column="key")
        assert table.x.tolist() == [[1.5, 1, 3], [2, 0, 4]]
        assert (table.labels.tolist(), table.ids) == (["x", "y"], ["p", "q"])
    labelled = frame.rename(columns={"kind": "label"})
    assert read((labelled, [0, 1]), name="t", labels="required").columns == ("a", "on", "n")
    for column in (pd.to_datetime(["2024-01-01"] * 2), pd.array([None, 1], "Int64"), [[1], [2]]):
        with pytest.raises(InputError, match="t: row 0, column 'n'"):
            read(labelled.assign(n=column), name="t", labels="required")


def test_svmlight_indices_mean_the_same_in_every_file(load):
    source = load("+1 0:1 2:3 # a.jpg\r\n\n-1 qid:4 1:2\n-1\n", file="s.txt")
    assert source.x[:].tolist() == [[1, 0, 3], [0, 2, 0], [0, 0, 0]]
    assert source.labels.tolist() == [1, -1, -1]
    for text in ("1:5\n", "? 1:5\n1 0:0", "1,2 1:5\n"):
        target = load(text, "optional", file="t.svmlight").with_columns(None, 3, "s")
        assert (target.x[:1].tolist(), target.labels) == ([[0, 5, 0]], None)
    assert source.widened(5).x[:1].tolist() == [[1, 0, 3, 0, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1000000000:1", "limit of 262,144"),
        ("1 99999999999999999999:1", "limit of 262,144"),
        ("1 2:nan", "NaN"),
        ("1 2:1,5", "1,5"),
        ("1 2:1 1:1", "sorted"),
        ("2:1", "has no label"),
        ("a.jpg 1", "cannot be read as svmlight"),
    ],
)
def test_a_faulty_svmlight_line_is_named(load, line, message):
    with pytest.raises(InputError, match=rf"s\.txt: line 3 (?=.*{message})"):
        load(f"1 1:1\n\n{line}\n2 1:1\n", file="s.txt")
