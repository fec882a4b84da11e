"""An answer reaches its own row or is refused."""

import contextlib
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxts import InputError
from jaxts.data.answer_lines import lines_of
from jaxts.data.answers import read_answers
from jaxts.data.inputs import read_inputs
from jaxts.data.options import ReadOptions
from jaxts.data.schema import DomainSchema
from jaxts.data.spreadsheets import as_csv
from jaxts.data.tables.encoding import Encoding
from jaxts.store.identity import RowFinder, key_of, row_ids

ROWS = 60
CLASSES = [f"class {n}" for n in range(ROWS)]  # one for each row, so any mix-up shows
TABLE = pd.DataFrame({"size": np.sqrt(np.arange(ROWS)), "label": CLASSES})
SOURCE = pd.DataFrame({"size": [0.5, 1.5, 2.5], "label": ["a", "b", "a"]})
INDEXES = {
    "numbers": range(ROWS),
    "from one": range(1, ROWS + 1),
    "long": [4000123412341000 + n for n in range(ROWS)],
    "longer": [str(1234567890123456000 + 500 * n) for n in range(ROWS)],
    "sections": [f"{n // 20 + 1}.{n % 20 + 1}" for n in range(ROWS)],
    "padded": [str(n // 3).zfill(n % 3 + 2) for n in range(ROWS)],
    "like dates": [f"{n // 12 + 1}-{n % 12 + 1}" for n in range(ROWS)],
    "fractions": np.arange(ROWS) / 8,
    "days": pd.date_range("2024-01-01", periods=ROWS),
    "pairs": pd.MultiIndex.from_product([pd.date_range("2024-01-01", periods=20), [*"abc"]]),
    "named": pd.Index(range(ROWS, 0, -1), name="customer_id"),
    "repeated": [*range(ROWS // 2)] * 2,
}
EDITS = {
    "filter": lambda table, seed: table.sample(frac=0.8, random_state=seed).sort_index(),
    "shuffle": lambda table, seed: table.sample(frac=1, random_state=seed),
    "reset": lambda table, seed: table.reset_index(drop=True),
}


@st.composite
def targets(draw):
    table = TABLE.set_axis(INDEXES[draw(st.sampled_from(sorted(INDEXES)))])
    for edit in draw(st.lists(st.sampled_from(sorted(EDITS)), max_size=3)):
        table = EDITS[edit](table, draw(st.integers(0, 99)))
    return table


def opened(table):
    """The table's ids and keys, and a function that reads answers for it."""
    target = read_inputs(SOURCE, table[["size"]]).target
    schema, ids = DomainSchema.of(target), row_ids(target)
    finder = RowFinder(schema, dict(enumerate(ids)), [])

    def read(labels):
        (lines,) = lines_of(labels, ReadOptions(), Encoding.of_numbers(["size"]))
        pairs = zip(lines, finder.rows_of(lines), strict=True)
        return {row: CLASSES[k] for row, k in read_answers(pairs, CLASSES, finder.unknown).items()}

    return ids, [key_of(schema, row) for row in range(len(ids))], read


def through_a_spreadsheet(cell):
    text = str(cell)
    if date := re.fullmatch(r"(\d+)-(\d+)", text):
        return f"{date[2]:0>2}/{date[1]:0>2}/2027"
    if text.isdigit():
        return str(int(text[:15].ljust(len(text), "0")))
    return f"{float(text):g}" if re.fullmatch(r"\d+\.\d+", text) else text


ASKED = st.lists(st.integers(0, 29), min_size=1, max_size=20, unique=True)


@settings(max_examples=100)
@given(targets(), ASKED)
def test_answers_from_pandas(table, rows):
    ids, _, read = opened(table)
    asked, truth = [ids[row] for row in rows], table.label.to_list()
    right = {row: truth[row] for row in rows}
    assert read(dict(zip(map(str, asked), right.values(), strict=True))) == right
    if table.index.is_unique and not (table.index.dtype == int and table.index.max() > 1e15):
        assert read(table.label.loc[asked]) == read(table.loc[asked]) == right
    for answers in (lambda: table.label.iloc[asked], lambda: table.label.iloc[rows]):
        with contextlib.suppress(ValueError, IndexError, TypeError):
            assert all(truth[row] == label for row, label in read(answers()).items())


@settings(max_examples=100)
@given(targets(), ASKED, st.randoms(use_true_random=False))
def test_answers_from_a_spreadsheet(tmp_path_factory, table, rows, random):
    (ids, keys, read), truth = opened(table), table.label.to_list()
    path, right = tmp_path_factory.mktemp("sheet") / "a.csv", {row: truth[row] for row in rows}
    columns = {
        "id": [through_a_spreadsheet(ids[row]) for row in rows],
        "label": [*right.values()],
        "key": [keys[row] for row in rows],
    }

    def read_columns(columns):
        path.write_text(as_csv([columns, *zip(*columns.values(), strict=True)]))
        return read(path)

    assert read_columns(columns) == right
    without_keys = {name: columns[name] for name in ("id", "label")}
    with_ids_moved = columns | {"id": random.sample(columns["id"], len(rows))}
    for own in (without_keys, with_ids_moved):
        with contextlib.suppress(InputError):
            assert read_columns(own) == right

    read_columns(columns)
    with pytest.raises(InputError, match="was made for other data"):
        opened(table.assign(size=table["size"] + 1))[2](path)


@pytest.mark.parametrize("kind", ["long", "sections"])
def test_a_file_without_keys_is_read_if_it_shows_that_nothing_was_rounded(tmp_path, kind):
    table = TABLE.set_axis(INDEXES[kind])
    read = opened(table)[2]
    table.label.rename_axis("id").to_csv(tmp_path / "all.csv")
    assert read(tmp_path / "all.csv") == dict(enumerate(CLASSES))
    table.label.iloc[:1].rename_axis("id").to_csv(tmp_path / "one.csv")
    with pytest.raises(InputError, match=r"may also be .*, rounded by a spreadsheet"):
        read(tmp_path / "one.csv")


def test_an_id_that_repeats_names_no_row():
    with pytest.raises(InputError, match=r"'7' belongs to several rows .* '7 \(row 7\)'"):
        opened(TABLE.set_axis(INDEXES["repeated"]))[2]({7: CLASSES[7]})


def test_parts_of_one_frame_keep_their_index():
    parts = [TABLE[["size"]][:20], TABLE[["size"]][40:]]
    assert read_inputs(SOURCE, parts).target.ids == [*range(20), *range(40, 60)]


def test_labels_whose_index_is_in_another_order_are_refused():
    x, y = SOURCE[["size"]], SOURCE.label
    for pair in ((x[::-1], y), (x, y[::-1])):
        with pytest.raises(InputError, match="y has the index of x in another order"):
            read_inputs(pair, x)
    assert read_inputs((x[1:], y[1:].reset_index(drop=True)), x).source.labels.tolist() == [
        "b",
        "a",
    ]
