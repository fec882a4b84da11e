"""Reading the source and the target together, and taking the target's labels off it."""

import dataclasses
import logging
from typing import NamedTuple

from jaxts.data.dataset import Dataset, UnknownLabelError, listed
from jaxts.data.formats import bundled
from jaxts.data.labels import LabelUse
from jaxts.data.reading import Data, read
from jaxts.data.tasks import task_data
from jaxts.errors import InputError

_log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    source: Dataset
    target: Dataset  # never has labels
    oracle: Dataset | None
    label_column: str | None
    id_column: str | None

    def describe(self) -> list[str]:
        """What was read, and what was left out, for the user."""
        classes = self.source.classes()
        lines = [
            f"Source:  {self.source.name}: {self.source.describe()}",
            f"Target:  {self.target.name}: {self.target.describe()}",
            f"Classes: {len(classes):,}: {listed(classes, 12)}",
        ]
        notes = [note for dataset in self[:3] if dataset is not None for note in dataset.notes]
        return lines + [f"Note:    {note}" for note in dict.fromkeys(notes)]


def read_inputs(
    source: Data | None,
    target: Data | None,
    target_test: Data | None = None,
    *,
    task: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
) -> Inputs:
    """With no source, target or task, the bundled digits."""
    if task is not None:
        source, target, target_test = task_data(task, source, target, target_test)
    elif source is None and target is None:
        source, target = bundled.mnist_sample(), bundled.uci_digits()
    if source is None or target is None:
        raise InputError("give both a source and a target, or neither for the bundled digits")

    def read_as(name: str, data: Data, use: LabelUse, columns: tuple[str, ...] | None) -> Dataset:
        options = {"label_column": label_column, "id_column": id_column}
        return read(data, name=name, labels=use, columns=columns, **options)

    source_set = read_as("source", source, "required", None)
    classes, columns = source_set.classes(), source_set.columns
    target_set = read_as(
        "target", target, "optional" if target_test is None else "ignored", columns
    )
    oracle = (
        None if target_test is None else read_as("target_test", target_test, "required", columns)
    )

    if source_set.is_table and target_set.is_table:
        source_set = source_set.widened(target_set.width)
    target_set = _matched(target_set, source_set).in_content_order()
    if oracle is not None:
        oracle = _matched(oracle, source_set)
        oracle.class_indices(classes)
    elif target_set.labels is not None:
        try:
            target_set.class_indices(classes)
            oracle = target_set
        except UnknownLabelError as error:  # placeholders such as −1 must not prevent training
            _log.warning("No oracle accuracy will be measured. %s", error)
    return Inputs(
        source_set, dataclasses.replace(target_set, labels=None), oracle, label_column, id_column
    )


def _matched(dataset: Dataset, source: Dataset) -> Dataset:
    if source.is_table:
        return dataset.with_columns(
            source.columns, source.width, source.name, may_cut=source.open_width
        )
    if dataset.is_table:
        raise InputError(f"{dataset.name}: holds feature rows, but {source.name} holds images")
    return dataset
