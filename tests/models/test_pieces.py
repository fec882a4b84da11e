"""Long texts in many scripts, through the real tokenizers."""

import numpy as np
import pytest
import tokenizers

from jaxts.models.backbones import BACKBONES, hub
from jaxts.models.backbones.tokenizer import Tokenizer

pytestmark = pytest.mark.extended
LIMITS = {"minilm": 256, "minilm-multilingual": 128}  # from their sentence_bert_config.json
HINDI = "यह फोन बहुत अच्छा है और इसकी बैटरी पूरे दिन चलती है"
ENDLESS = [
    HINDI + " ",
    "โทรศัพท์เครื่องนี้ดีมากและแบตเตอรี่ใช้งานได้ตลอดทั้งวัน กล้องถ่ายรูปสวยแต่ราคาค่อนข้างแพง ",
    "โทรศัพท์เครื่องนี้ดีมากและแบตเตอรี่ใช้งานได้ตลอดทั้งวัน",
    "这部手机很好，电池可以用一整天，但是价格有点贵，",
    "이 휴대폰은 정말 좋고 배터리가 하루 종일 가지만 가격이 조금 비쌉니다 ",
    "هذا الهاتف جيد جدا والبطارية تدوم طوال اليوم ولكن السعر مرتفع قليلا ",
    "этот телефон очень хороший и батарея держит весь день ",
    "this phone is really good and the battery lasts all day ",
    "Item 12: broken hinge (x2)\n",
    "😀 🎉👍",
]


@pytest.fixture(scope="module", params=LIMITS)
def encoder(request):
    """Its name, our tokenizer, and its makers' one."""
    row = BACKBONES[request.param]
    (path,) = hub.locate(row.repository, row.revision, [hub.TOKENIZER], None)
    theirs = tokenizers.Tokenizer.from_file(str(path))
    theirs.no_truncation()
    theirs.no_padding()
    return request.param, Tokenizer.read(path, row.takes, row.arguments["words"]), theirs


def pieces(tokenizer, text):
    (ids,) = tokenizer.ids([text])
    return [own.tolist() for own in np.split(ids, np.flatnonzero(np.equal(ids, ids[0]))[1:])]


@pytest.mark.parametrize("phrase", ENDLESS, ids=range(len(ENDLESS)))
def test_no_piece_passes_the_limit(encoder, phrase):
    name, ours, _ = encoder
    for length in (140, 260, 400, 700, 1_500, 9_000):
        found = pieces(ours, (phrase * length)[:length])
        assert max(map(len, found)) <= LIMITS[name]


def test_cutting_at_spaces_loses_no_token(encoder):
    _, ours, theirs = encoder
    found = pieces(ours, text := ENDLESS[7] * 30)
    assert len(found) > 1
    assert [token for own in found for token in own[1:-1]] == theirs.encode(text).ids[1:-1]


@pytest.mark.parametrize("sentence", [HINDI + "।", ENDLESS[7] * 4 + "too."])
def test_sentences_that_fit_stay_whole(encoder, sentence):
    _, ours, theirs = encoder
    assert pieces(ours, " ".join([sentence] * 4)) == [theirs.encode(sentence).ids] * 4
