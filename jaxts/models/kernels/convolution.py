"""A convolution whose gradients stay fast inside `lax.scan` on CPU.

JAX writes the gradients of a convolution as convolutions in other layouts. In a loop body, XLA's
CPU back end runs those on a path up to 200 times slower (github.com/jax-ml/jax/issues/12868).
Here each gradient is an ordinary NHWC/HWIO convolution of transposed operands, and barriers keep
XLA from folding the transposes back in. Other devices get JAX's own convolution.

The full speed also needs the options of `jaxts.runtime.platform.CPU`.
"""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from jaxts.models.kernels import winograd
from jaxts.runtime import platform


def convolve(
    images: jax.Array, kernel: jax.Array, padding: int, stride: Literal[1, 2] = 1
) -> jax.Array:
    """Convolution of [N, H, W, C] images with a square [k, k, C, F] kernel."""
    if not platform.current().cpu_kernels:
        return _direct(images, kernel, padding, stride)
    if stride == 1:
        return _convolve_on_cpu(images, kernel, padding)
    if len(kernel) == 1 and padding == 0:
        return _convolve_on_cpu(lax.slice(images, (0,) * 4, images.shape, (1, 2, 2, 1)), kernel, 0)
    return _halve_on_cpu(images, kernel, padding)


def _direct(images: jax.Array, kernel: jax.Array, padding: int, stride: int = 1) -> jax.Array:
    sides, layout = [(padding, padding)] * 2, ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(images, kernel, (stride,) * 2, sides, dimension_numbers=layout)


def _multiply_then_shift(images: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    """For very few filters, as in the gradient of an input image: one product serves all taps."""
    size, _, channels, filters = kernel.shape
    products = images @ kernel.transpose(2, 0, 1, 3).reshape(channels, -1)
    products = jnp.pad(products, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    products = products.reshape(*products.shape[:3], size, size, filters)
    height, width = (n - size + 1 for n in products.shape[1:3])
    taps = [products[:, i : i + height, j : j + width, i, j] for i, j in np.ndindex(size, size)]
    return lax.optimization_barrier(functools.reduce(jnp.add, taps))


def _fastest(images: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    if winograd.pays_off(images, kernel):
        return winograd.convolve(images, kernel, padding)
    if kernel.shape[3] <= 3:
        return _multiply_then_shift(images, kernel, padding)
    if min(images.shape[1:3]) < len(kernel):  # XLA's fast path needs the kernel to fit
        sides = [(0, 0), (padding, padding), (padding, padding), (0, 0)]
        return _direct(lax.optimization_barrier(jnp.pad(images, sides)), kernel, 0)
    return _direct(images, kernel, padding)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _convolve_on_cpu(images: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    return _fastest(images, kernel, padding)


def _forward(
    images: jax.Array, kernel: jax.Array, padding: int
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    return _fastest(images, kernel, padding), (images, kernel)


def _backward(
    padding: int, operands: tuple[jax.Array, jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, jax.Array]:
    images, kernel = operands
    if winograd.pays_off(images, kernel):
        return _winograd_gradients(images, kernel, cotangent, padding)
    fence = lax.optimization_barrier
    # The custom convolution again, because VAT differentiates this gradient once more.
    image_gradient = _convolve_on_cpu(
        cotangent, fence(winograd.flipped(kernel)), len(kernel) - 1 - padding
    )
    # Channels play the batch, and the cotangent plays the kernel.
    by_channel = _direct(
        fence(images.transpose(3, 1, 2, 0)), fence(cotangent.transpose(1, 2, 0, 3)), padding
    )
    return image_gradient, fence(by_channel).transpose(1, 2, 0, 3)


_convolve_on_cpu.defvjp(_forward, _backward)
_winograd_gradients = jax.custom_vjp(winograd.gradients, nondiff_argnums=(3,))


def _gradients_forward(*arguments: Any) -> tuple[tuple[jax.Array, jax.Array], list[jax.Array]]:
    *operands, padding = arguments
    values = [operand.value for operand in operands]
    return winograd.gradients(*values, padding), values


def _gradients_backward(padding: int, operands: list[jax.Array], seeds: Any) -> tuple[Any, ...]:
    """The form is trilinear, so these are convolutions too. VAT seeds only the first."""
    (images, kernel, cotangent), (like_images, like_kernel) = operands, seeds
    of_images, of_kernel, of_cotangent = None, None, jnp.zeros_like(cotangent)
    if not isinstance(like_images, SymbolicZero):
        of_kernel = _winograd_gradients(like_images, kernel, cotangent, padding)[1]
        of_cotangent += _convolve_on_cpu(like_images, kernel, padding)
    if not isinstance(like_kernel, SymbolicZero):
        of_images = _winograd_gradients(images, like_kernel, cotangent, padding)[0]
        of_cotangent += _convolve_on_cpu(images, like_kernel, padding)
    return of_images, of_kernel, of_cotangent


_winograd_gradients.defvjp(_gradients_forward, _gradients_backward, symbolic_zeros=True)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _halve_on_cpu(images: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    return _direct(images, kernel, padding, 2)


def _halve_forward(
    images: jax.Array, kernel: jax.Array, padding: int
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    return _direct(images, kernel, padding, 2), (images, kernel)


def _halve_backward(
    padding: int, operands: tuple[jax.Array, jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Stride 2 is stride 1 over 2×2 blocks of pixels, which has the fast gradients above."""

    def over_blocks(images: jax.Array, kernel: jax.Array) -> jax.Array:
        size = (len(kernel) + 1) // 2
        rows, columns = (n + size - 1 for n in cotangent.shape[1:3])
        kernel = _blocks(kernel.transpose(3, 0, 1, 2), 0, size, size).transpose(1, 2, 3, 0)
        images = _blocks(images, padding, rows, columns)
        # A shared barrier would make VAT differentiate the kernel's gradient too, at great cost.
        fence = lax.optimization_barrier
        return _convolve_on_cpu(fence(images), fence(kernel), 0)

    return jax.vjp(over_blocks, *operands)[1](cotangent)


def _blocks(images: jax.Array, padding: int, rows: int, columns: int) -> jax.Array:
    """[N, rows, columns, 4C], after `padding` zeros and with the far edges padded or cut to fit."""
    count, height, width, channels = images.shape
    edges = [(padding, 2 * m - n - padding, 0) for m, n in ((rows, height), (columns, width))]
    images = lax.pad(images, np.zeros((), images.dtype), [(0, 0, 0), *edges, (0, 0, 0)])
    blocks = images.reshape(count, rows, 2, columns, 2 * channels).swapaxes(2, 3)
    return blocks.reshape(count, rows, columns, 4 * channels)


_halve_on_cpu.defvjp(_halve_forward, _halve_backward)
