"""Texts as the numbers that a sentence encoder takes."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from jaxts.errors import InputError

_LEAST_USED = 0.99  # of the network's vocabulary, which may be padded
_SHORT = 150  # characters; such a text stays whole
# The gap after a sentence in a longer one. A look-behind needs a fixed length, so many are tried.
_IS_LONG = "|".join(
    rf"(?<=[\s\S]{{{n}}})(?=[\s\S]{{{_SHORT + 1 - n}}})" for n in range(1, _SHORT + 1)
)
_BREAK = rf"(?:(?<=[.!?])\s+|(?<=[。！？])\s*)(?=\S)(?:{_IS_LONG})"
# The same after the stops of Indic scripts, Arabic, Armenian, Ethiopic, Burmese and Khmer.
_OTHER_BREAK = rf"(?<=[।॥۔؟։።፧။។៕])\s+(?=\S)(?:{_IS_LONG})"
_CUTS = 8  # patterns; they reach further into a text than the tokens that count
_ALPHABETIC = r"[\p{L}\p{M}&&\x{0}-\x{11ff}\x{1780}-\x{1fff}]"  # not Chinese, Korean or Ethiopic


class Texts(NamedTuple):
    """How much text a sentence encoder takes."""

    piece_tokens: int  # the most that its makers embed at once
    other_letters: int  # how many letters beyond a to z make a token, at the least
    most_tokens: int = 512  # of a whole text

    def cuts(self, mark: str) -> Iterator[str]:
        """Patterns that, one after another, cut sentences which may be too long for a piece.

        A pattern cannot count tokens, so it counts runs of letters that are shorter than a real
        text's tokens. It cuts a sentence of over `most` runs after a half to three quarters of
        that, at a space if it can. Each pattern cuts only once, and the next takes a lower `most`,
        since versions of the library differ in where they go on after a cut between letters.
        """
        mark = re.escape(mark)
        letters = rf"\s*(?:[A-Z]?[a-z]{{1,3}}|{_ALPHABETIC}{{1,{self.other_letters}}})"
        run = rf"(?>(?!{mark})(?:{letters}|\s+|\S))"
        for number in reversed(range(_CUTS)):
            most = int((self.piece_tokens - 2) * 1.4**number)  # a piece has two marks
            at_a_space = rf"{run}{{{most // 2},{most * 3 // 4}}}\K\s+"
            between_letters = rf"{run}{{{most * 3 // 4}}}\p{{M}}{{0,3}}\K"
            yield rf"(?:\A|{mark})(?={run}{{{most + 1}}})(?:{at_a_space}|{between_letters})"


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """`content` is a tokenizer.json that marks sentences, cuts a long text, and pads a batch.

    An export then needs no code for any of that.
    """

    content: bytes

    @classmethod
    def read(cls, path: Path, takes: Texts, words: int) -> Self:
        import tokenizers

        try:
            loaded = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # it raises no narrower kind
            raise InputError(f"{path}: not a readable tokenizer ({error})") from error
        if not _LEAST_USED * words <= (size := loaded.get_vocab_size()) <= words:
            raise InputError(f"{path}: has {size:,} tokens, but the network knows {words:,}")
        # Sentence encoders blur a long text: its topic drowns all else. So each sentence gets the
        # marks that a whole text has, which the normaliser can write only if they pass through it.
        loaded.no_padding()
        opening, closing = loaded.encode("").tokens
        mark = f" {closing}{opening} "
        normal_mark = loaded.normalizer.normalize_str(mark)

        def marking(gap: str, mark: str) -> Any:
            return tokenizers.normalizers.Replace(tokenizers.Regex(gap), mark)

        breaks = marking(_BREAK, mark), marking(_OTHER_BREAK, mark)
        # These come last, since normalising can add letters.
        cuts = (marking(gap, normal_mark) for gap in takes.cuts(normal_mark))
        loaded.normalizer = tokenizers.normalizers.Sequence([*breaks, loaded.normalizer, *cuts])
        loaded.add_special_tokens(
            [tokenizers.AddedToken(m, normalized=True, lstrip=True) for m in (opening, closing)]
        )
        # The hub's files have limits of their own, which their libraries override.
        loaded.enable_truncation(takes.most_tokens)
        loaded.enable_padding()
        return cls(loaded.to_str().encode())

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Without padding."""
        return [encoded.ids for encoded in self._loaded.encode_batch_fast(list(texts))]

    @property
    def identity(self) -> list[Any]:
        """Unlike `content`, it is the same with every version of the library.

        It leaves out the other patterns, so that a run from before them still resumes, with the
        tokenizer that it has stored.
        """
        return [self._loaded.get_vocab(), self._loaded.truncation["max_length"], _BREAK]

    def __getstate__(self) -> dict[str, Any]:
        return {"content": self.content}

    @functools.cached_property
    def _loaded(self) -> Any:
        import tokenizers

        loaded = tokenizers.Tokenizer.from_buffer(self.content)
        loaded.no_padding()
        return loaded
