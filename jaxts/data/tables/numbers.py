"""Numbers as people write them: with either decimal mark, thousands, % or a currency.

The functions take a pandas Series of text. Its patterns run in Arrow, so they keep to RE2.
"""

from typing import Any

import numpy as np

TEXT = "string[pyarrow]"
_CURRENCY = r"(?:US\$|R\$|[$€£¥₹]|USD|EUR|GBP|CHF)"
_SAME_UNITS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", ":": "h:mm:ss"}
_GAP = "[ '’\u00a0\u202f\u2009]"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_FORMS = {
    ".": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}})(?:\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}",
}
_SPACED = rf"[+-]?\d{{1,3}}(?:{_GAP}\d{{3}})+(?:[.,]\d+)?"


def bare(texts: Any) -> Any:
    """Without a currency, a percent sign or gaps between thousands, and with a plain minus."""
    plain = texts.str.replace(rf"{_GAP}?(?:{_CURRENCY}|%$){_GAP}?", "", regex=True)
    plain = plain.str.replace(r"^(?:\((\d.*)\)|−(.*))$", r"-\1\2", regex=True)
    spaced = matching(plain, _SPACED)
    return plain.mask(spaced, plain.str.replace(_GAP, "", regex=True)) if spaced.any() else plain


def units(texts: Any) -> np.ndarray:
    """For each text, its currency, "%", "h:mm" or "h:mm:ss", or "" for a plain number."""
    signs = texts.str.replace(f"^(?:.*?({_CURRENCY}|%|:))?.*", r"\1", regex=True)
    return signs.replace(_SAME_UNITS).mask(matching(texts, r"-?\d+:\d\d"), "h:mm").to_numpy(object)


def matching(texts: Any, pattern: str) -> np.ndarray:
    import pyarrow.compute  # pandas would parse the pattern first, which takes longer than matching

    return np.array(pyarrow.compute.match_substring_regex(pyarrow.array(texts), f"^(?:{pattern})$"))


def readable(plain: Any) -> dict[str, np.ndarray]:
    """For each decimal mark, which of the `bare` texts are numbers under it."""
    infinite = matching(plain, "(?i:[+-]?inf(?:inity)?)")
    return {mark: matching(plain, form) | infinite for mark, form in _FORMS.items()}


def shown_marks(fits: dict[str, np.ndarray]) -> list[str]:
    """The marks that some text is `readable` under alone, the commonest first."""
    alone = {".": (fits["."] & ~fits[","]).sum(), ",": (fits[","] & ~fits["."]).sum()}
    return sorted(filter(alone.get, alone), key=lambda mark: -alone[mark])


def values(texts: Any, plain: Any, mark: str) -> np.ndarray:
    """`plain` are the `bare` `texts`, all of them readable under `mark`."""
    digits = plain.str.replace("," if mark == "." else ".", "", regex=False)
    found = digits.str.replace(",", ".", regex=False).astype("float64[pyarrow]").to_numpy(float)
    return np.where(texts.str.endswith("%").to_numpy(bool), found / 100, found)
