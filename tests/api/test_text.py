"""Whole runs on texts, with a small made-up encoder."""

import json
import pickle
import shutil

import jax
import numpy as np
import pandas as pd
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import jaxts
from jaxts.cli.main import main
from jaxts.models.backbones import pretrained
from jaxts.runner.extraction import Extractor
from tests.samples import TINY_TABLE
from tests.tiny_backbones import reviews, tiny

SOURCE, TARGET = reviews(120, 0), reviews(60, 1)
MARKUP = "<script>alert(1)</script> & "


@pytest.fixture(scope="module", autouse=True)
def weights(tmp_path_factory):
    with tiny("minilm", tmp_path_factory.mktemp("weights")) as folder:
        yield folder


@pytest.fixture(scope="module")
def run(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    own = shutil.copytree(weights, folder / "weights")
    target = TARGET.assign(text=MARKUP + TARGET.text)
    result = jaxts.fit(SOURCE, target, backbone_weights=own, out=folder / "run", **TINY_TABLE)
    shutil.rmtree(own)
    return result


@pytest.fixture(scope="module")
def embed(run):
    extractor = Extractor(run.model.network, run.model.preprocessing.backbone)
    return lambda texts: extractor.of_texts(np.array(texts, object)[:, None])[:]


def test_the_run_holds_all_that_predicting_needs(run, tmp_path, capsys):
    (tmp_path / "new.txt").write_text("\n".join(MARKUP + TARGET.text[1:3]))
    capsys.readouterr()
    assert main(["predict", str(run.folder), str(tmp_path / "new.txt")]) == 0
    assert [line.split(",")[1] for line in capsys.readouterr().out.split()[1:]] == ["yes", "no"]
    assert run.oracle_accuracy > 0.9


def test_the_report_shows_the_texts_as_text(run):
    page = (run.folder / "report.html").read_text("utf-8")
    assert sum(text in page for text in set(TARGET.text)) >= 16
    assert "<script>" not in page
    assert "&lt;script&gt;alert(1)" in page


@given(st.lists(st.sampled_from([*TARGET.text[:5], "", "so " * 25]), min_size=3, max_size=4))
def test_a_text_has_the_same_features_in_any_company(embed, texts):
    np.testing.assert_allclose(embed(texts), [embed([text])[0] for text in texts], atol=1e-5)


def test_a_long_text_is_the_mean_of_its_sentences_up_to_the_limit(embed):
    sentences = TARGET.text[:8].tolist()
    total = embed(sentences).sum(axis=0)
    np.testing.assert_allclose(
        embed([" ".join(sentences)])[0], total / np.linalg.norm(total), atol=1e-5
    )
    endless = " ".join(sentences * 9)
    np.testing.assert_allclose(*embed([endless, endless + " awful."]), atol=1e-6)


@pytest.mark.parametrize(("length", "sentences"), [(150, 1), (151, 2)])
@pytest.mark.parametrize("start", ["a. ", "so " * 30 + "a. "])
def test_only_a_long_text_is_split(weights, start, length, sentences):
    (ids,) = pretrained("minilm", weights).tokenizer.ids([start.ljust(length, "a")])
    assert ids.count(2) == ids.count(3) == sentences


@pytest.mark.parametrize("words", [254, 255, 500])
def test_a_sentence_is_cut_only_if_it_would_pass_the_limit(weights, words):
    (ids,) = pretrained("minilm", weights).tokenizer.ids(["so " * (words - 1) + "so"])
    lengths = np.diff([*np.flatnonzero(np.equal(ids, 2)), len(ids)])
    assert (len(lengths) == 1) == (words == 254)
    assert 50 < lengths.min() <= lengths.max() <= 256
    assert (lengths - 2).sum() == words


def test_a_run_that_split_texts_otherwise_goes_on_doing_so(weights, tmp_path, monkeypatch):
    target = TARGET.assign(text=[f"{text[:-1]} " * 60 for text in TARGET.text])[:12]

    def logits(name):
        options = {"method": "logistic", "backbone_weights": weights, "out": tmp_path / name}
        return jaxts.fit(SOURCE, target, **options).model.predict(target).logits

    with monkeypatch.context() as patch:
        patch.setattr("jaxts.models.backbones.tokenizer._CUTS", 0)
        uncut = logits("earlier")
    np.testing.assert_array_equal(logits("earlier"), uncut)
    after_the_earlier = logits("later")
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path / "empty"))
    np.testing.assert_allclose(logits("alone"), after_the_earlier, atol=1e-5)
    assert not np.allclose(after_the_earlier, uncut, atol=1e-3)


def test_a_number_beside_two_texts_is_not_drowned_and_all_are_exported(weights, tmp_path):
    def table(count, seed):
        size = np.random.default_rng(seed).normal(size=count)
        texts = {"text": reviews(count, seed).text, "title": reviews(count, seed + 1).text}
        return pd.DataFrame({**texts, "size": size, "label": size > 0})

    new = table(50, 2)
    options = {"method": "logistic", "backbone_weights": weights, "out": tmp_path / "run"}
    result = jaxts.fit(table(100, 0), new, **options)
    assert result.oracle_accuracy > 0.85

    result.model.export(tmp_path)
    tokenizer = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    inputs = [new[["size"]].to_numpy("f")]
    for own in json.loads((tmp_path / "model.json").read_text())["inputs"][1:]:
        field = "ids" if own["name"].startswith("input_ids") else "attention_mask"
        encoded = tokenizer.encode_batch(new[own["column"]].tolist())
        inputs.append(np.array([getattr(text, field) for text in encoded], np.int32))
    program = jax.export.deserialize(bytearray((tmp_path / "model.jaxexport").read_bytes()))
    np.testing.assert_allclose(program.call(*inputs), result.model.predict(new).logits, atol=1e-4)


def test_the_estimator_takes_a_series_or_a_frame(weights, monkeypatch):
    monkeypatch.setattr(
        "jaxts.models.backbones.hub._downloaded", lambda _, __, name: weights / name
    )
    for pick in ("text", ["text"]):
        both = pd.concat([SOURCE, TARGET])
        domains = np.repeat([1, -1], [len(SOURCE), len(TARGET)])
        fitted = jaxts.Classifier("logistic").fit(both[pick], both.label, sample_domain=domains)
        assert pickle.loads(pickle.dumps(fitted)).score(TARGET[pick], TARGET.label) > 0.9
    assert fitted.score(TARGET.text.tolist(), TARGET.label) > 0.9

    frame = SOURCE[["text"]].assign(category=["a", "b", "c"] * 40, id=range(120))
    fitted = jaxts.Classifier("logistic").fit(frame, SOURCE.label)
    assert fitted.model_.preprocessing.schema.columns == (*(f"category={c}" for c in "abc"), "id")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (SOURCE, {"frozen": False}, "minilm is always frozen"),
        (SOURCE, {"backbone": "none"}, "holds free text, which needs a backbone of minilm"),
        (SOURCE, {"backbone": "resnet18"}, "holds free text"),
        (SOURCE.assign(text=np.sin(range(120))), {"backbone": "minilm"}, "holds no free text"),
    ],
)
def test_settings_that_do_not_suit_text_are_refused(tmp_path, source, settings, message):
    with pytest.raises(jaxts.InputError, match=message):
        jaxts.fit(source, source, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: None, "tokenizer.json: no such file"),
        (lambda text: text[:99], "not a readable tokenizer"),
        (lambda text: text.replace('"so":', '"new": 99, "so":'), "has 28 tokens"),
    ],
)
def test_a_faulty_tokenizer_is_named(weights, tmp_path, change, message):
    shutil.copy(weights / "model.safetensors", tmp_path)
    if content := change((weights / "tokenizer.json").read_text()):
        (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(jaxts.InputError, match=message):
        pretrained("minilm", tmp_path)
