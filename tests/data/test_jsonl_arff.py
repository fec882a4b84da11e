"""JSON Lines and ARFF, against the frames that they were written from and SciPy's reader."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
import scipy.io.arff
from hypothesis import given
from hypothesis import strategies as st

from jaxts import InputError
from jaxts.data.answer_lines import lines_of
from jaxts.data.options import NO_OPTIONS
from jaxts.data.reading import read
from jaxts.data.tables.encoding import Encoding
from tests.data.tables import by_name, inputs_of

FRAME = pd.DataFrame(
    {
        "id": ["007", "7", "1e3"],
        "dry weight": [1.234, None, -3.5],
        "city": ["Köln", "São Paulo, SP", "L'Aquila"],
        "class": ["007", "7", "007"],
    }
)
HEAD = "@relation r\n@attribute a numeric\n@attribute class {x,z}\n@data\n"
FILES = {
    "t.jsonl": FRAME.to_json(orient="records", lines=True),
    "t.NDJSON.gz": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "t.arff": """% Someone's remark
        @RELATION 'made up'
        @ATTRIBUTE id STRING
        @attribute 'dry weight' REAL
        @attribute city{Köln,'São Paulo, SP','L\\'Aquila'}
        @attribute "class" {007,7}

        @DATA
        007,1.234,Köln,007
        % another
        7, ?, "São Paulo, SP", 7
        1e3,-3.5,'L\\'Aquila',007
    """,
}


@pytest.mark.parametrize("file", FILES)
def test_a_file_reads_as_the_frame_that_it_holds(save, file):
    path, expected = save(FILES[file], file), inputs_of(FRAME).source
    inputs = inputs_of(path, path)
    for found in (inputs.source, inputs.oracle, inputs_of(FRAME, path).oracle):
        assert (found.ids, found.labels.tolist()) == (["007", "7", "1e3"], ["007", "7", "007"])
        assert by_name(found) == by_name(expected)


def test_long_ids_stay_whole_beside_a_row_that_lacks_one(save):
    lines = [f'{{"id": {2**60 + row}, "a": {row}, "label": {row}}}' for row in range(2)]
    path = save("\n".join([*lines, '{"a": 5, "label": 0}']), "t.jsonl")
    assert inputs_of(path, path).target.ids == [str(2**60), str(2**60 + 1), ""]


@pytest.mark.parametrize("file", FILES)
def test_a_file_gives_labels_by_id(save, file):
    path, rows = save(FILES[file], file), FRAME.drop(columns="class").iloc[[1, 0, 2]]
    rows = rows.reset_index(drop=True)
    assert inputs_of((rows, path), rows).source.labels.tolist() == ["7", "007", "007"]
    (lines,) = lines_of(path, NO_OPTIONS, Encoding(()))
    answers = [(line.id, line.label) for line in lines]
    assert answers == [*zip(FRAME["id"], FRAME["class"], strict=True)]


def test_json_may_nest_objects_hold_lists_and_lack_keys(load):
    text = '{"size": {"w": 1}, "v": [1, 2], "label": true}\n\n{"label": false, "v": [3, 4]}\n'
    table = load(text, file="t.jsonl", keep_column="size.w")
    assert table.labels.tolist() == [1, 0]
    assert by_name(table) == {
        **{"v[0]": [1, 3], "v[1]": [2, 4]},
        **{"size.w": [1, 1], "size.w is blank": [0, 1]},
    }


@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.sampled_from("xz")), min_size=1, max_size=9))
def test_arff_reads_as_in_scipy(load, rows):
    text = HEAD + "".join(f"{number!r},{label}\n" for number, label in rows)
    expected = scipy.io.arff.loadarff(io.StringIO(text))[0]
    table = load(text, file="t.arff", keep_column="a", decimal=",")
    np.testing.assert_array_equal(table.x[:, 0], expected["a"])
    assert table.labels.tolist() == expected["class"].astype(str).tolist()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("t.jsonl", '{"a": 1}\n\n{"a": \n', "line 3: cannot be read as a JSON object"),
        ("t.jsonl", '[{"a": 1}]', "line 1: cannot be read as a JSON object"),
        ("t.jsonl", '{"a": 1, "label": 1}\n\n{"a": 2}', "line 3, column 'label' has no label"),
        ("t.jsonl", "\n", "holds no rows"),
        ("t.arff", HEAD + "1,x\n1,5,z\n", "line 6: .* 3 values for 2 attributes"),
        ("t.arff", HEAD + "{0 1,1 z}\n", "line 5: .* sparse"),
        ("t.arff", HEAD + "1,x\n2,?\n", "line 6, column 'class' has no label"),
        ("t.arff", HEAD, "holds no rows"),
        ("t.arff", "a,label\n1,x\n", "holds no rows with named columns"),
    ],
)
def test_a_faulty_file_gets_a_message_that_names_the_line(save, file, text, message):
    with pytest.raises(InputError, match=f"{file}: {message}"):
        read(save(text, file), name="t", labels="required")
