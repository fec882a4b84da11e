"""What the validators share: drawing rows, a frame without offset or scale, and NaN in, NaN out."""

import numbers
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxts import randomness
from jaxts.errors import InputError

_BLOCK_ROWS = 128


def as_key(key: jax.Array | None) -> jax.Array:
    if isinstance(key, numbers.Number):
        raise InputError(f"key must be a JAX key, such as jax.random.key({key})")
    return jax.random.key(0) if key is None else key


def shuffled(key: jax.Array, total: int, count: int) -> jax.Array:
    """`count` distinct indices below `total`, in random order."""
    return jax.lax.top_k(randomness.uniform(key, (total,)), count)[1]


def at_most(count: int, rows: jax.Array, key: jax.Array) -> jax.Array:
    """All rows, or `count` of them. The key and the number of rows decide which."""
    return rows if len(rows) <= count else rows[shuffled(key, len(rows), count)]


def standardized(rows: jax.Array) -> jax.Array:
    """Rows moved to mean 0 and scaled to a mean squared length of 1. Constant rows become 0."""
    # Subtracting a row is exact far from the origin, where a mean would be rounded.
    rows = rows - rows[0]
    largest = jnp.abs(rows).max()
    rows = rows / jnp.where(largest > 0, largest, 1)  # squares stay in range
    rows = rows - rows.mean(axis=0)
    return rows / jnp.where(largest > 0, jnp.sqrt(jnp.square(rows).sum(axis=1).mean()), 1)


def products(a: jax.Array, b: jax.Array) -> jax.Array:
    """`a @ b.T`. Accelerators multiply float32 at reduced precision unless told otherwise."""
    return jnp.inner(a, b, precision="highest")


def squared_distances(a: jax.Array, b: jax.Array) -> jax.Array:
    """Between all rows of `a` and `b`. It cancels far from the origin, so standardize first."""
    lengths = jnp.square(a).sum(axis=1)[:, None] + jnp.square(b).sum(axis=1)
    return jnp.maximum(lengths - 2 * products(a, b), 0)


def mean_by_blocks(function: Callable[[jax.Array], jax.Array], total: int) -> jax.Array:
    """The mean of `function(arange(total))`, a block at a time: to stay in the cache."""
    blocks = -(-total // _BLOCK_ROWS)
    indices = jnp.arange(blocks * min(total, _BLOCK_ROWS)) % total
    return jax.lax.map(function, indices.reshape(blocks, -1)).ravel()[:total].mean()


def varying_like(value: jax.Array, *others: jax.Array) -> jax.Array:
    """`value`, typed under `shard_map` as differing between shards wherever one of `others` does.

    A loop's carry must start with the type that it ends with.
    """
    # `zeros_like` keeps that type, and XLA removes the addition.
    return sum((jnp.zeros_like(other, value.dtype, shape=()) for other in others), value)


def finite(matrix: jax.Array) -> jax.Array:
    # Sums carry any NaN or infinity, and need no mask as large as the matrix.
    return jnp.isfinite(matrix.sum(axis=0)).all()


def finite_logits(logits: jax.Array) -> jax.Array:
    """Whether softmax is defined for every row: −∞ only masks a class."""
    # Comparisons, because a maximum over a large array can drop NaN on XLA's CPU back end.
    return (logits < jnp.inf).all() & (logits > -jnp.inf).any(axis=1).all()


def same_size(axis: int, **arrays: jax.Array) -> None:
    """Refuse two named arrays that differ along `axis`."""
    (name, size), (other, other_size) = ((n, array.shape[axis]) for n, array in arrays.items())
    if size != other_size:
        unit = ("rows", "columns")[axis]
        raise InputError(f"{name} has {size} {unit}, but {other} has {other_size}")
