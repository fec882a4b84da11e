"""Many small arrays as one, so that one kernel updates them all."""

import dataclasses
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

_SMALL = 2**12  # values; a larger array is worth a kernel of its own, and would cost a copy


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Packed:
    """A pytree of floats, for element-wise arithmetic with others of the same form."""

    small: jax.Array
    large: list[jax.Array]
    structure: Any = dataclasses.field(metadata={"static": True})
    shapes: tuple[tuple[int, ...], ...] = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, tree: Any) -> Self:
        leaves, structure = jax.tree.flatten(tree)
        small = [jnp.ravel(leaf) for leaf in leaves if _is_small(np.shape(leaf))]
        large = [leaf for leaf in leaves if not _is_small(np.shape(leaf))]
        joined = jnp.concatenate(small) if small else jnp.zeros(0, jnp.float32)
        return cls(joined, large, structure, tuple(map(np.shape, leaves)))

    def tree(self) -> Any:
        leaves, large, end = [], iter(self.large), 0
        for shape in self.shapes:
            if _is_small(shape):
                start, end = end, end + math.prod(shape)
                leaves.append(jax.lax.slice(self.small, (start,), (end,)).reshape(shape))
            else:
                leaves.append(next(large))
        return jax.tree.unflatten(self.structure, leaves)


def packed(tree: Any) -> Any:
    """With a `Packed` in the place of each outermost dict."""

    def is_dict(node: Any) -> bool:
        return isinstance(node, dict)

    return jax.tree.map(
        lambda node: Packed.of(node) if is_dict(node) else node, tree, is_leaf=is_dict
    )


def unpacked(tree: Any) -> Any:
    def is_packed(node: Any) -> bool:
        return isinstance(node, Packed)

    return jax.tree.map(
        lambda node: node.tree() if is_packed(node) else node, tree, is_leaf=is_packed
    )


def _is_small(shape: tuple[int, ...]) -> bool:
    return math.prod(shape) <= _SMALL
