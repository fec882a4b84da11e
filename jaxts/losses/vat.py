"""Virtual adversarial training (Miyato et al., 2018): predictions should not change nearby."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp

from jaxts import randomness
from jaxts.losses.classification import kl_divergence

VatStyle = Literal["exact", "released"]
NoisyClassifier = Callable[[jax.Array, jax.Array], jax.Array]
"""Maps inputs, and the key that draws dropout and noise, to logits."""

_RELEASED_PROBE_STEP = 1e-6


def vat_loss(
    classify: Callable[[jax.Array], jax.Array],
    inputs: jax.Array,
    key: jax.Array,
    *,
    radius: float | jax.Array,
    clean_logits: jax.Array | None = None,
    iterations: int = 1,
) -> jax.Array:
    """The virtual adversarial loss `mean KL(p ‖ softmax(classify(x + ε·d)))`. It needs no labels.

    `p = softmax(classify(x))`, and d is the direction of length 1 in which each row's prediction
    changes fastest (Miyato et al., TPAMI 2018). Both are held constant, so the gradient reaches
    the weights that `classify` closes over through the perturbed pass alone.

    Args:
        classify: from [N, ...] inputs to [N, K] logits. It is called more than once, so it must
            change no state, and should use the same dropout masks each time.
        inputs: [N, ...] batch of floats.
        key: draws the direction that the power iterations start from.
        radius: ε, in the units of the inputs.
        clean_logits: `classify(inputs)`, if it is at hand already.
        iterations: how many power iterations find d; with none it is random.

    Returns:
        A scalar.

    >>> def classify(x):  # it reads the first feature alone, so d is ±(1, 0)
    ...     return x[:, :1] * jnp.array([1.0, -1.0])
    >>> loss = vat_loss(classify, jnp.zeros((4, 2)), jax.random.key(0), radius=1.0)
    >>> round(float(loss), 4)  # ln cosh 1
    0.4338
    """
    inputs = jnp.asarray(inputs)
    clean_logits = classify(inputs) if clean_logits is None else clean_logits
    direction = adversarial_direction(*jax.vjp(classify, inputs), inputs, key, iterations)
    return divergence_along(direction, classify, inputs, radius, clean_logits)


def divergence_along(
    direction: jax.Array,
    classify: Callable[[jax.Array], jax.Array],
    inputs: jax.Array,
    radius: float | jax.Array,
    clean_logits: jax.Array,
) -> jax.Array:
    """VAT's loss once it has a direction. That and the clean prediction are held constant."""
    perturbed = inputs + radius * jax.lax.stop_gradient(direction)
    return kl_divergence(jax.lax.stop_gradient(clean_logits), classify(perturbed))


def adversarial_direction(
    logits: jax.Array,
    pull_back: Callable[[jax.Array], tuple[jax.Array]],
    inputs: jax.Array,
    key: jax.Array,
    iterations: int,
    width: jax.Array | None = None,
) -> jax.Array:
    """Power iteration on the KL's Hessian, giving a float32 direction of norm 1 for each example.

    The Hessian at the clean input is `Jᵀ (diag(p) − p pᵀ) J`, with J the Jacobian of the logits.
    Multiplying by it is the ξ → 0 limit of the usual probe at `x + ξd`, and so cannot lose ξ to
    rounding. An example whose product vanishes keeps the direction it had.

    `logits` and `pull_back` are what `jax.vjp` gives for the classifier at `inputs`. If those
    are padded rows, the direction stays within their first `width` columns.
    """
    # J·d as the transpose of Jᵀ: layers with a custom VJP have no forward mode.
    _, push_forward = jax.vjp(pull_back, jnp.zeros_like(logits))
    p = jax.nn.softmax(logits.astype(jnp.float32))
    winner = logits.argmax(axis=-1, keepdims=True)

    direction = _unit_examples(randomness.normal(key, inputs.shape, width))
    for _ in range(iterations):
        (change,) = push_forward((direction.astype(inputs.dtype),))
        # Measured from the winning class, the difference below does not cancel as p nears 1.
        change = change - jnp.take_along_axis(change, winner, axis=-1)
        curvature = p * (change - jnp.sum(p * change, axis=-1, keepdims=True))
        (product,) = pull_back(curvature.astype(logits.dtype))
        direction = _unit_examples(_in_range(product.astype(jnp.float32), fallback=direction))
    return direction


def released_direction(
    classify: NoisyClassifier,
    inputs: jax.Array,
    clean_logits: jax.Array,
    key: jax.Array,
    iterations: int,
    width: jax.Array | None = None,
) -> jax.Array:
    """The direction of the RCA authors' code, which the published presets were tuned with.

    It has norm up to 1 at each pixel, not for each example, and each probe draws fresh noise.
    """
    start_key, *probe_keys = jax.random.split(key, 1 + iterations)

    def divergence(probe: jax.Array, noise_key: jax.Array) -> jax.Array:
        return kl_divergence(clean_logits, classify(probe, noise_key))

    direction = _unit_pixels(randomness.normal(start_key, inputs.shape, width))
    for probe_key in probe_keys:
        probe = inputs + _RELEASED_PROBE_STEP * direction
        direction = _unit_pixels(jax.grad(divergence)(probe, probe_key))
    return direction


def _unit_examples(vectors: jax.Array) -> jax.Array:
    return vectors / jnp.sqrt(jnp.square(vectors).sum(tuple(range(1, vectors.ndim)), keepdims=True))


def _in_range(vectors: jax.Array, fallback: jax.Array) -> jax.Array:
    """Each example over its largest value: a confident prediction's squares would underflow."""
    sizes = jnp.where(jnp.isnan(vectors), jnp.inf, jnp.abs(vectors))  # a maximum can drop NaN
    largest = sizes.max(tuple(range(1, vectors.ndim)), keepdims=True)
    return jnp.where((largest > 0) & (largest < jnp.inf), vectors / largest, fallback)


def _unit_pixels(vectors: jax.Array) -> jax.Array:
    scaled = vectors / (1e-12 + jnp.abs(vectors).max())
    return scaled / jnp.sqrt(1e-6 + jnp.square(scaled).sum(axis=-1, keepdims=True))
