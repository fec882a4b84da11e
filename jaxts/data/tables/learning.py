"""Learning an encoding from the source's tables."""

import collections
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.labels import joined_labels
from jaxts.data.layouts import check_width
from jaxts.data.options import ReadOptions
from jaxts.data.tables import numbers, prose, suspects
from jaxts.data.tables.cells import Cells, Kind
from jaxts.data.tables.encoding import Column, Encoding
from jaxts.data.tables.names import is_id_name
from jaxts.data.tables.roles import NUMBERS_ROWS, Sorted
from jaxts.data.tables.table import spelt_as
from jaxts.errors import InputError

MAX_CATEGORIES = 100
_FEW_NAMES = 10  # distinct texts that are categories in any table
_MANY_BLANKS = 0.05  # fewer teach nothing about what a blank means
_MOST_FOR_MEDIAN = 20_000
_PERIODS = (365.2425, 7.0)
_COPY = "repeats the label"
_NAMES_ROWS = "names or the like, unless given as --text-column"
_MOST_JUDGED = 200  # texts of a column
_SENTENCE = 5  # words; a category seldom has as many
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?([a-zA-Zµ°][a-zA-Zµ°/²³]{0,5})$"


class Learnt(NamedTuple):
    encoding: Encoding
    left_out: dict[str, str]  # the columns that are no features, and why
    notes: list[str]


def learn(sources: Sequence[Sorted], options: ReadOptions) -> Learnt:
    first, columns, notes = sources[0], [], list[str]()
    left_out = {name: reason for source in sources for name, reason in source.left_out.items()}
    every = joined_labels([source.labels for source in sources if source.labels is not None])
    names = np.unique(every)
    classes = np.searchsorted(names, every)
    owners = np.repeat(range(len(sources)), [*map(len, sources)])
    for name in dict.fromkeys(name for source in sources for name in source.cells):
        has = np.array([name in source.cells for source in sources])
        having = [source for source in sources if name in source.cells]
        own = classes if has.all() else classes[has[owners]]
        labels = suspects.Labels(own, names.tolist(), first.label)
        found = left_out.get(name) or _column(name, having, labels, notes)
        if isinstance(found, str):
            left_out[name] = found
        elif has.all():
            columns.append(found)
        elif name in (lacking := sources[int(has.argmin())]).others:
            left_out[name] = "the id of another source"
        else:
            cause = "has as its label" if name == lacking.label else "lacks"
            raise InputError(
                f"{lacking.table.name}: {cause} the column {name!r} of {having[0].table.name}; "
                "give the sources the same columns and name the label, or use --ignore-column"
            )
    if not columns:
        reasons = "".join(f"; {name!r}: {why}" for name, why in list(left_out.items())[:4])
        advice = "; --keep-column uses one as it is" * bool(left_out)
        cause = f"has no feature columns among {listed(first.layout)}"
        raise InputError(f"{first.table.name}: {cause}{reasons}{advice}")
    orders = {s.cells[c.name].day_first for s in sources for c in columns if c.kind == "date"}
    counters = (name for name, reason in left_out.items() if reason == NUMBERS_ROWS)
    encoding = Encoding(
        tuple(columns),
        first.table.header is not None,
        first.layout,
        first.label,
        first.id or (None if first.table.header else next(counters, None)),
        first.table.separator,
        first.table.decimal,
        known.pop() if len(known := orders - {None}) == 1 else options.day_first,
    )
    check_width(first.table.name, len(encoding.features))
    return Learnt(encoding, left_out, notes)


def _column(
    name: str, sources: Sequence[Sorted], labels: suspects.Labels, notes: list[str]
) -> Column | str:
    """Or the reason to leave it out. It adds to `notes`."""
    parts, first = [source.cells[name] for source in sources], sources[0]
    votes: collections.Counter[Kind] = collections.Counter()
    for cells in parts:
        votes.update(cells.votes())
    if not votes["category"]:
        return "blank"
    if name in first.texts:
        return Column(name, "text")
    kept = name in first.kept
    is_code = name in first.categorical or (
        is_id_name(name) and not (kept or parts[0].has_fractions)
    )
    kind = "category" if is_code else _kind(votes)
    if kind == "category":
        if not is_code and _is_text(name, parts, alone=len(first.cells) == 1):
            return Column(name, "text")
        if not kept and (reason := _no_category(name, parts)):
            return reason
        column, values = _categories(name, parts)
    else:
        length = _list_length(parts) if kind == "list" else 1
        each = [Column(name, kind, (0.0,) * length).read(cells)[0] for cells in parts]
        values = np.concatenate(each) if each[1:] else each[0]
        column = _measured(name, kind, values)
        if not kept and _counts_rows(column, [own[:, 0] for own in each], labels.classes):
            return NUMBERS_ROWS
    if kept or kind in ("list", "date"):
        return column
    if suspects.repeats_label(name, values[:, 0], labels, is_text=kind == "category"):
        return _COPY
    if kind == "category" and suspects.tells_class(values[:, 0], labels.classes):
        advice = "if it is known only along with the label, give it as --ignore-column"
        notes.append(f"{first.table.name}: {name!r} alone tells every row's class; {advice}")
    return column


def _counts_rows(column: Column, each: Sequence[np.ndarray], classes: np.ndarray) -> bool:
    """`each` holds its values in one source."""
    if column.kind == "number" and all(suspects.numbers_rows(column.name, own) for own in each):
        return True
    is_whole = column.kind == "number" and not (each[0][:100] % 1).any()
    ordered = column.kind == "date" or is_whole
    return ordered and suspects.follows_order(each[0], classes[: len(each[0])])


def _kind(votes: collections.Counter[Kind]) -> Kind:
    """By the majority, so that a mistyped cell is refused and does not change the kind."""
    filled = votes["category"]
    if votes["yes/no"] == filled > votes["number"]:
        return "yes/no"
    kinds: tuple[Kind, ...] = ("number", "date", "list")
    return next((kind for kind in kinds if 2 * votes[kind] >= filled), "category")


def _is_text(name: str, parts: Sequence[Cells], *, alone: bool) -> bool:
    """`alone` says that the table has no other feature."""
    cells = max(parts, key=lambda cells: len(cells.filled[1]))
    codes, texts = cells.filled
    varied = 2 * len(texts) > int(np.count_nonzero(codes >= 0))
    if not (isinstance(cells.first, str | Real) and (varied or len(texts) > _FEW_NAMES)):
        return False
    some = texts[:: len(texts) // _MOST_JUDGED + 1].tolist()
    words, many = prose.typical_words(some), varied or len(texts) > MAX_CATEGORIES
    if prose.is_prose(some):
        return many or words >= _SENTENCE
    return many and words >= 2 and (alone or prose.is_text_name(name))


def _no_category(name: str, parts: Sequence[Cells]) -> str | None:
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
    each, counts = [], collections.Counter[str]()
    for cells in parts:
        codes, texts = cells.categories()
        own = spelt_as(places, texts) if places else texts  # as an earlier source has them
        for text, count in zip(own, cells.counts.tolist(), strict=True):
            counts[text] += count
        each.append(
            np.array([*(places.setdefault(t, len(places)) for t in own), np.nan], "f")[codes]
        )
    commonest = tuple(sorted(text for text, _ in counts.most_common(MAX_CATEGORIES)))
    values = np.concatenate(each) if each[1:] else each[0]
    return Column(name, "category", (), counts.total() < len(values), commonest), values[:, None]


def _list_length(parts: Sequence[Cells]) -> int:
    return next(cells for cells in parts if cells.votes()["category"]).list_length


def _measured(name: str, kind: Kind, values: np.ndarray) -> Column:
    blank = np.isnan(values).all(axis=1)
    rows = np.flatnonzero(~blank) if blank.any() else range(len(values))
    sample = values[np.asarray(rows[:: len(rows) // _MOST_FOR_MEDIAN + 1])]
    fill = np.median(np.nan_to_num(sample), axis=0)
    periods: tuple[float, ...] = ()
    if kind == "date":  # a cycle that the source has not been through twice cannot be learnt
        filled = values[~blank]
        periods = _PERIODS + (1.0,) * bool((filled % 1).any())
        periods = tuple(days for days in periods if np.ptp(filled) >= 2 * days)
    return Column(
        name, kind, tuple(map(float, fill)), bool(blank.mean() >= _MANY_BLANKS), (), periods
    )
