"""Telling free text from names, codes and categories."""

import unicodedata
from collections.abc import Sequence

from jaxts.data.tables.names import words_of

_TEXT_NAMES = {
    *("text", "texts", "sentence", "review", "comment", "comments", "message", "body", "content"),
    *("title", "headline", "subject", "description", "summary", "abstract", "tweet", "post"),
    *("question", "query", "utterance", "feedback", "note", "notes", "document", "transcript"),
}
_MARKS = ".,;:!?\"'()“”‘’«»¿¡…"
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_ENOUGH = 500  # characters of a text


def is_text_name(name: str) -> bool:
    return bool(_TEXT_NAMES.intersection(words_of(name)))


def words_in(text: str) -> list[str]:
    """In scripts that leave no gaps, two characters count as a word."""
    words = []
    for token in text[:_ENOUGH].split():
        if unicodedata.name(token[len(token) // 2], "").startswith(_UNSPACED):
            words += [token[place : place + 2] for place in range(0, len(token), 2)]
        elif (word := token.strip(_MARKS)) and word[0].isalpha():
            words.append(word)
    return words


def is_prose(texts: Sequence[str]) -> bool:
    """Whether most are phrases. Names and addresses are short, and their words have capitals."""

    def is_phrase(words: list[str]) -> bool:
        plain = sum(not word[0].isupper() for word in words)
        return len(words) >= 6 or (len(words) >= 3 and plain >= 2)

    return 2 * sum(is_phrase(words_in(text)) for text in texts) >= max(1, len(texts))
