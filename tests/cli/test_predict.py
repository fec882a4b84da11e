import csv
import io
import os

import numpy as np
import pandas as pd
import pytest
import scipy.special
from PIL import Image

import jaxts
from jaxts.cli.entry import run
from jaxts.cli.main import main
from jaxts.data.spreadsheets import guarded
from tests.samples import contents, shifted_bars

IMAGES, LABELS = shifted_bars()[1]


@pytest.fixture
def predict(finished_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("images.npz", x=IMAGES, y=[0.5])  # labels are not read
    return lambda *arguments: main(["predict", str(finished_run.folder), *arguments])


def rows(text):
    header, *body = csv.reader(io.StringIO(text))
    assert header == ["id", "label", "confidence"]
    return list(zip(*body, strict=True))


@pytest.mark.parametrize("options", [{}, {"head": "joint"}, {"domain": "source"}])
def test_an_array_gives_a_line_for_each_row(predict, finished_run, tmp_path, options):
    chosen = [f"--{name}={value}" for name, value in options.items()]
    assert predict("images.npz", "--out=new/table.csv", *chosen) == 0
    ids, labels, confidence = rows((tmp_path / "new/table.csv").read_text())
    expected = jaxts.load(finished_run.folder).predict(IMAGES, **options)
    assert ids == tuple(map(str, range(90)))
    assert labels == tuple(label.replace("=", "'=") for label in expected.labels)
    np.testing.assert_allclose(np.array(confidence, float), expected.confidence, atol=1e-6)


def test_a_folder_gives_paths_and_names_what_it_left_out(predict, tmp_path, capsys):
    (tmp_path / "photos/sub").mkdir(parents=True)
    Image.fromarray(IMAGES[0]).save("photos/=a, é.png")
    Image.fromarray(IMAGES[1]).resize((24, 32), Image.Resampling.NEAREST).save("photos/sub/b.PNG")
    (tmp_path / "photos/c.heic").touch()
    assert predict("photos") == 0
    output, error = capsys.readouterr()
    assert rows(output)[:2] == [("'=a, é.png", "sub/b.PNG"), tuple(LABELS[:2])]
    assert "c.heic" in error


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-a", "-1+1", "@x", "\t=1", " =1"])
def test_names_stay_text(text):
    assert guarded(text) == f"'{text}"


def test_a_reader_that_stops_early_causes_no_error_message(predict, monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:  # closing it flushes, as Python's exit does
        monkeypatch.setattr("sys.stdout", pipe)
        assert predict("images.npz") == 1
    assert capsys.readouterr().err == ""


def test_numbers_stay_numbers():
    assert [guarded(label) for label in (-1, "-1", 7, "cat")] == [-1, "-1", 7, "cat"]


def test_inputs_and_records_are_never_overwritten(predict, finished_run, tmp_path, capsys):
    np.savez("other.npz", x=IMAGES)
    before = contents(tmp_path), contents(finished_run.folder)
    for out in ("./images.npz", "other.npz", finished_run.folder / "summary.json", tmp_path):
        assert predict("images.npz", f"--out={out}") == 2
        assert capsys.readouterr().err.count("\n") == 1
    assert (contents(tmp_path), contents(finished_run.folder)) == before


def test_missing_things_are_named(predict, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    assert (
        predict("empty") == predict("absent.npz") == main(["predict", "empty", "images.npz"]) == 2
    )
    causes = ["holds no image files", "no such file", "is not a run folder"]
    for line, cause in zip(capsys.readouterr().err.splitlines(), causes, strict=True):
        assert cause in line


def test_names_are_written_as_utf_8_in_any_locale(finished_run, tmp_path, monkeypatch):
    Image.fromarray(IMAGES[0]).save(tmp_path / "猫.png")
    monkeypatch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), "ascii"))
    with pytest.raises(SystemExit, match="0"):
        run(["predict", str(finished_run.folder), str(tmp_path)])
    stdout.flush()
    assert "猫.png," in stdout.buffer.getvalue().decode()


def test_probabilities_and_features_come_with_the_labels(predict, finished_run, tmp_path):
    model, flags = finished_run.model, ["--probabilities", "--out=p.csv"]
    for file in ("f.npy", "f.npy", "f.npz", "f.npz"):  # each replaces its own earlier output
        assert predict("images.npz", *flags, f"--features={file}") == 0
    table = pd.read_csv("p.csv")
    assert [*table.columns[3:]] == [f"p_{label}" for label in model.classes]
    expected = scipy.special.softmax(model.predict(IMAGES).logits, axis=1)
    np.testing.assert_allclose(table.iloc[:, 3:], expected, atol=1e-6)
    for saved in (np.load("f.npy"), np.load("f.npz")["features"]):
        np.testing.assert_allclose(saved, model.features(IMAGES), atol=1e-6)
    np.save("data.npy", IMAGES)
    before = contents(tmp_path)
    for file in ("data.npy", "images.npz", "f.txt"):
        assert predict("images.npz", f"--features={file}") == 2
    assert contents(tmp_path) == before


def test_a_flag_gives_the_units_of_several_inputs(predict, finished_run, capsys):
    for row in range(2):
        Image.fromarray(IMAGES[row] // 16).save(f"{row}.png")
    assert predict("0.png", "1.png", "--pixel-range", "0", "16") == 0
    output = capsys.readouterr().out
    model = finished_run.model
    same = model.predict(model.read(IMAGES[:2] // 16 * 16, pixel_range=(0, 256)))
    assert rows(output)[0] == ("0.png", "1.png")
    np.testing.assert_allclose(np.array(rows(output)[2], float), same.confidence, atol=1e-5)
    assert "\r" not in output  # Windows would double it
