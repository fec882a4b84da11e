"""Free text in tables, files and Series: that it is found, and that every row is kept whole."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxts
from jaxts import InputError
from tests.data.tables import inputs_of
from tests.tiny_backbones import reviews

TABLE = reviews(40, 0)
LINES = [
    "Good, but it was far too dear.",
    '"It broke, and they never answered.',
    'The 5" screen is fine; the rest | less so',
    "Rubbish",
    'It says "new", and it is not."',
    "Note: the lid does not close, ever",
]
AWKWARD = ["Cost me 1,200 dollars", "Good food,bad service", "Walmart, Target, Costco all have it"]
AWKWARD += ["3:1", "5 10:30", "Look at this photo.jpg it is great"]


def kinds(inputs):
    return {column.name: column.kind for column in inputs.encoding.columns}


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("said", "this was order {n} of mine", "text"),
        ("said", "THE PARCEL NUMBER {n} NEVER CAME TO US", "text"),
        ("said", "这个手机的电池非常好用{n}", "text"),
        ("title", "Markets Fall {n}", "text"),
        ("said", "we waited for about {few} days", "text"),
        ("who", "Braund{n}, Mr. Owen Harris", None),
        ("where", "{n} Baker Street, London", None),
        ("code", "AB-{n}-x", None),
        ("job", "works in shop {few}", "category"),
        ("answer", "I do not agree with that at all {two}", "category"),
    ],
)
def test_free_text_is_told_from_names_and_categories(name, cell, kind):
    cells = [cell.format(n=n, few=n % 12, two=n % 2) for n in range(60)]
    table = pd.DataFrame({name: cells, "x": np.sin(range(60)), "label": np.arange(60) // 5 % 2})
    assert kinds(inputs_of(table)).get(name) == kind
    assert kinds(inputs_of(table, text_column=name))[name] == "text"


def test_texts_stand_beside_the_other_features():
    table = TABLE.assign(size=np.sin(range(40)), title=TABLE.text[::-1].to_numpy())
    table.loc[3, "text"], table.loc[2, "title"] = None, "N/A"
    inputs = inputs_of([table[:20], table[20:]], table[["title", "size", "text"]][2:4])
    np.testing.assert_array_equal(inputs.source.x[:], table[["size"]])
    assert inputs.target.texts.tolist() == [[table.text[2], ""], ["", table.title[3]]]
    assert inputs.source.texts[25].tolist() == [table.text[25], table.title[25]]
    assert "1 feature and 2 texts" in inputs.description[0]


def test_a_series_is_matched_whatever_its_name_or_index():
    target = TABLE.text[5:8].rename("other")
    for source in (TABLE, (TABLE.text, TABLE.label), [(TABLE.text, TABLE.label)] * 2):
        assert inputs_of(source, target).target.texts[:, 0].tolist() == target.tolist()
    assert len(inputs_of((TABLE.text, TABLE.label), TABLE).oracle) == 40


def test_sentences_and_labels_need_no_header_and_keep_lone_quotation_marks(save):
    for order in (1, -1):
        rows = ["\t".join([line, str(n % 2)][::order]) for n, line in enumerate(LINES)]
        path = save("\n".join(rows) + "\n", "labelled.txt")
        inputs = inputs_of(path, path)
        assert inputs.source.texts[:, 0].tolist() == inputs.target.texts[:, 0].tolist() == LINES
        assert inputs.oracle.labels.tolist() == [0, 1] * 3


@settings(max_examples=100)
@given(st.lists(st.sampled_from(LINES + AWKWARD), min_size=1, max_size=8))
def test_a_file_of_lines_has_one_text_in_each(save, lines):
    path = save("\n".join(lines) + "\n", "lines.txt")
    assert inputs_of(TABLE, path).target.texts[:, 0].tolist() == lines


@given(st.lists(st.sampled_from([*LINES, "two\nlines, in one cell"]), min_size=1), st.booleans())
def test_a_csv_of_one_column_reads_as_pandas_wrote_it(save, texts, header):
    texts = [LINES[0], *texts]
    path = save(pd.Series(texts, name="text").to_csv(index=False, header=header))
    assert inputs_of(TABLE, path).target.texts[:, 0].tolist() == texts


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "cell", ["Nice place.\nGood food, fair prices.", "Nice, really.\nGood, so"]
)
def test_a_cell_of_two_lines_that_could_each_be_a_row_stays_whole(save, order, cell):
    table = TABLE[["text", "label"][::order]].copy()
    table.loc[5, "text"] = cell
    path = save(table.to_csv(index=False))
    assert inputs_of(path, path).source.texts[:, 0].tolist() == table.text.tolist()


def test_lone_quotation_marks_that_could_enclose_a_cell_keep_their_rows(save):
    lines = [
        '"It broke on the first day,no',
        "It is fine so far,yes",
        'I like it at 5",yes',
        "So bad,no",
    ]
    path = save("\n".join(["text,label", *lines]))
    assert len(inputs_of(path, path).source) == 4


@pytest.mark.parametrize(
    ("file", "layout"),
    [
        ("t.tsv", "1\t{}\n2\t{}\n"),
        ("t.txt", "{}\t1\n{}\t2\n"),
        ("t.txt", "{};no\n{};yes\n"),
        ("t.csv", ",0\n0,{}\n1,{}\n"),
        ("t.csv", "Review Text\n{}\n{}\n"),
        ("t.csv", "id,said\n7,{}\n8,{}\n"),
    ],
)
def test_the_one_text_is_found_under_any_name_and_in_any_place(save, file, layout):
    texts = TABLE.text[:2].tolist()
    for source in (TABLE, (TABLE.text, TABLE.label)):
        found = inputs_of(source, save(layout.format(*texts), file)).target
        assert found.texts[:, 0].tolist() == texts


@pytest.mark.parametrize(
    ("file", "content", "note"),
    [
        ("t.txt", "It was cold.\n\nWe loved it.\n", "rows with no value, as on line 2"),
        ("t.csv", "A report\n\ntext\nWe loved it.\nSo so\n", "left out the title above line 3"),
        ("t.csv", "How was your stay?\nWe loved it.\n", "its first row is taken as a text"),
    ],
)
def test_what_moves_the_rows_numbers_gets_a_note(save, file, content, note):
    assert note in jaxts.describe(TABLE, save(content, file))


@pytest.mark.parametrize("form", [pd.Series, np.array, pd.array])
def test_a_few_short_texts_in_any_array(form):
    texts = ["Great phone!", "Bad battery.", "Love it", "Broke quickly"]
    inputs = inputs_of((form(texts), [1, 0, 1, 0]), pd.Series([5, "so so"]))
    assert [*inputs.source.texts[:, 0], *inputs.target.texts[:, 0]] == [*texts, "5", "so so"]


def test_lines_take_their_labels_from_another_file(save):
    source = save("\n".join(LINES), "source.txt"), save("a\nb\n" * 3, "labels.txt")
    assert inputs_of(source, TABLE.text).source.texts[:, 0].tolist() == LINES


def test_another_text_is_other_data():
    changed = TABLE.assign(text=TABLE.text.str.replace("phone", "meal"))
    assert inputs_of(TABLE).source.sha256 != inputs_of(changed).source.sha256


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        (TABLE, LINES[:1], {}, "put them in a pandas Series"),
        (TABLE, ["so very long " * 900], {}, "put them in a pandas Series"),
        (
            TABLE,
            pd.Series(["ok", "bad \ud83d x"], dtype=object),
            {},
            "x' holds half of a character",
        ),
        (TABLE, pd.DataFrame({"stars": [1.5, 2]}), {}, "lacks the source's text, 'text'"),
        (TABLE, np.zeros((3, 8, 8)), {}, "holds images, but source has free text"),
        (TABLE, np.zeros((3, 384)), {}, "has 384 columns"),
        ([TABLE, (np.zeros((2, 1)), ["no", "yes"])], TABLE, {}, "holds only numbers"),
        (TABLE, TABLE, {"text_column": "txt"}, "has no column 'txt'"),
        (TABLE, TABLE, {"text_column": "text", "categorical": "text"}, "both as categorical"),
    ],
)
def test_what_cannot_be_text_gets_a_short_message(source, target, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        jaxts.describe(source, target, **options)
    assert len(str(refusal.value)) < 250
