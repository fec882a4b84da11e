"""A convolution whose gradients stay fast inside `lax.scan` on CPU.

JAX writes the gradients of a convolution as convolutions in other layouts. In a loop body, XLA's
CPU back end runs those on a path up to 200 times slower (github.com/jax-ml/jax/issues/12868).
Here each gradient is an ordinary NHWC/HWIO convolution of transposed operands, and barriers keep
XLA from folding the transposes back in. Other devices get JAX's own convolution.

The full speed also needs the options of `jaxts.models.compilation`.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxts.models import winograd


def convolve(images: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    """Stride-1 convolution of [N, H, W, C] images with a square [k, k, C, F] kernel."""
    if jax.default_backend() == "cpu":
        return _convolve_on_cpu(images, kernel, padding)
    return _direct(images, kernel, padding)


def _direct(images: jax.Array, kernel: jax.Array, padding: int) -> jax.Array:
    return lax.conv_general_dilated(
        images, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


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
    fence = lax.optimization_barrier
    flipped = fence(kernel[::-1, ::-1].swapaxes(2, 3))
    # The custom convolution again, because VAT differentiates this gradient once more.
    image_gradient = _convolve_on_cpu(cotangent, flipped, len(kernel) - 1 - padding)
    if winograd.pays_off(images, kernel):
        return image_gradient, winograd.kernel_gradient(images, cotangent, padding)
    # Channels play the batch, and the cotangent plays the kernel.
    by_channel = _direct(
        fence(images.transpose(3, 1, 2, 0)), fence(cotangent.transpose(1, 2, 0, 3)), padding
    )
    return image_gradient, fence(by_channel).transpose(1, 2, 0, 3)


_convolve_on_cpu.defvjp(_forward, _backward)
