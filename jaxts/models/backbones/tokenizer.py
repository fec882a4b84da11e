"""Texts as the numbers that a sentence encoder takes."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from jaxts.errors import InputError

_LEAST_USED = 0.99  # of the network's vocabulary, which may be padded
_SHORT = 150  # characters; such a text stays whole
# The gap after a sentence in a longer one. A look-behind needs a fixed length, so many are tried.
_IS_LONG = "|".join(
    rf"(?<=[\s\S]{{{n}}})(?=[\s\S]{{{_SHORT + 1 - n}}})" for n in range(1, _SHORT + 1)
)
_BREAK = rf"(?:(?<=[.!?])\s+|(?<=[。！？])\s*)(?=\S)(?:{_IS_LONG})"


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """`content` is a tokenizer.json that marks sentences, cuts a long text, and pads a batch.

    An export then needs no code for any of that.
    """

    content: bytes

    @classmethod
    def read(cls, path: Path, most_tokens: int, words: int) -> Self:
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
        marks = tokenizers.normalizers.Replace(tokenizers.Regex(_BREAK), f" {closing}{opening} ")
        loaded.normalizer = tokenizers.normalizers.Sequence([marks, loaded.normalizer])
        loaded.add_special_tokens(
            [tokenizers.AddedToken(m, normalized=True, lstrip=True) for m in (opening, closing)]
        )
        # The hub's files have limits of their own, which their libraries override.
        loaded.enable_truncation(most_tokens)
        loaded.enable_padding()
        return cls(loaded.to_str().encode())

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Without padding."""
        return [encoded.ids for encoded in self._loaded.encode_batch_fast(list(texts))]

    @property
    def identity(self) -> list[Any]:
        """Unlike `content`, it is the same with every version of the library."""
        return [self._loaded.get_vocab(), self._loaded.truncation["max_length"], _BREAK]

    def __getstate__(self) -> dict[str, Any]:
        return {"content": self.content}

    @functools.cached_property
    def _loaded(self) -> Any:
        import tokenizers

        loaded = tokenizers.Tokenizer.from_buffer(self.content)
        loaded.no_padding()
        return loaded
