import numpy as np
import pytest

from jaxts import InputError
from jaxts.data.inputs import read_inputs


def test_svmlight_indices_mean_the_same_in_every_file(load):
    source = load("+1 0:1 2:3 # a.jpg\r\n\n-1 qid:4 1:2\n-1\n", file="s.txt")
    assert source.x[:].tolist() == [[1, 0, 3], [0, 2, 0], [0, 0, 0]]
    assert source.labels.tolist() == [1, -1, -1]
    for text in ("1:5\n", "? 1:5\n1 0:0", "0.5 1:5\n"):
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


def test_a_dense_file_that_counts_from_one_lines_up_with_other_formats(tmp_path):
    (path := tmp_path / "s.dat").write_text("1 1:5 2:6\n2 1:7 2:8\n")
    rows = np.array([[5.0, 6], [7, 8]])
    for source, target in (
        (path, rows),
        ((rows, [1, 2]), path),
        ([path, (rows, [1, 2])], [rows, path]),
    ):
        inputs = read_inputs(source, target)
        assert inputs.source.x[:2].tolist() == inputs.target.x[:][-2:].tolist() == rows.tolist()
