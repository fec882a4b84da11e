"""Tables as people and programs save them."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts import InputError
from jaxts.data.formats.records import is_filled, records
from jaxts.data.formats.text import Text, read_text
from jaxts.data.reading import read
from tests.data.tables import by_name, inputs_of

CLEAN = "a,b,c,label\n1.5,2,0.125,7\n-3,4,5e-3,8\n"
X = [[1.5, 2, 0.125], [-3, 4, 0.005]]


def assert_clean(table):
    assert (table.x.tolist(), table.labels.tolist(), table.columns) == (X, [7, 8], ("a", "b", "c"))


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("7\n", "7,\n").replace("8\n", "8,\n"),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace("7\n", "7\n,,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Trial 3,,,\nSaved:,2024-01-01,,\n\n" + CLEAN,
        '"Two\nlines"\n' + CLEAN,
        "# " + CLEAN,
        CLEAN + "Source: our survey\n",
        ",a,b,c,label\n0,1.5,2,0.125,7.0\n1,-3,4,0.005,8.0\n",
        ",a,b,c,label\n,1.5,2,0.125,7\n,-3,4,0.005,8\n",
        "a,,b,c,label\n1.5,,2,0.125,7\n-3,,4,0.005,8\n",
        "Unnamed: 0,Class,a,b,c\n0,7,1.5,2,0.125\n1,8,-3,4,0.005",
        'a,b,c,label\n"1,5",2,"0,125",7\n-3,4,"0,005",8\n',
        "a;b;c;label\n1,5;2;0,125;7,0\n-3;4;0,005;8,0\n",
        '"a" "b" "c" "label"\n"1" 1.5 2 0.125 "7"\n"2" -3 4 0.005 "8"\n',  # R's write.table
        "a,b,c,label\n$1.50,2,12.5%,7\n($3.00),4,0.5 %,8\n",
        "a;b;c;label\n1,50 €;2;0,125;7\n−3,00 €;4;0,005;8\n",
    ],
)
def test_a_saved_spreadsheet_reads_like_a_clean_table(load, text):
    assert_clean(load(text))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("t.csv.gz", gzip.compress(CLEAN.encode())),
        ("t.CSV.BZ2", bz2.compress(CLEAN.encode())),
        ("t.tsv.xz", lzma.compress(CLEAN.replace(",", "\t").encode("utf-16"))),
        ("t.zip", zipped(**{"t.csv": CLEAN, "__MACOSX/._t.csv": "\0"})),
        ("t.data", CLEAN),
        ("t.txt", CLEAN.encode("utf-16")),
        (
            "t.xlsx",
            workbook(
                data=[["Trial 3"], [], [None, *"abc", "label"], [None, *X[0], 7], [None, *X[1], 8]]
            ),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[:6] else "",
)
def test_other_containers_read_like_a_clean_table(load, file, content):
    assert_clean(load(content, file=file))


@pytest.mark.parametrize("label", ["café", "São Paulo", "5 µm", "£5", "“Größe” – €"])
@pytest.mark.parametrize("charset", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_western_letters_survive(load, label, charset):
    text = "a,label\n" + "1,x\n2,x\n" * 1_500 + f"2,{label}\n" + "1,x\n" * 300
    assert load(text.encode(charset)).labels[3_000] == label


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_utf_8_is_never_taken_for_a_code_page(save, text):
    assert read_text(save(f"{text},a")).content.decode() == f"{text},a"


def test_another_code_page_gets_a_note_and_has_a_flag(load):
    content = "a,label\n1,кот\n2,пёс\n".encode("cp1251")
    assert "--charset" in load(content).notes[0]
    assert load(content, charset="cp1251").labels.tolist() == ["кот", "пёс"]


@pytest.mark.parametrize(
    "charset", ["iso-2022-jp", "shift_jis", "gbk", "hz", "utf-7", "utf-16-le", "utf-32-be", "utf-8"]
)
@pytest.mark.parametrize("large_bytes", [0, 2**22])
def test_a_charset_that_the_user_names_is_used(load, monkeypatch, charset, large_bytes):
    monkeypatch.setattr("jaxts.data.formats.text._LARGE_BYTES", large_bytes)
    table = load("a,label\n1,猫\n2,犬\n".encode(charset), charset=charset)
    assert (table.labels.tolist(), table.notes) == (["猫", "犬"], ())


def test_a_named_charset_must_fit_unless_the_file_states_its_own(load):
    text = "label,a\nкот,1\nпёс,2\n"
    for stated in ("utf-8-sig", "utf-16"):
        assert load(text.encode(stated), charset="cp1251").labels.tolist() == ["кот", "пёс"]
    with pytest.raises(InputError, match=r"t\.csv: cannot be read as text in utf-8"):
        load(text.encode("cp1251"), charset="utf-8")


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("header", [slice(None), slice(1, None)])
def test_lines_that_are_each_one_cell_get_that_as_the_cause(load, separator, header):
    lines = CLEAN.replace(",", separator).splitlines()[header]
    files = {
        "t.csv": "".join(f'"{line}"\n' for line in lines),
        "t.xlsx": workbook(data=[[line] for line in lines]),
    }
    for file, content in files.items():
        with pytest.raises(InputError, match=r"each row is a single cell, .* quotation marks"):
            load(content, file=file)


def test_one_column_may_hold_decimal_commas(load):
    assert load('"1,5"\n"2,25"\n', "optional").x.tolist() == [[1.5], [2.25]]


@pytest.mark.parametrize("cell", ["north\n", "north\n,\nsouth", "\n , \n\nx"])
def test_only_a_blank_row_gets_the_note_on_blank_rows(load, cell):
    text = f'a,label,place,zone\n1,7,"{cell}",\n2,8,east,a\n'
    assert load(text).notes == ()
    (note,) = load(f"{text},,,\n3,7,east,a\n").notes
    assert note.endswith(f"left out rows with no value, as on line {text.count(chr(10)) + 1}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\n1,red,3,7\n", "line 5, column 'b' holds 'red', .* --categorical"),
        (CLEAN + "1,1e39,3,7\n", "line 4, column 'b' .* too large"),
        (CLEAN + "1,inf,3,7\n", "line 4, column 'b' .* infinite"),
        (CLEAN + "1,2,3,\n", "line 4, column 'label' has no label"),
        (CLEAN + "1,2,3,0.5\n", "line 4, column 'label' is 0.5"),
        (CLEAN + "1,2,3,7,9\n", "line 4 has 5 cells, but line 1 has 4"),
        (CLEAN + "1,2\n", "line 4 has 2 cells"),
        ("label,a,b\n7,1,2\n8,3\n", "line 3 has 2 cells"),
        (CLEAN + '"1,5",2,3,7\n', "line 4, column 'a' holds '1,5', which has another decimal mark"),
        (CLEAN + '"1,2,3,7\n1,2,3,8\n1,2\n', "line 6 has 2 cells"),
        ("a,label\n$1,7\n€2,8\n", "line 3, .* another currency"),
        (CLEAN.replace("b,c", "a,c"), "the header repeats 'a'"),
        (CLEAN.replace("b,c", ",c"), "column 2 has values but no name"),
        (CLEAN.replace("c,", "class,"), "any of 'class', 'label' could be the label"),
        ("x,y\n1,2\n", "needs labels, .* --label-column"),
        ("5.1,3.5,1.4,setosa\n4.9,3,1.4,setosa\n", "has no header; .* --label-column 4"),
        ("a,b,label\n", "has no rows"),
        (" \n", "is empty"),
        ("a\0b", "is not text"),
    ],
)
def test_a_faulty_table_gets_a_message_that_names_the_place(load, text, message):
    with pytest.raises(InputError, match=rf"t\.csv: {message}"):
        load(text)


@pytest.mark.parametrize(
    ("separator", "cell"), [(";", "1.234"), ("\t", "1.234"), (";", "1,234"), (",", '"1,234"')]
)
def test_a_mark_that_may_group_thousands_needs_a_flag_or_another_cell(load, separator, cell):
    text, mark = f"n|m|label\n{cell}|1|7\n987|{{}}|8\n".replace("|", separator), cell.strip('"')[1]
    with pytest.raises(
        InputError, match=r"line 2, column 'n' .* decimals or thousands; give --decimal"
    ):
        load(text.format(2))
    other = ",."[mark == ","]
    assert load(text.format(2), decimal=mark).x[:, 0].tolist() == [1.234, 987]
    assert load(text.format(2), decimal=other).x[:, 0].tolist() == [1234, 987]
    assert load(text.format(f'"2{other}5"')).x.tolist() == [[1234, 1], [987, 2.5]]


def test_the_flag_for_the_decimal_mark_beats_other_columns(load):
    table = load("d;v;label\n1.234;1.1;7\n987;2.0;8\n", decimal=",")
    assert table.x.tolist() == [[1234, 1.1], [987, 2]]


def test_a_header_like_a_row_is_told_by_its_label_or_by_a_flag(load):
    rows = "1,2,x\n3,4,z\n" * 5
    with pytest.raises(InputError, match=r"line 1 may be a header .* --header or --no-header"):
        load("400,410,kind\n" + rows, label_column=-1)
    assert [
        len(load("400,410,kind\n" + rows, label_column=3, header=h)) for h in (True, False)
    ] == [10, 11]
    assert len(load("smoker,job,kind\n" + "smoker,A,x\nnot,B,z\n" * 5, label_column=3)) == 10
    assert len(load("cap,poison\n" + "a,poison\nb,edible\n" * 5, label_column="poison")) == 10


@pytest.mark.parametrize(
    "text", ['1 2.5   3 4\t"a b"\n5 6.5   7 8\t"c"\n', "1\t2.5\t3\t4\t0\n5\t\t6.5\t7\t8\t1\n"]
)
def test_numbers_aligned_by_any_gaps(load, text):
    assert load(text, label_column=-1).x.tolist() == [[1, 2.5, 3, 4], [5, 6.5, 7, 8]]


def test_one_row_to_predict_takes_the_sources_decimal_mark(save):
    source = save("n;label\n1.234,5;7\n9;8\n", "s.csv")
    assert inputs_of(source, save("n;label\n2.500;\n")).target.x.tolist() == [[2500]]
    assert inputs_of(source, save("n\tlabel\n2.500\t\n")).target.x.tolist() == [[2.5]]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "remarks", [('"odd', '15" wide'), ('"odd', 'ends"'), ('"odd', "fine"), ('"A" b', '"x|y"')]
)
def test_a_stray_quotation_mark_costs_no_row(load, separator, remarks):
    cells = ["fine"] * 700
    cells[600], cells[650] = remarks
    text = "a|note|label\n" + "".join(f"{i % 9}|{cell}|{i % 2}\n" for i, cell in enumerate(cells))
    table = load(text.replace("|", separator), ignore_column="note")
    assert table.x[:, 0].tolist() == [i % 9 for i in range(700)]


def test_stray_quotation_marks_on_the_last_lines_cost_no_row(load):
    table = load('a,note,label\n1,x,7\n2,"odd,8\n3,ends",7\n', ignore_column="note")
    assert table.x.tolist() == [[1], [2], [3]]


@given(
    st.lists(st.lists(st.text('a ,;"\n', max_size=5), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_are_split_as_the_csv_module_wrote_them(rows, separator, quoting):
    rows = [["p", "q"], *([f"<{cell}>" for cell in cells] for cells in rows)]
    csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    text = Text(Path("t.csv"), file.getvalue().replace("\r", "").encode())
    assert [cells for _, cells in records(text, separator) if is_filled(cells)] == rows


def test_a_long_cell_of_several_lines_is_one_cell(load):
    assert load(f'a,note,label\n1,"{"x, " * 70_000}\ny",7\n2,,8\n', ignore_column=2).x.tolist() == [
        [1],
        [2],
    ]


def test_a_late_cell_of_another_type_is_read_as_an_early_one_would_be(load):
    text = "a;b;label\n" + "1,5;2;7\n" * 700_000 + "1.234;3,5;8\n"
    assert load(text, keep_column=[1, 2]).x[[0, -1]].tolist() == [[1.5, 2], [1234, 3.5]]
    with pytest.raises(InputError, match="line 700003 has 2 cells"):
        load(text.replace("a;b;label", "a;label;b") + "1;7\n")


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.integers(-9, 9), st.text('a ,;"\né', max_size=5))),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_back(load, rows, marks, index):
    frame = pd.DataFrame([(0.5, 1, "x"), *rows], columns=["a", "b", "kind"])
    frame["kind"] = "<" + frame["kind"] + ">"
    text = frame.to_csv(sep=marks[0], decimal=marks[1], index=index)
    table = load(text, label_column="kind", keep_column=["a", "b"])
    np.testing.assert_allclose(table.x, frame[["a", "b"]], rtol=1e-10, atol=1e-30)
    assert table.labels.tolist() == frame["kind"].tolist()


def test_rows_of_units_and_of_totals_are_left_out_with_a_note(load):
    table = load(CLEAN.replace("label\n", "label\nkg,-,m/s,\n") + "Total,6,0.13,\n,,,\n")
    assert_clean(table)
    assert len(table.notes) == 2
    assert len(load("kind,a,label\nTotal,1,7\nPart,2,8\nTotal,3,8\n")) == 3


def test_a_first_row_is_a_header_only_with_a_reason(load, save):
    assert load("400,410\n1,2\n", "optional").x.tolist() == [[400, 410], [1, 2]]
    assert load("400,410,label\n1,2,3\n").columns == ("400", "410")
    assert load(pd.DataFrame(X).to_csv(), "optional").x.tolist() == X
    source = save("410,400,label\n1,2,3\n2,1,4\n", "s.csv")
    assert inputs_of(source, save("400,410\n1,2\n")).target.x.tolist() == [[2, 1]]
    for rows in ("39, State, Male, low\n50, Self, Male, high\n", "e,x,s\np,x,y\ne,b,s\n"):
        assert len(load(rows, label_column=-1, categorical=2)) == rows.count("\n")
    assert len(load("odor,cap,safe\ne,x,s\np,x,y\ne,b,s\n", label_column=3)) == 3


def test_a_workbook_with_several_tables_needs_a_sheets_name(save):
    rows = [
        ["when", "on", "label"],
        [datetime.date(1970, 1, 3), True, 7],
        [datetime.datetime(1970, 1, 3, 12), False, 8],
    ]
    path = save(workbook(notes=[["read me"]], old=rows[:2], new=rows), "t.xlsx")
    with pytest.raises(InputError, match=r"'old', 'new' could be the table; .* t\.xlsx:old"):
        read(path, name="t", labels="required")
    assert read(f"{path}:new", name="t", labels="required").x.tolist() == [[2, 1], [2.5, 0]]


def with_formulas(*cells, computed_later=True):
    """A workbook whose column b has formulas, with these attributes and stored values."""
    rows = [["a", "b", "label"], [1, "=A2", 7], [2, "=A3", 8]]
    with zipfile.ZipFile(io.BytesIO(workbook(data=rows))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for row, (attributes, value) in enumerate(cells, 2):
        cell = f'<c r="B{row}"{attributes}><f>A{row}</f>{value}</c>'
        sheet = "xl/worksheets/sheet2.xml"
        parts[sheet] = re.sub(f'<c r="B{row}".*?</c>', cell, parts[sheet])
    if not computed_later:
        parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace('fullCalcOnLoad="1"', "")
    return zipped(**parts)


ZERO, FIVE = ("", "<v>0</v>"), ("", "<v>5</v>")


@pytest.mark.parametrize(
    ("cells", "line"), [([], 2), ([FIVE], 3), ([(' s="0"', "")], 2), ([ZERO, ZERO], 2)]
)
def test_a_formula_with_no_stored_value_is_refused(load, cells, line):
    with pytest.raises(InputError, match=f"line {line} has a formula with no stored value; open"):
        load(with_formulas(*cells), file="t.xlsx")


def test_a_formula_with_a_stored_value_is_that_value(load):
    def column_b(*cells, **others):
        return by_name(load(with_formulas(*cells, **others), file="t.xlsx", keep_column="b"))["b"]

    assert column_b(ZERO, FIVE) == [0, 5]
    assert column_b(ZERO, ZERO, computed_later=False) == [0, 0]
    assert column_b((' t="str"', "<v></v>"), FIVE) == [5, 5]  # an empty text, so the median


def test_formulas_that_are_not_needed_may_lack_a_value(load, save):
    rows = [[*"abc", "label"], [*X[0], 7], [*X[1], 8], ["Total", "=SUM(B2:B3)"]]
    assert_clean(load(workbook(data=rows, summary=[["=data!A2"]]), file="t.xlsx"))
    target = inputs_of(save("a,label\n1,7\n5,8\n"), save(with_formulas(), "t.xlsx")).target
    assert target.x.tolist() == [[1], [2]]


def test_what_expands_past_the_limit_is_refused(load, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(corners := io.BytesIO())
    monkeypatch.setattr("jaxts.data.formats.text.MAX_UNPACKED_BYTES", 2**20)
    zeros = b"0" * 2**21
    packed = {
        "t.csv.gz": gzip.compress(zeros),
        "t.zip": zipped(t=zeros),
        "t.xlsx": corners.getvalue(),
    }
    for file, content in packed.items():
        with pytest.raises(InputError, match="expands past the limit"):
            load(content, file=file)


def test_frames_and_parquet(tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2], "on": [True, False], "n": pd.array([3, None], "Int64")})
    frame["kind"], frame.index = pd.Categorical(["x", "y"]), pd.Index(["p", "q"], name="key")
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, tmp_path / "t.parquet"):
        table = inputs_of(data, frame, label_column="kind", id_column="key").source
        assert by_name(table) == {"a": [1.5, 2], "on": [1, 0], "n": [3, 3], "n is blank": [0, 1]}
        assert (table.labels.tolist(), table.ids) == (["x", "y"], ["p", "q"])
    labelled = frame.rename(columns={"kind": "label"}).drop(columns="n")
    assert read((labelled, [0, 1]), name="t", labels="required").columns == ("a", "on")


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame.to_parquet(tmp_path / "parts", partition_cols=["label"])
    (tmp_path / "parts/_SUCCESS").touch()
    assert_clean(read(tmp_path / "parts", name="t", labels="required"))
    (tmp_path / "hub").mkdir()
    for split in ("train", "test"):
        frame.to_parquet(tmp_path / f"hub/{split}-00000-of-00001.parquet")
    with pytest.raises(InputError, match="several splits"):
        read(tmp_path / "hub", name="t", labels="required")


@pytest.mark.parametrize("labels", [["007", "7"], ["1e3", "1000"], ["a/b", "c d"], ["1", "x"]])
def test_the_names_of_partition_folders_stay_as_they_are_written(tmp_path, labels):
    frame = pd.DataFrame({"a": [1.5, 2], "year": pd.array([1999, None], "Int64"), "label": labels})
    frame.to_parquet(tmp_path / "parts", partition_cols=["label", "year"])
    table = inputs_of(tmp_path / "parts", frame).source
    assert dict(zip(table.labels.tolist(), table.x[:].tolist(), strict=True)) == {
        labels[0]: [1.5, 1999, 0],
        labels[1]: [2, 1999, 1],
    }


def test_parts_may_also_hold_the_column_that_their_folders_name(tmp_path):
    for label, part in pd.read_csv(io.StringIO(CLEAN)).groupby("label"):
        (tmp_path / f"label={label}").mkdir()
        part.to_parquet(tmp_path / f"label={label}/0.parquet", index=False)
    assert_clean(read(tmp_path, name="t", labels="required"))


def test_hugging_face_class_numbers_become_their_names(tmp_path):
    about = json.dumps({"info": {"features": {"label": {"names": ["cat", "dog"]}}}})
    table = pyarrow.table({"a": [1, 2], "label": [1, 0]}, metadata={"huggingface": about})
    pyarrow.parquet.write_table(table, path := tmp_path / "t.parquet")
    assert read(path, name="t", labels="required").labels.tolist() == ["dog", "cat"]
