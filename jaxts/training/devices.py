"""Data parallelism: each batch is split over all devices, and everything else is copied to each.

The program is written for the whole batch and XLA partitions it, so BatchNorm's statistics, the
losses and the score are those of one large device.
"""

from typing import TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxts.errors import InputError

Tree = TypeVar("Tree")
_AXIS = "batch"


def all_devices() -> Mesh:
    """Those of every process, once `jax.distributed.initialize` has been called."""
    return Mesh(np.array(jax.devices()), (_AXIS,))


def one_device(device: jax.Device) -> Mesh:
    return Mesh(np.array([device]), (_AXIS,))


def require_divisible(batch_size: int) -> None:
    count = jax.device_count()
    if batch_size % count:
        raise InputError(
            f"a batch-size of {batch_size} does not divide among {count} devices; "
            f"use a multiple of {count}, such as {batch_size + -batch_size % count}"
        )


def copy_to(mesh: Mesh, tree: Tree) -> Tree:
    """Host values, the same in every process, as arrays that each device holds whole."""
    sharding = NamedSharding(mesh, PartitionSpec())
    return jax.tree.map(
        lambda leaf: jax.make_array_from_process_local_data(sharding, np.asarray(leaf)), tree
    )


def split_rows(tree: Tree) -> Tree:
    """In traced code, give each device of the current mesh a share of the first axis."""
    return _constrain(tree, PartitionSpec(_AXIS))


def gather_rows(tree: Tree) -> Tree:
    """In traced code, give each device of the current mesh the whole."""
    return _constrain(tree, PartitionSpec())


def _constrain(tree: Tree, spec: PartitionSpec) -> Tree:
    if _AXIS not in jax.sharding.get_abstract_mesh().axis_names:
        return tree
    return jax.lax.with_sharding_constraint(tree, spec)
