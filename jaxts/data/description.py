"""Telling the user what was understood of their data."""

import collections
import unicodedata
from collections.abc import Sequence

import numpy as np

from jaxts.data.dataset import Dataset, Label, listed
from jaxts.data.labels import is_placeholder, may_be_measurements
from jaxts.data.reading import Source
from jaxts.data.tables.learning import LACKING

_MOST_COLUMNS = 100  # that are named for one role


def describe_inputs(
    sources: Source, classes: Sequence[Label], targets: Sequence[Dataset], oracle: Dataset | None
) -> list[str]:
    lines = [f"Source:  {part.name}: {part.describe()}; {_classes(part)}" for part in sources.parts]
    lines += [f"Target:  {part.name}: {part.describe()}" for part in targets]
    if oracle is not None:
        count = len(np.unique(oracle.require_labels()))
        lines.append(f"Oracle:  {oracle.name}: {len(oracle):,} labels of {count:,} classes")
    lines.append(f"Classes: {len(classes):,}: {listed(classes, 12)}")
    roles = _roles(sources)
    return lines + [f"{'' if place else 'Columns:':9}{line}" for place, line in enumerate(roles)]


def notes_on(sources: Source, datasets: Sequence[Dataset]) -> list[str]:
    """Gather the readers' notes. The first of the `datasets` is all of `sources` together."""
    notes = [note for dataset in datasets for note in dataset.notes]
    lacking = (name for name, reason in sources.left_out.items() if reason == LACKING)
    notes += [f"{name!r} is {LACKING} and left out; --keep-column uses it" for name in lacking]
    return list(dict.fromkeys(notes + _doubts(datasets[0].name, datasets[0].classes())))


def _classes(part: Dataset) -> str:
    labels, counts = np.unique(part.require_labels(), return_counts=True)
    if len(labels) > 8:
        return f"{len(labels):,} classes of {counts.min():,} to {counts.max():,}"
    return ", ".join(f"{n:,} of {listed([label])}" for label, n in zip(labels, counts, strict=True))


def _roles(sources: Source) -> list[str]:
    if (encoding := sources.encoding) is None:
        return []
    by_role = collections.defaultdict(list)
    named = [("label", encoding.label), ("id", encoding.id)]
    for column in encoding.columns:
        of_list = f" of {len(column.fill):,} numbers" if column.kind == "list" else ""
        named.append((column.kind + of_list, column.name))
    named += [(f"left out ({reason})", name) for name, reason in sources.left_out.items()]
    for role, name in named:
        if name:
            by_role[role].append(name)
    return [f"{role}: {listed(names, _MOST_COLUMNS)}" for role, names in by_role.items()]


def _doubts(name: str, classes: Sequence[Label]) -> list[str]:
    """About classes that may be slips."""
    if may_be_measurements(classes):
        advice = "each is taken as a class, in no order; if they are, group them into a few"
        return [f"{name}: its {len(classes):,} labels may be measurements, but {advice}"]
    alike = collections.defaultdict(list)
    for label in classes:
        plain = unicodedata.normalize("NFKC", str(label)).casefold().replace("_", " ")
        alike[" ".join(plain.split()).removesuffix(".")].append(label)
    return [
        f"{name}: {label!r} is taken as a class; if it marks a missing label, remove those rows"
        for label in classes
        if is_placeholder(str(label))
    ] + [
        f"{name}: {listed(same)} are taken as different classes; if they are one, spell them alike"
        for same in alike.values()
        if len(same) > 1
    ]
