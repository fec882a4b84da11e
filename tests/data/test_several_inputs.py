"""Lists of inputs, and labels in a file of their own."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from PIL import Image

from jaxts import InputError
from jaxts.data.reading import read
from tests.data.tables import by_name, inputs_of
from tests.data.test_image_sets import draw, heights

FIRST = pd.DataFrame({"a": [1, 2], "b": [3, 4], "label": [7, 8]})
NAMES = ["p10.png", "p2.png", "p3.png"]


def test_sources_of_any_formats_are_all_used_and_their_classes_matched_by_name(save, tmp_path):
    np.savez(tmp_path / "s.npz", x=[[9, 9]], y=["fox"])
    sources = [
        save("class;B;a\n8.0;6;5\nfox;0;0\n"),
        FIRST,
        tmp_path / "s.npz",
        save("1,1,7\n", "bare.csv"),
    ]
    rows = np.array([[5.0, 6]])
    targets = [rows, FIRST[["b", "a"]], scipy.sparse.csr_array(rows), (rows, [8])]
    inputs = inputs_of([FIRST, *sources], targets)
    assert by_name(inputs.source) == {"a": [1, 2, 5, 0, 1, 2, 9, 1], "b": [3, 4, 6, 0, 3, 4, 9, 1]}
    assert inputs.source.labels.tolist() == ["7", "8", "8", "fox", "7", "8", "fox", "7"]
    assert inputs.target.x[:][:, 0].tolist() == [5, 1, 2, 5, 5]
    assert (inputs.target.labels, inputs.oracle.labels.tolist()) == (None, [8])
    assert sum(line.startswith(("Source", "Target")) for line in inputs.description) == 9


def test_the_encoding_is_learnt_from_all_sources():
    sources = [FIRST.assign(b=["x", "z"]), FIRST.assign(b=["w", "x"], a=None)]
    assert by_name(inputs_of(sources, sources[1]).target) == {
        **{"a": [1.5, 1.5], "a is blank": [1, 1]},
        **{"b=w": [1, 0], "b=x": [0, 1], "b=z": [0, 0]},
    }
    with pytest.raises(InputError, match=r"source\[1\]: lacks the column 'b'.* --ignore-column"):
        inputs_of([FIRST, FIRST.drop(columns="b")], FIRST)
    assert inputs_of([FIRST.drop(columns="b"), FIRST], FIRST, ignore_column="b").source.width == 1
    for source in ([FIRST, FIRST], (FIRST, [1, 2]), (np.eye(2), [1, 2])):
        with pytest.raises(InputError, match="has no column 'c'"):
            inputs_of(source, FIRST, categorical="c")


def test_a_list_of_rows_or_of_images_is_still_one_array():
    assert inputs_of(FIRST, [[1, 2], [3, 4]]).target.x.shape == (2, 2)
    images = np.arange(128.0).reshape(2, 8, 8)
    assert inputs_of((images, [0, 1]), list(images)).target.x.shape == (2, 8, 8, 1)
    assert inputs_of((list(images), [0, 1]), images).source.x.shape == (2, 8, 8, 1)


def test_images_of_other_sizes_and_units_go_with_files(tmp_path):
    small = np.arange(32, dtype=np.uint8).reshape(2, 4, 4) % 17
    files = draw(tmp_path, ["1/a.png", "2/b.png"])
    source = inputs_of([files, (small, [2, 3])], [str(files / "1/a.png"), files / "2/b.png"]).source
    assert (heights(source), source.labels.tolist()) == ([4, 5, 4, 4], [1, 2, 2, 3])
    np.testing.assert_allclose(source.x.read(2)[0, ..., 0], small[0] / 16 * 255, atol=0.51)
    with pytest.raises(InputError, match=r"source\[1\]: holds feature rows, but .* holds images"):
        inputs_of([files, FIRST], files)


@pytest.mark.parametrize(
    "key",
    [
        "p3.png,c\np10.png,a\np2.png,b\n",
        "label;file;by\nc;flat\\p3.png;me\nb;flat\\p2.png;me\na;flat\\p10.png;me\nd;flat\\p4.png;me\n",
        "id\tbreed\np2\tb\np3\tc\np10\ta\n",
        "p3.png c\np10.png a\np2.png b\n",
        "label\na\nb\nc\n",
    ],
)
def test_labels_are_joined_by_file_name(save, tmp_path, key):
    found = read((draw(tmp_path, NAMES), save(key)), name="s", labels="required")
    assert (found.ids, found.labels.tolist()) == (NAMES, [*"abc"])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("p3.png,c\np10.png,a\n", "has no label for 'p2.png'"),
        ("p3.png,c\np10.png,a\np2.png,b\np2.png,c\n", "gives 'p2.png' several labels"),
        ("x3.png,c\nx10.png,a\nx2.png,b\n", "names its rows as in 'x3.png'"),
        ("file,one,two\np3.png,c,1\np10.png,a,1\np2.png,b,1\n", "any of 'one', 'two' could be"),
    ],
)
def test_a_key_that_does_not_fit_is_refused(save, tmp_path, key, message):
    with pytest.raises(InputError, match=message):
        read((draw(tmp_path, NAMES), save(key)), name="s", labels="required")


def test_labels_are_joined_by_id_or_row_number_and_may_hold_commas(save):
    rows, key = FIRST.drop(columns="label"), save("sample_id,label\n1,x\n0,z\n")
    for x, labels in ((rows.assign(sample_id=[1, 0]), "xz"), (rows.to_numpy(), "zx")):
        assert inputs_of((x, key), rows).source.labels.tolist() == [*labels]
    with pytest.raises(InputError, match="have no ids"):  # a table may have been shuffled too
        inputs_of((rows, key), rows)
    for pair in (["tench, a fish", "hen, a bird"], ["class 0", "class 1"], ["first class", "no"]):
        source = np.eye(4), save("\n".join(pair * 2))
        assert read(source, name="s", labels="required").labels.tolist() == pair * 2


@pytest.mark.parametrize("key", ["id", "patient", None])
@pytest.mark.parametrize("seed", range(3))
def test_a_shared_key_wins_over_an_index_and_over_the_order(save, key, seed):
    table = pd.DataFrame({"a": np.arange(30) / 7, "b": 0.5, "label": np.arange(30) % 3})
    table = table.assign(**{key: range(30)} if key else {}).sample(frac=1, random_state=seed)
    labels = table.drop(columns=["a", "b"]).sample(frac=1, random_state=9)
    labels = labels.reset_index(drop=True) if key else labels
    rows = save(table.drop(columns="label").to_csv(), "rows.csv")
    found = inputs_of((rows, save(labels.to_csv())), rows).source
    assert found.labels.tolist() == table.label.tolist()


def test_a_feature_is_no_key_and_a_label_is_not_guessed(save):
    rows = save("1,5\n1,6\n0,7\n", "rows.csv")
    source = inputs_of((rows, save("0,x\n1,z\n2,x\n")), rows, label_column=2).source
    assert (source.width, source.labels.tolist()) == (2, [*"xzx"])
    with pytest.raises(InputError, match="any of 'one', 'two' could be the label"):
        inputs_of((rows, pd.DataFrame({"one": [*"xzx"], "two": [*"uuv"]})), rows)


def test_true_and_categories_mean_the_same_in_every_source(save):
    frame = pd.DataFrame({"sex": ["Male", "Female"], "label": [True, False]})
    source = inputs_of([frame, save("sex,label\nmale,FALSE\nfemale,TRUE\n")], frame).source
    assert source.class_indices(source.classes()).tolist() == [1, 0, 0, 1]
    assert source.columns == ("sex=Female", "sex=Male")
    with pytest.raises(InputError, match="has as its label the column"):
        inputs_of([FIRST, FIRST[["b", "a", "label"]]], FIRST, label_column=1)


def test_tables_of_images(save, tmp_path):
    def png(height):
        Image.new("L", (9, height)).save(content := io.BytesIO(), "PNG")
        return content.getvalue()

    table = pd.DataFrame({"image": NAMES, "size": [4, 5, 6], "label": [*"abc"]})
    table.to_csv(draw(tmp_path, NAMES) / "t.csv", index=False)
    packed = [{"bytes": png(height), "path": None} for height in table["size"]]
    table.assign(image=packed).to_parquet(tmp_path / "t.parquet")
    table.rename(columns={"image": "image_id"}).to_csv(tmp_path / "ids.csv")
    for file in ("t.csv", "ids.csv", "t.parquet"):
        inputs = inputs_of(tmp_path / file, tmp_path / file)
        assert (heights(inputs.source), inputs.source.labels.tolist()) == ([4, 5, 6], [*"abc"])
        assert sorted(heights(inputs.target)) == [4, 5, 6]
    assert inputs_of(tmp_path / "t.csv", table, id_column="image").source.columns == ("size",)
    (tmp_path / NAMES[0]).unlink()
    with pytest.raises(InputError, match=r"line 2, column 'image' names 'p10\.png', which does no"):
        read(tmp_path / "t.csv", name="s", labels="required")
