"""Learning an encoding from the source's tables."""

import collections
from collections.abc import Sequence

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.layouts import check_width
from jaxts.data.options import ReadOptions
from jaxts.data.tables import numbers, suspects
from jaxts.data.tables.cells import Cells, Kind
from jaxts.data.tables.encoding import Column, Encoding
from jaxts.data.tables.names import is_id_name
from jaxts.data.tables.roles import NUMBERS_ROWS, Sorted
from jaxts.errors import InputError

MAX_CATEGORIES = 100
_FEW_NAMES = 10  # distinct texts that are categories in any table
_MANY_BLANKS = 0.05  # fewer teach nothing about what a blank means
_MOST_FOR_MEDIAN = 20_000
_PERIODS = (365.2425, 7.0)
_COPY = "repeats the label"
_NAMES_ROWS = "names or free text"
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?([a-zA-Zµ°][a-zA-Zµ°/²³]{0,5})$"


def learn(
    sources: Sequence[Sorted], classes: Sequence[np.ndarray], options: ReadOptions
) -> tuple[Encoding, dict[str, str]]:
    """And the columns that it leaves out, with the reason. `classes` index each source's rows."""
    first, columns = sources[0], []
    left_out = {name: reason for source in sources for name, reason in source.left_out.items()}
    for name in dict.fromkeys(name for source in sources for name in source.cells):
        having = [place for place, source in enumerate(sources) if name in source.cells]
        found = left_out.get(name) or _column(
            name,
            [sources[place] for place in having],
            np.concatenate([classes[place] for place in having]) if sources[1:] else classes[0],
        )
        lacking = [s for s in sources if name not in s.cells and name not in (s.id, s.label)]
        if isinstance(found, str):
            left_out[name] = found
        elif lacking:
            raise InputError(
                f"{lacking[0].table.name}: lacks the column {name!r} of "
                f"{sources[having[0]].table.name}; add it, or give it as --ignore-column"
            )
        elif len(having) < len(sources):
            left_out[name] = "the label or the id of another source"
        else:
            columns.append(found)
    if not columns:
        reasons = "".join(f"; {name!r}: {why}" for name, why in list(left_out.items())[:4])
        advice = "; --keep-column uses one as it is" * bool(left_out)
        cause = f"has no feature columns among {listed(first.layout)}"
        raise InputError(f"{first.table.name}: {cause}{reasons}{advice}")
    orders = {s.cells[c.name].day_first for s in sources for c in columns if c.kind == "date"}
    encoding = Encoding(
        tuple(columns),
        first.table.header is not None,
        first.layout,
        first.label,
        first.id,
        options.decimal or (None if first.table.separator == "," else first.table.decimal),
        known.pop() if len(known := orders - {None}) == 1 else options.day_first,
    )
    check_width(first.table.name, len(encoding.features))
    return encoding, left_out


def _column(name: str, sources: Sequence[Sorted], classes: np.ndarray) -> Column | str:
    """Or the reason to leave it out."""
    parts, first = [source.cells[name] for source in sources], sources[0]
    votes: collections.Counter[Kind] = collections.Counter()
    for cells in parts:
        votes.update(cells.votes())
    if not votes["category"]:
        return "blank"
    kept = name in first.kept
    is_code = name in first.categorical or (is_id_name(name) and not kept)
    kind = "category" if is_code else _kind(votes)
    if kind == "category":
        if not kept and (reason := _no_category(name, parts, votes["category"])):
            return reason
        column, values = _categories(name, parts)
    else:
        length = _list_length(parts) if kind == "list" else 1
        each = [Column(name, kind, (0.0,) * length).read(cells)[0] for cells in parts]
        values = np.concatenate(each) if each[1:] else each[0]
        column = _measured(name, kind, values)
        if (
            kind == "number"
            and not kept
            and all(suspects.numbers_rows(name, v[:, 0]) for v in each)
        ):
            return NUMBERS_ROWS
    may_repeat = not kept and kind not in ("list", "date")
    is_text = kind == "category"
    if may_repeat and suspects.repeats_label(
        name, values[:, 0], classes, first.label, is_text=is_text
    ):
        return _COPY
    return column


def _kind(votes: collections.Counter[Kind]) -> Kind:
    """By the majority, so that a mistyped cell is refused and does not change the kind."""
    filled = votes["category"]
    if votes["yes/no"] == filled > votes["number"]:
        return "yes/no"
    kinds: tuple[Kind, ...] = ("number", "date", "list")
    return next((kind for kind in kinds if 2 * votes[kind] >= filled), "category")


def _no_category(name: str, parts: Sequence[Cells], filled: int) -> str | None:
    cells = max(parts, key=lambda cells: len(cells.filled[1]))
    codes, texts = cells.filled
    if len(texts) <= _FEW_NAMES:
        return None
    if is_id_name(name):
        return NUMBERS_ROWS if len(texts) > min(MAX_CATEGORIES, len(cells) / 2) else None
    some = texts[:1_000]
    if (
        numbers.matching(some, _WITH_UNIT).all()
        and some.str.replace(_WITH_UNIT, r"\1", regex=True).nunique() == 1
    ):
        advice = "remove the unit, or give the column as --categorical or --ignore-column"
        raise cells.fault(codes >= 0, f"holds {{}}, a number with a unit; {advice}")
    return _NAMES_ROWS if 2 * len(texts) > np.count_nonzero(codes >= 0) else None


def _categories(name: str, parts: Sequence[Cells]) -> tuple[Column, np.ndarray]:
    """The commonest ones, sorted; and [N, 1] codes that tell all of them apart."""
    places: dict[str, int] = {}
    each = []
    for codes, texts in (cells.categories() for cells in parts):
        each.append(np.append([places.setdefault(t, len(places)) for t in texts], np.nan)[codes])
    values, distinct = np.concatenate(each), np.array(list(places), object)
    blank = np.isnan(values)
    order = np.argsort(-np.bincount(values[~blank].astype(int)), kind="stable")
    commonest = tuple(sorted(distinct[order[:MAX_CATEGORIES]]))
    return Column(name, "category", (), bool(blank.any()), commonest), values[:, None]


def _list_length(parts: Sequence[Cells]) -> int:
    return next(cells for cells in parts if cells.votes()["category"]).list_length


def _measured(name: str, kind: Kind, values: np.ndarray) -> Column:
    blank = np.isnan(values).all(axis=1)
    filled = values[~blank] if blank.any() else values
    sample = filled[:: len(filled) // _MOST_FOR_MEDIAN + 1]
    fill = np.median(np.nan_to_num(sample), axis=0)
    periods: tuple[float, ...] = ()
    if kind == "date":  # a cycle that the source has not been through twice cannot be learnt
        periods = _PERIODS + (1.0,) * bool((filled % 1).any())
        periods = tuple(days for days in periods if np.ptp(filled) >= 2 * days)
    return Column(
        name, kind, tuple(map(float, fill)), bool(blank.mean() >= _MANY_BLANKS), (), periods
    )
