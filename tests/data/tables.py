"""Shorthands for the tests of tables."""

from jaxts.data.inputs import read_inputs
from jaxts.data.options import ReadOptions


def inputs_of(source, target=None, **options):
    """Without a target, the source's last row is read as one."""
    target = source.iloc[-1:] if target is None else target
    return read_inputs(source, target, options=ReadOptions.split(options)[0])


def by_name(dataset):
    return dict(zip(dataset.columns, dataset.x[:].T.tolist(), strict=True))
