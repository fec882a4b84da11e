"""Learning an encoding from the source's tables."""

import collections
from collections.abc import Collection, Sequence
from numbers import Real

import numpy as np

from jaxts.data.dataset import listed
from jaxts.data.layouts import check_width
from jaxts.data.options import ReadOptions
from jaxts.data.tables import numbers, prose, suspects
from jaxts.data.tables.cells import FEW_NAMES, LOWER_BLANKS, Cells, Kind
from jaxts.data.tables.encoding import Column, Encoding
from jaxts.data.tables.names import is_id_name
from jaxts.data.tables.roles import NUMBERS_ROWS, Sorted
from jaxts.data.tables.table import spelt_as
from jaxts.errors import InputError

MAX_CATEGORIES = 100
_MANY_BLANKS = 0.05  # fewer teach nothing about what a blank means
_MOST_FOR_MEDIAN = 20_000
_PERIODS = (365.2425, 7.0)
LACKING = "mostly blank in the target"
_NAMES_ROWS = "names or the like, unless given as --text-column"
_MOST_JUDGED = 200  # texts of a column
_SENTENCE = 5  # words; a category seldom has as many
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?([a-zA-Zµ°][a-zA-Zµ°/²³]{0,5})$"


def learn(
    sources: Sequence[Sorted], options: ReadOptions, lacking: Collection[str] = ()
) -> tuple[Encoding, dict[str, str]]:
    """Return the encoding, and the columns that are no features with the reason for each.

    The `lacking` columns are mostly blank in the target, so a model must not lean on them.
    """
    first, columns = sources[0], []
    left_out = {name: LACKING for name in lacking if name not in first.kept}
    left_out |= {name: reason for source in sources for name, reason in source.left_out.items()}
    for name in dict.fromkeys(name for source in sources for name in source.cells):
        has = np.array([name in source.cells for source in sources])
        having = [source for source in sources if name in source.cells]
        found = left_out.get(name) or _column(name, having)
        if isinstance(found, str):
            left_out[name] = found
        elif has.all():
            columns.append(found)
        elif name in (other := sources[int(has.argmin())]).others:
            left_out[name] = "the id of another source"
        else:
            cause = "has as its label" if name == other.label else "lacks"
            raise InputError(
                f"{other.table.name}: {cause} the column {name!r} of {having[0].table.name}; "
                "give the sources the same columns and name the label, or use --ignore-column"
            )
    if not columns:
        reasons = "".join(f"; {name!r}: {why}" for name, why in list(left_out.items())[:4])
        advice = "; --keep-column uses one as it is" * bool(left_out)
        cause = f"has no feature columns among {listed(first.layout)}"
        raise InputError(f"{first.table.name}: {cause}{reasons}{advice}")
    suspects.ask_about_leaks(sources, columns)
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
    return encoding, left_out


def still_serves(stored: Encoding, source: Sorted) -> bool:
    """Whether an earlier release chose it, by rules that are gone, for these columns and flags."""
    kinds = {column.name: column.kind for column in stored.columns}
    asked = dict.fromkeys(source.categorical, "category") | dict.fromkeys(source.texts, "text")
    is_earlier = all(column.blank_share is None for column in stored.columns)
    same_columns = source.kept <= kinds.keys() <= source.cells.keys()
    same_kinds = asked.items() <= kinds.items()
    return is_earlier and same_columns and same_kinds and {*source.layout} <= {*stored.layout}


def _column(name: str, sources: Sequence[Sorted]) -> Column | str:
    """Infer a column's encoding. It returns a `Column`, or the reason why it is left out."""
    parts, first = [source.cells[name] for source in sources], sources[0]
    votes: collections.Counter[Kind] = collections.Counter()
    for cells in parts:
        votes.update(cells.votes())
    if not votes["category"] and len(_blank_spellings(parts)) < 2:
        return "blank"
    if name in first.texts:
        return Column(name, "text")
    kept = name in first.kept | first.categorical
    is_code = name in first.categorical or (
        is_id_name(name) and not (kept or parts[0].has_fractions)
    )
    kind = "category" if is_code else _kind(votes, parts)
    if kind != "category":
        column = _measured(name, kind, parts)
        is_counter = not kept and all(suspects.numbers_rows(column, own) for own in sources)
        return NUMBERS_ROWS if is_counter else column
    if not is_code and _is_text(name, parts, alone=len(first.cells) == 1):
        return Column(name, "text")
    return (not kept and _no_category(name, parts)) or _categories(name, parts)


def _kind(votes: collections.Counter[Kind], parts: Sequence[Cells]) -> Kind:
    """By the majority, so that a mistyped cell is refused and does not change the kind."""
    filled = votes["category"]
    if votes["yes/no"] == filled > votes["number"]:
        are_answers = all(map(_has_two_answers, parts)) and len(_blank_spellings(parts) - {""}) < 2
        return "yes/no" if are_answers else "category"
    kinds: tuple[Kind, ...] = ("number", "date", "list")
    return next((kind for kind in kinds if 2 * votes[kind] >= filled > 0), "category")


def _has_two_answers(cells: Cells) -> bool:
    """T and Y may each mean yes, but side by side they are different things."""
    texts = cells.filled[1].str.lower().tolist()
    has_letters = len(texts) > 1 and any(len(text) == 1 and text.isalpha() for text in texts)
    return not has_letters or {text[0] for text in texts} in ({"y", "n"}, {"t", "f"})


def _blank_spellings(parts: Sequence[Cells]) -> set[str]:
    return {text for cells in parts for text in cells.categories[1] if text.lower() in LOWER_BLANKS}


def _is_text(name: str, parts: Sequence[Cells], *, alone: bool) -> bool:
    """`alone` says that the table has no other feature."""
    cells = max(parts, key=lambda cells: len(cells.filled[1]))
    codes, texts = cells.filled
    varied = 2 * len(texts) > int(np.count_nonzero(codes >= 0))
    if not (isinstance(cells.first, str | Real) and (varied or len(texts) > FEW_NAMES)):
        return False
    some = texts[:: len(texts) // _MOST_JUDGED + 1].tolist()
    words = np.median([len(prose.words_in(text)) for text in some]).item()
    many = varied or len(texts) > MAX_CATEGORIES
    if prose.is_prose(some):
        return many or words >= _SENTENCE
    return many and words >= 2 and (alone or prose.is_text_name(name))


def _no_category(name: str, parts: Sequence[Cells]) -> str | None:
    cells = max(parts, key=lambda cells: len(cells.filled[1]))
    codes, texts = cells.filled
    if len(texts) <= FEW_NAMES:
        return None
    if is_id_name(name):
        return NUMBERS_ROWS if len(texts) > min(MAX_CATEGORIES, len(cells) / 2) else None
    some = texts[:1_000]
    units = some.str.replace(_WITH_UNIT, r"\1", regex=True)
    if numbers.matching(some, _WITH_UNIT).all() and units.nunique() == 1:
        advice = "remove the unit, or give the column as --categorical or --ignore-column"
        raise cells.fault(codes >= 0, f"holds {{}}, a number with a unit; {advice}")
    return _NAMES_ROWS if 2 * len(texts) > np.count_nonzero(codes >= 0) else None


def _categories(name: str, parts: Sequence[Cells]) -> Column:
    """Take the commonest. Where blanks have several spellings, each is a category, as None is."""
    counts, blanks = collections.Counter[str](), _blank_spellings(parts)
    for codes, texts in (cells.categories for cells in parts):
        own = spelt_as(counts, texts) if counts else texts  # as an earlier source has them
        for text, count in zip(own, np.bincount(codes).tolist(), strict=True):
            counts[text] += count
    rows = counts.total()
    blank = sum(counts.pop(text, 0) for text in (blanks if len(blanks) == 1 else [""]))
    commonest = tuple(sorted(text for text, _ in counts.most_common(MAX_CATEGORIES)))
    return Column(name, "category", (), blank > 0, commonest, blank_share=blank / rows)


def _measured(name: str, kind: Kind, parts: Sequence[Cells]) -> Column:
    having = (cells for cells in parts if cells.votes()["category"])
    length = next(having).lists(0).shape[1] if kind == "list" else 1
    each = [Column(name, kind, (0.0,) * length).read(cells)[0] for cells in parts]
    values = np.concatenate(each) if each[1:] else each[0]
    blank = np.isnan(values).all(axis=1)
    rows = np.flatnonzero(~blank) if blank.any() else range(len(values))
    sample = values[np.asarray(rows[:: len(rows) // _MOST_FOR_MEDIAN + 1])]
    fill = tuple(map(float, np.median(np.nan_to_num(sample), axis=0)))
    periods: tuple[float, ...] = ()
    if kind == "date":  # a cycle that the source has not been through twice cannot be learnt
        filled = values[~blank]
        periods = _PERIODS + (1.0,) * bool((filled % 1).any())
        periods = tuple(days for days in periods if np.ptp(filled) >= 2 * days)
    unit = max(cells.unit for cells in parts) if kind == "number" else None
    share = float(blank.mean())
    return Column(name, kind, fill, share >= _MANY_BLANKS, (), periods, unit, share)
