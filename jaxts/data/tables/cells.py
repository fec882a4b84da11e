"""One column's cells, read as whichever kind is asked for. Each distinct text is read once."""

import dataclasses
import functools
import re
from numbers import Real
from typing import Any, Literal

import numpy as np

from jaxts.data.labels import Where, meaning
from jaxts.data.layouts import LARGEST
from jaxts.data.tables import dates, numbers
from jaxts.data.tables.table import Table
from jaxts.errors import InputError

Kind = Literal["number", "yes/no", "category", "date", "list", "text"]

BLANKS = (
    *("", "?", "-", "--", "–", "—", ".", "NA", "N/A", "n/a", "n.a.", "<NA>", "NaN", "nan", "NaT"),
    *("NULL", "null", "None", "missing", "unknown", "\\N"),
    *("#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!", "#NULL!"),
)
"""In upper or lower case."""
LOWER_BLANKS = sorted({blank.lower() for blank in BLANKS})
_YES = ("yes", "true", "y", "t", "on", "wahr", "vrai", "1", "1.0")
_NO = ("no", "false", "n", "f", "off", "falsch", "faux", "0", "0.0")
_WRAPPER = r"np\.(?:float|int)\d+"  # as in [np.float64(0.5)]
_LIST = rf"[\[{{](?:[-+\s.,()eEna]|\d|{_WRAPPER})+[\]}}]|(?:-?[\d.]+ +){{7,}}-?[\d.]+"
_MOST_VOTERS = 2_000
FEW_NAMES = 10  # distinct texts that are categories in any table


@dataclasses.dataclass(eq=False)
class Cells:
    series: Any
    title: str  # what a message calls the column
    table: Table
    where: Where
    usual_order: bool | None = None  # whether the day comes first in dates that do not show it
    advice: str = ""  # ends the message about a cell that does not fit its column

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Any) -> "Cells":
        kept = self.series.iloc[rows]
        return dataclasses.replace(self, series=kept, where=lambda row: self.where(rows[row]))

    def place(self, row: int) -> str:
        return f"{self.where(row)}, {self.title}"

    def fault(self, rows: np.ndarray, cause: str) -> InputError:
        """About the first row in this mask. `cause` may hold {} for the cell."""
        row = int(rows.argmax())
        cell = repr(" ".join(str(self.series.iloc[row]).split())[:40])
        return InputError(f"{self.table.name}: {self.place(row)} {cause.replace('{}', cell)}")

    @functools.cached_property
    def written(self) -> tuple[np.ndarray, Any]:
        """Each row's place among the distinct texts, and those, stripped. No value is ""."""
        import pandas as pd

        series = self.series
        if self._holds_collections:
            series = series.map(str, na_action="ignore")
        elif isinstance(self.first, bytes):  # as SciPy reads an .arff file's categories
            series = series.map(lambda cell: cell.decode(errors="backslashreplace"), "ignore")
        codes, distinct = pd.factorize(series, use_na_sentinel=False)
        texts = pd.Series(distinct).astype(numbers.TEXT)
        return codes.astype(np.int32), texts.fillna("").str.strip()

    @functools.cached_property
    def filled(self) -> tuple[np.ndarray, Any]:
        """As `written`, with −1 for a blank."""
        codes, texts = self.written
        kept = ~texts.str.lower().isin(LOWER_BLANKS).to_numpy(bool)
        if kept.all():
            return codes, texts
        places = np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)
        return places[codes], texts[kept].reset_index(drop=True)

    @functools.cached_property
    def first(self) -> Any:
        """The first cell with a value, as it is stored."""
        return self.series.iloc[int(self._present.argmax())] if self._present.any() else None

    def votes(self) -> dict[Kind, int]:
        """How many cells could be of each kind. Any that is not blank could be a category."""
        stored = self.series.dtype.kind
        own: Kind | None = None
        if stored in "iufmbM":
            own = "yes/no" if stored == "b" else "date" if stored == "M" else "number"
        elif self._holds_collections:
            leaves = np.array(self.first, object).ravel()[:10]
            own = "list" if all(isinstance(x, Real | np.bool_) for x in leaves) else "category"
        if own:
            return dict.fromkeys((own, "category"), int(self.series.count()))
        codes, texts = self.filled
        if len(texts) > 2 * _MOST_VOTERS:
            rows = np.flatnonzero(codes >= 0)
            sample = self.take(rows[:: (step := len(rows) // _MOST_VOTERS)])
            return {kind: step * count for kind, count in sample.votes().items()}
        is_time = numbers.matching(texts, dates.CLOCK)
        is_time &= is_time.all() or len(texts) > FEW_NAMES  # 09:00 beside "all day" is a category
        fits: dict[Kind, Any] = {
            "number": self._readable["."] | self._readable[","] | is_time,
            "yes/no": ~np.isnan(self._truths),
            "date": dates.are_dates(texts),
            "list": numbers.matching(texts, _LIST),
            "category": slice(None),
        }
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        return {kind: int(counts[fit].sum()) for kind, fit in fits.items()}

    @functools.cached_property
    def amounts(self) -> np.ndarray:
        """[N], with NaN for a blank."""
        if self.series.dtype.kind in "iufb":
            found = self.series.to_numpy(np.float64, na_value=np.nan)
        elif self.series.dtype.kind == "m":
            found = self.series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        else:
            found = self._by_row(self._parsed if np.isnan(self._truths).any() else self._truths)
        return self._checked(found)

    @functools.cached_property
    def unit(self) -> str:
        """What its numbers are written with, as `numbers.units` gives it."""
        if (stored := self.series.dtype.kind) in "iufbm":
            return "h:mm:ss" if stored == "m" else ""
        return max(self._units, default="")

    def require_unit(self, unit: str) -> None:
        """Refuse numbers in another unit. A zero needs no sign, and nor does a price."""
        if (both := {unit, self.unit}) & {"%", "h:mm", "h:mm:ss"} or len(both - {""}) > 1:
            lacks = self._by_row(self._units != unit) if both == {"%"} else len(both) > 1
            if (wrong := lacks * np.abs(self.amounts) > 0).any():
                usual = f"numbers in {unit}" if unit else "plain numbers"
                raise self.fault(wrong, f"holds {{}}, but the source has {usual}; write them alike")

    def texts(self) -> np.ndarray:
        """[N] strings, as they are written."""
        codes, texts = self.written
        return texts.to_numpy(object)[codes]

    def truths(self) -> tuple[np.ndarray, list[str]]:
        """[N, 1] ones and zeros, with NaN for any other cell; and the texts of such cells."""
        return self._by_row(self._truths)[:, None], self.filled[1][np.isnan(self._truths)].tolist()

    @functools.cached_property
    def categories(self) -> tuple[np.ndarray, list[str]]:
        """As `written`, with each text as it is matched, so that 1.0 is 1. Texts may repeat."""
        codes, texts = self.written
        return codes, [str(meaning(" ".join(text.split()))) for text in texts.tolist()]

    @functools.cached_property
    def days(self) -> np.ndarray:
        """[N] days since 1970, with NaN for a blank."""
        if self.series.dtype.kind == "M":
            return dates.of_stamps(self.series)
        texts, day_first = self.filled[1], self.day_first
        if day_first is None and (unclear := dates.order_matters(texts)).any():
            advice = "give --day-first or --no-day-first"
            raise self._about(unclear, f"holds {{}}, where the day or the month may lead; {advice}")
        found = dates.days(texts, bool(day_first))
        other_way = dates.shown_orders(texts)[not day_first]
        if (wrong := np.isnan(found) | other_way).any():
            raise self._about(wrong, f"holds {{}}, which is no date like the others{self.advice}")
        return self._by_row(found)

    @functools.cached_property
    def day_first(self) -> bool | None:
        """As most of its dates show, or else as is usual."""
        if self.series.dtype.kind == "M":
            return self.usual_order
        shown = {way: fits.sum() for way, fits in dates.shown_orders(self.filled[1]).items()}
        return bool(shown[True] >= shown[False]) if any(shown.values()) else self.usual_order

    @property
    def has_fractions(self) -> bool:
        """Whether it holds measurements, which no name makes an id."""
        return bool(numbers.matching(self.filled[1][:1_000], r"-?\d*[.,]\d*[1-9]\d*").any())

    def lists(self, length: int) -> np.ndarray:
        """[N, length], with NaN for blanks. A length of 0 stands for that of the first list."""
        found = self._lists
        lengths = np.array(list(map(len, found)))
        length = length or lengths[(lengths > 0).argmax()] or 1
        if (wrong := (lengths != length) & (lengths > 0)).any():
            cause = f"holds {lengths[wrong.argmax()]:,} numbers, but other rows have {length:,}"
            raise self.fault(wrong, cause + self.advice)
        blank = np.full(length, np.nan)
        return self._checked(np.stack([own if len(own) else blank for own in found]))

    @functools.cached_property
    def _present(self) -> np.ndarray:
        is_text = self.series.dtype == numbers.TEXT
        return (self.series.fillna("") != "" if is_text else self.series.notna()).to_numpy(bool)

    @property
    def _holds_collections(self) -> bool:
        return isinstance(self.first, list | tuple | np.ndarray | dict | set | frozenset)

    @functools.cached_property
    def _truths(self) -> np.ndarray:
        lower = self.filled[1].str.lower()
        return np.select([lower.isin(_YES), lower.isin(_NO)], [1.0, 0.0], np.nan)

    @functools.cached_property
    def _bare(self) -> Any:
        return numbers.bare(self.filled[1])

    @functools.cached_property
    def _readable(self) -> dict[str, np.ndarray]:
        return numbers.readable(self._bare)

    @functools.cached_property
    def _units(self) -> np.ndarray:
        return numbers.units(self.filled[1])

    @functools.cached_property
    def _parsed(self) -> np.ndarray:
        texts, shown = self.filled[1], numbers.shown_marks(self._readable)
        if 2 * numbers.matching(texts, dates.CLOCK).sum() > len(texts):
            if (wrong := np.isnan(found := dates.seconds(texts))).any():
                raise self._about(wrong, f"holds {{}}, a time unlike the others{self.advice}")
            return found
        either = self._readable["."] | self._readable[","]
        mark = shown[0] if shown else self._decimal() if either.all() else "."
        if (wrong := ~self._readable[mark]).any():
            cause = "has another decimal mark" if either.all() else "is not a number"
            wrong = wrong if either.all() else ~either
            raise self._about(wrong, f"holds {{}}, which {cause}{self.advice}")
        signed = self._units != ""
        if (other := signed & (self._units != self._units[signed.argmax()])).any():
            raise self._about(other, "holds {}, but earlier rows have another currency or unit")
        return numbers.values(texts, self._bare, mark)

    def _decimal(self) -> str:
        """For a column that does not show its mark, because any in it is as in 1.234."""
        table, marked = self.table, numbers.matching(self._bare, ".*[.,].*")
        if not marked.any():
            return "."
        mark = self._bare[marked].iloc[0][-4]
        if table.separator == "," and mark == "." and table.decimal != ",":
            return mark
        if table.decimal:
            return table.decimal
        # Beside 987, 1.234 may well be a count. Among others like it, the file's habit decides.
        if marked.all() and table.separator != "," and (mark == ",") == (table.separator == ";"):
            return mark
        cause = f"whose {mark!r} may mark decimals or thousands; give --decimal . or --decimal ,"
        raise self._about(marked, f"holds {{}}, {cause}")

    @functools.cached_property
    def _lists(self) -> list[np.ndarray]:
        return [self._list(row, cell) for row, cell in enumerate(self.series)]

    def _list(self, row: int, cell: Any) -> np.ndarray:
        if isinstance(cell, str):
            blank = cell.strip().lower() in LOWER_BLANKS
            cell = [] if blank else re.findall(r"[^\s,\[\]{}()]+", re.sub(_WRAPPER, "", cell))
        elif not self._present[row]:
            cell = []
        try:
            return np.asarray(cell, np.float64).ravel()
        except (TypeError, ValueError):
            rows = np.arange(len(self)) == row
            raise self.fault(rows, "holds {}, which is no list of numbers") from None

    def _checked(self, found: np.ndarray) -> np.ndarray:
        if np.fmax.reduce(found, None) > LARGEST or np.fmin.reduce(found, None) < -LARGEST:
            rows = (np.abs(found) > LARGEST).reshape(len(found), -1).any(axis=1)
            raise self.fault(rows, "holds {}, which is infinite or too large for float32")
        return found

    def _by_row(self, of_texts: np.ndarray) -> np.ndarray:
        return np.append(of_texts, np.nan)[self.filled[0]]

    def _about(self, texts: np.ndarray, cause: str) -> InputError:
        return self.fault(np.append(texts, False)[self.filled[0]], cause)
