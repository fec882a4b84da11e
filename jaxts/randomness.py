"""Bulk random numbers for batches, masks, noise, probes and initial weights.

On CPU, `jax.random` makes each array in a loop of its own, which is slow to compile and to run.
Here each value is a hash of the key and its index, so it fuses into whatever reads it, and is the
same on any device and under any sharding. Keys are still split by `jax.random`.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np


def indices(key: jax.Array, count: int, total: int | jax.Array) -> jax.Array:
    """`count` integers from 0 to below `total`, drawn with replacement."""
    return (_bits(key, (count,)) % jnp.asarray(total, jnp.uint32)).astype(jnp.int32)


def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Float32 values strictly between 0 and 1."""
    return _unit(_bits(key, shape))


def normal(key: jax.Array, shape: tuple[int, ...], width: jax.Array | None = None) -> jax.Array:
    """Float32 standard normal values.

    With a `width`, the shape is that of padded rows. Their first `width` columns get the values
    that unpadded rows would, and the others get zeros.
    """
    values = math.sqrt(2) * jax.lax.erf_inv(2 * _unit(_bits(key, shape, width)) - 1)
    return values if width is None else jnp.where(jnp.arange(shape[1]) < width, values, 0)


def _unit(bits: jax.Array) -> jax.Array:
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) / 2**23


def _bits(key: jax.Array, shape: tuple[int, ...], width: jax.Array | None = None) -> jax.Array:
    first, second = jax.random.key_data(key)[-2:]
    if width is None:
        index = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    else:
        rows, columns = jnp.indices(shape, jnp.uint32, sparse=True)
        index = rows * jnp.uint32(width) + columns
    return _scramble(_scramble(index ^ first) + second)


def _scramble(bits: jax.Array) -> jax.Array:
    """The finaliser of MurmurHash3: each input bit flips each output bit half of the time."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
