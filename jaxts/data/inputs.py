"""Reading the source and the target together, and taking the target's labels off it."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from jaxts.data.dataset import Dataset
from jaxts.data.description import describe_inputs, notes_on
from jaxts.data.formats import bundled
from jaxts.data.forms import Data
from jaxts.data.image_files import ImageFiles
from jaxts.data.joining import joined
from jaxts.data.labels import require_one_to_a_row
from jaxts.data.options import NO_OPTIONS, ReadOptions
from jaxts.data.reading import Expected, Source, read_parts, read_source
from jaxts.data.tables.encoding import Encoding
from jaxts.data.tasks import task_data
from jaxts.errors import InputError

_FEW_CLASSES = 20


class Inputs(NamedTuple):
    source: Dataset
    target: Dataset  # never has labels
    oracle: Dataset | None
    options: ReadOptions
    encoding: Encoding | None
    description: list[str]  # of what was read, for the user; it ends with the notes
    notes: list[str]  # on what was left out or is in doubt


def read_inputs(
    source: Data | None,
    target: Data | None,
    target_test: Data | None = None,
    *,
    task: str | None = None,
    options: ReadOptions = NO_OPTIONS,
    stored: Encoding | None = None,
) -> Inputs:
    """With no source, target or task, read the bundled digits. `stored` is a resumed run's."""
    if task is not None:
        source, target, target_test = task_data(task, source, target, target_test, options)
    elif source is None and target is None:
        source, target = bundled.mnist_sample(), bundled.uci_digits()
    if source is None or target is None:
        raise InputError("give both a source and a target, or neither for the bundled digits")
    sources = functools.partial(read_source, source, "source", options, stored)
    inputs = _read(sources(), target, target_test, options)
    lacking = inputs.target.lacking
    return _read(sources(lacking), target, target_test, options) if lacking else inputs


def _read(sources: Source, target: Data, target_test: Data | None, options: ReadOptions) -> Inputs:
    source_set = joined(sources.parts)
    _check_is_classification(source_set)
    classes, width = source_set.classes(), source_set.width if source_set.is_table else None
    expected = Expected(
        source_set.name, width, source_set.columns, sources.encoding, source_set.open_width
    )
    if sources.encoding:  # the flag was for the source, whose columns now show a target's header
        options = dataclasses.replace(options, header=None)
    use = "optional" if target_test is None else "ignored"
    targets = read_parts(target, "target", use, options, expected)  # type: ignore[arg-type]
    if width and all(part.is_table for part in targets):
        source_set = _as_wide(source_set, targets)
        expected = expected._replace(width=source_set.width, open_width=source_set.open_width)
    targets = [expected.matched(part) for part in targets]
    target_set = joined(targets).in_content_order()

    oracle, unused = None, []
    if target_test is not None:
        tests = read_parts(target_test, "target_test", "required", options, expected)
        oracle = joined([*map(expected.matched, tests)]).within(classes)
    elif labelled := [part for part in targets if part.labels is not None]:
        candidate = joined(labelled) if target_set.labels is None else target_set
        try:
            oracle = candidate.within(classes)
        except InputError as error:  # placeholders such as −1 must not prevent training
            unused = [f"{error}; its labels are not used"]
    notes = notes_on(sources, [source_set, target_set, *filter(None, [oracle])]) + unused
    description = describe_inputs(sources, classes, targets, oracle)
    description += [f"Note:    {note}" for note in notes]
    target_set = dataclasses.replace(target_set, labels=None)
    return Inputs(source_set, target_set, oracle, options, sources.encoding, description, notes)


def _as_wide(source: Dataset, targets: list[Dataset]) -> Dataset:
    """An svmlight source takes the width of the widest target."""
    widest = max(targets, key=lambda part: part.width)
    if source.counts_from_one and not widest.open_width and source.width == widest.width + 1:
        return source.with_columns(None, widest.width, widest.name)
    return source.widened(widest.width)


def _check_is_classification(source: Dataset) -> None:
    require_one_to_a_row(source.name, names := np.unique(source.require_labels()).tolist())
    classes, rows = len(names), len(source)
    one_shot = isinstance(source.x, ImageFiles) and classes == rows
    if classes > max(_FEW_CLASSES, rows / 2) and not one_shot:
        raise InputError(
            f"{source.name}: has {classes:,} different labels in {rows:,} rows, so they are "
            "measurements or ids and this is no classification; group them into classes, or "
            "choose another --label-column"
        )
