"""3×3 convolution by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016), for the CPU.

Each 4×4 tile of the output takes 36 multiplications for each pair of channels where the direct
method takes 144. In float32 the result differs by about 1e-5 of its size.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

_TILE, _PATCH = 4, 6
_VALUES_AT_ONCE = 2**19  # of the input: a chunk's transformed copies then stay in cache

# Bᵀ, G and Aᵀ of the paper, for the interpolation points 0, ±1, ±2 and ∞.
_IMAGE = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def pays_off(images: jax.Array, kernel: jax.Array) -> bool:
    """With few channels or pixels, the transforms cost more than the products save."""
    wide = min(kernel.shape[2:]) >= 64 and min(images.shape[1:3]) >= 12
    return wide and kernel.shape[:2] == (3, 3) and images.dtype.itemsize >= 4


@functools.partial(jax.jit, static_argnums=2)
def convolve(images: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    return _convolve(images, kernel, padding, None)[0]


@functools.partial(jax.jit, static_argnums=3)
def gradients(
    images: jax.Array, kernel: jax.Array, cotangent: jax.Array, padding: int
) -> tuple[jax.Array, jax.Array]:
    """The transposes of `convolve` in its images and in its kernel."""
    of_images, of_flipped = _convolve(cotangent, flipped(kernel), 2 - padding, images)
    return of_images, flipped(of_flipped)


def flipped(kernel: jax.Array) -> jax.Array:
    """The kernel that convolves a cotangent into the images' gradient."""
    return kernel[::-1, ::-1].swapaxes(2, 3)


def _convolve(
    images: jax.Array, kernel: jax.Array, padding: int, paired: jax.Array | None
) -> tuple[jax.Array, jax.Array]:
    """The output, and the gradient in the kernel of its inner product with `paired`.

    Both need the transformed images, which are the costliest part.
    """
    height, width = (size + 2 * padding - 2 for size in images.shape[1:3])
    channels, filters = kernel.shape[2:]
    basis = np.kron(_KERNEL, _KERNEL).astype(kernel.dtype)
    weights = (basis @ kernel.reshape(9, -1)).reshape(_PATCH**2, channels, filters)
    size, shape = _chunk_size(images), (len(images), height, width, filters)
    in_place = shape == images.shape

    def add_chunk(index: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, ...]:
        (output, total), first = carry, index * size
        chunk = lax.dynamic_slice_in_dim(output if in_place else images, first, size)
        patches = _transform(_IMAGE, _padded(chunk, padding, _PATCH - _TILE))
        products = (_as_matrices(patches) @ weights).reshape(*patches.shape[:-1], filters)
        across = _mix(_OUTPUT, [products[:, j] for j in range(_PATCH)], axis=4)
        tiles = _mix(_OUTPUT, list(across), axis=2)
        pixels = tiles.reshape(size, _TILE * tiles.shape[1], -1, filters)[:, :height, :width]
        if paired is not None:
            own = _padded(lax.dynamic_slice_in_dim(paired, first, size), 0, 0)
            factors = map(_as_matrices, (patches, _transform(_OUTPUT.T, own)))
            total += jnp.einsum("pnc,pnf->pcf", *factors)
        return lax.dynamic_update_slice_in_dim(output, pixels, first, 0), total

    # Zeros, as in `lax.map`, would be written for all layers before the first one runs.
    start = images if in_place else jnp.broadcast_to(images[0, 0, 0, 0], shape)
    carry = start, jnp.zeros_like(weights)
    output, total = lax.fori_loop(0, len(images) // size, add_chunk, carry)
    return output, (basis.T @ total.reshape(_PATCH**2, -1)).reshape(kernel.shape)


def _chunk_size(images: jax.Array) -> int:
    """The divisor of the batch size that is nearest to the ideal, as a ratio."""
    count = len(images)
    ideal = _VALUES_AT_ONCE / math.prod(images.shape[1:])
    divisors = (size for size in range(1, count + 1) if count % size == 0)
    return min(divisors, key=lambda size: abs(math.log(size / ideal)))


def _padded(images: jax.Array, padding: int, overlap: int) -> jax.Array:
    """With `padding` on each side, and then enough to hold whole tiles plus `overlap`."""
    widths = [(padding, padding + (overlap - n - 2 * padding) % _TILE) for n in images.shape[1:3]]
    return lax.optimization_barrier(jnp.pad(images, [(0, 0), *widths, (0, 0)]))


def _transform(matrix: np.ndarray, images: jax.Array) -> jax.Array:
    """`matrix · window · matrixᵀ` at every fourth pixel, as [6, 6, N, rows, columns, C]."""
    window = matrix.shape[1]

    def taps(array: jax.Array, axis: int) -> list[jax.Array]:
        last = array.shape[axis] - window
        return [lax.slice_in_dim(array, i, i + last + 1, _TILE, axis) for i in range(window)]

    down = _mix(matrix, taps(images, 1), axis=0)
    return _mix(matrix, taps(down, 3), axis=1)


def _mix(matrix: np.ndarray, parts: Sequence[jax.Array], axis: int) -> jax.Array:
    """`matrix · parts` along a new axis, as one vectorised loop."""
    shape = [1] * (parts[0].ndim + 1)
    shape[axis] = len(matrix)
    terms = [
        column.reshape(shape).astype(part.dtype) * jnp.expand_dims(part, axis)
        for column, part in zip(matrix.T, parts, strict=True)
    ]
    # Fused into the next mix, this one would be computed again for each of its taps.
    return lax.optimization_barrier(functools.reduce(jnp.add, terms))


def _as_matrices(transformed: jax.Array) -> jax.Array:
    return transformed.reshape(_PATCH**2, -1, transformed.shape[-1])
