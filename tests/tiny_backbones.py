"""Small networks with made-up weights, which stand in the table for the default backbones."""

import contextlib

import jax
import numpy as np
import pandas as pd
import pytest
import tokenizers
from safetensors.numpy import save_file

from jaxts.models.backbones import BACKBONES

GOOD, BAD = ["good", "fine", "lovely", "superb"], ["bad", "poor", "awful", "broken"]
FILLERS = ["the", "a", "it", "was", "is", "very", "phone", "meal", "really", "and", "so", "here"]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", ",", "!", *GOOD, *BAD, *FILLERS]
_SIZES = {
    "minilm": {"words": len(VOCABULARY), "opening": 2, "depth": 2, "heads": 2},
    "dinov2-small": {"depth": 2},
}


@contextlib.contextmanager
def tiny(name, folder):
    """Yields `folder`, with the files that the backbone `name` now takes."""
    row = BACKBONES[name]
    row = row._replace(width=64, arguments={**row.arguments, **_SIZES[name]})
    rng, tensors = np.random.default_rng(0), {}
    for path, leaf in jax.tree.leaves_with_path(row.part(bfloat16=False).shapes.params):
        place, values = [step.key for step in path], rng.normal(size=leaf.shape).astype("f")
        if place[-1].endswith("kernel"):
            values *= (leaf.shape[-1] / leaf.size) ** 0.5
            values = np.moveaxis(values, (-1, -2), (0, 1))
        elif place[-1] != "words":
            values = 0.1 * values + (place[-1] == "scale") + 0.5 * place[-1].startswith("gain")
        tensors[row.family.layout.key(place)] = np.ascontiguousarray(values)
    save_file(tensors, folder / "model.safetensors")
    _tokenizer().save(str(folder / "tokenizer.json"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(BACKBONES, name, row)
        yield folder


def _tokenizer():
    places = {word: place for place, word in enumerate(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(places, unk_token="[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(VOCABULARY[:4])
    return tokenizer


def reviews(count, seed):
    """Sentences, two of whose words tell the label."""
    rng, labels = np.random.default_rng(seed), np.resize(["no", "yes"], count)

    def sentence(label):
        telling = rng.choice(GOOD if label == "yes" else BAD, 2)
        return " ".join(rng.permutation([*telling, *rng.choice(FILLERS, rng.integers(2, 6))])) + "."

    return pd.DataFrame({"text": [*map(sentence, labels)], "label": labels})
