"""Dates as days since 1970, and times as seconds. The functions take a pandas Series of text."""

import warnings
from typing import Any

import numpy as np

from jaxts.data.tables.numbers import matching

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{4}-(?:0[1-9]|1[0-2])"
_YEAR_LAST = r"\d{1,2}[-/]\d{1,2}[-/](?:\d{4}|\d\d)|\d{1,2}\.\d{1,2}\.\d{4}|\d\d\.\d\d\.\d\d"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_NAMED = rf"(?:[A-Z][a-z]+, )?(?:{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ](?:\d{{4}}|\d\d)"
_TIME = r"(?:(?:T|,? )\d{1,2}:\d\d.*)?"
CLOCK = r"(?:-?\d+ days?,? \+?)?-?\d+(?::[0-5]\d){1,2}(?:\.\d+)?(?i: ?[ap]m)?"


def are_dates(texts: Any) -> np.ndarray:
    return matching(texts, f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_TIME}")


def order_matters(texts: Any) -> np.ndarray:
    """Which of them change their meaning if the day comes first."""
    first, second = _leading(texts)
    return (first != second) & (np.maximum(first, second) <= 12) & (first > 0)


def shown_orders(texts: Any) -> dict[bool, np.ndarray]:
    """For whether the day comes first, which texts show that. Dots are only used that way."""
    first, second = _leading(texts)
    dotted = matching(texts, r"\d{1,2}\..*") & (first > 0) & (second <= 12)
    return {True: (first > 12) | dotted, False: second > 12}


def days(texts: Any, day_first: bool) -> np.ndarray:
    """NaN for what is no date. Times without a zone count as UTC."""
    import pandas as pd

    for century, years in (("19", "[3-9]"), ("20", "[0-2]")):  # as spreadsheets read two digits
        short = rf"^(\d{{1,2}}[-/.]\d{{1,2}}[-/.])({years}\d)($|\D)"
        texts = texts.str.replace(short, rf"\1|{century}\2\3", regex=True).str.replace("|", "")
    found, year_last = np.full(len(texts), np.nan), _leading(texts)[0] > 0
    with warnings.catch_warnings(action="ignore"):  # about guessing the format
        for group, swapped in ((year_last, day_first), (~year_last, False)):
            for form in (None, "mixed"):  # the first text's, which is fast; then each one's own
                todo = np.isnan(found) & group & are_dates(texts)
                options = {"format": form, "dayfirst": swapped, "errors": "coerce", "utc": True}
                found[todo] = of_stamps(pd.to_datetime(texts[todo], **options))
    return found


def seconds(texts: Any) -> np.ndarray:
    """Read durations and times of day. Beside 1:02:10, 59:30 could be hours, so it gives NaN."""
    import pandas as pd

    full = texts.where(matching(texts, CLOCK), "").str.replace("(?i) ?[ap]m", "", regex=True)
    full = full.str.replace(r"^(-?)(\d+:\d\d\.)", r"\1 0:\2", regex=True)  # as in a lap of 1:23.4
    full = full if matching(full, ".*:.*:.*").any() else full + ":00"
    spans = pd.to_timedelta(full, errors="coerce")
    found = spans.dt.total_seconds().to_numpy(float, na_value=np.nan)
    on_dial = found % 43_200 + 43_200 * matching(texts, "(?i:.*pm)")
    return np.where(matching(texts, "(?i:.*m)"), on_dial, found)


def of_stamps(stamps: Any) -> np.ndarray:
    """For a Series of pandas' own type."""
    import pandas as pd

    naive = pd.to_datetime(stamps, utc=True).dt.tz_convert(None)
    return (naive.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _leading(texts: Any) -> np.ndarray:
    """[2, N]: the numbers before a year that comes last, and 0 for other texts."""
    own = texts.where(matching(texts, f"(?:{_YEAR_LAST}){_TIME}"), "0/0/")
    parts = (own.str.replace(r"^(\d+)\D(\d+)\D.*", group, regex=True) for group in (r"\1", r"\2"))
    return np.array([part.astype("int64[pyarrow]").to_numpy(int) for part in parts])
