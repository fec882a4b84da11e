"""Data parallelism: each batch is split over all devices, and everything else is copied to each.

The program is written for the whole batch and XLA partitions it, so BatchNorm's statistics, the
losses and the score are those of one large device.
"""

from typing import TypeVar

import jax
from jax.sharding import PartitionSpec

Tree = TypeVar("Tree")
BATCH_AXIS = "batch"


def split_rows(tree: Tree) -> Tree:
    """In traced code, give each device of the current mesh a share of the first axis."""
    return _constrain(tree, PartitionSpec(BATCH_AXIS))


def gather_rows(tree: Tree) -> Tree:
    """In traced code, give each device of the current mesh the whole."""
    return _constrain(tree, PartitionSpec())


def _constrain(tree: Tree, spec: PartitionSpec) -> Tree:
    if BATCH_AXIS not in jax.sharding.get_abstract_mesh().axis_names:
        return tree
    return jax.lax.with_sharding_constraint(tree, spec)
