"""Saying what would be trained on, without training."""

from typing import Any

from jaxts.data.forms import Data
from jaxts.data.inputs import read_inputs
from jaxts.data.options import ReadOptions
from jaxts.data.schema import trainable_range


def describe(
    source: Data | None = None,
    target: Data | None = None,
    *,
    target_test: Data | None = None,
    task: str | None = None,
    **options: Any,
) -> str:
    """The rows and classes of each input, and each column's role, as `fit` would read them.

    The arguments are those of `fit` that concern the data. Nothing is written.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"size": [1, 2, 4], "shape": ["o", "x", "o"], "label": [0, 0, 1]})
    >>> print(describe(table, table[["size", "shape"]]))
    Source:  source: 3 rows of 3 features; 2 of '0', 1 of '1'
    Target:  target: 3 rows of 3 features
    Classes: 2: '0', '1'
    Columns: label: 'label'
             number: 'size'
             category: 'shape'
    """
    inputs = read_inputs(source, target, target_test, task=task, options=ReadOptions.of(options))
    for dataset in (inputs.source, inputs.target):
        trainable_range(dataset)
    return "\n".join(inputs.description)
