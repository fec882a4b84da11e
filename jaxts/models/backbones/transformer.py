"""The parts that DINOv2 and BERT share.

With bfloat16 the operands of products are rounded. The residual stream, the norms and the softmax
are float32. Extraction passes `narrowed` weights, with which the arrays between the products are
bfloat16 too, and cuDNN may be called. Training and exports never do.
"""

import functools
import re
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from jaxts.models.parts import Variables
from jaxts.runtime import platform

_Pair = tuple[jax.Array, jax.Array]
_FEWEST_FUSED_QUERIES = 64  # fewer gain nothing, and cuDNN treats a single one as a special case
_cudnn_attention = functools.partial(jax.nn.dot_product_attention, implementation="cudnn")


def product(subscripts: str, left: jax.Array, right: jax.Array, bfloat16: bool) -> jax.Array:
    if bfloat16:
        return _rounded_product(subscripts, left, right)
    # Accelerators would round float32.
    return jnp.einsum(subscripts, left, right, precision="highest", preferred_element_type="f")


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _rounded_product(subscripts: str, left: jax.Array, right: jax.Array) -> jax.Array:
    operands = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jnp.einsum(subscripts, *operands, preferred_element_type="f")


def _gradients(subscripts: str, operands: _Pair, cotangent: jax.Array) -> _Pair:
    """JAX's own multiply float32 by bfloat16: at half the rate, or XLA fails to tile them."""
    (of_left, of_right, of_result), (left, right) = re.split(",|->", subscripts), operands
    return (
        _rounded_product(f"{of_result},{of_right}->{of_left}", cotangent, right),
        _rounded_product(f"{of_left},{of_result}->{of_right}", left, cotangent),
    )


_rounded_product.defvjp(lambda s, *operands: (_rounded_product(s, *operands), operands), _gradients)


def blank(*shape: int) -> nnx.Param[jax.Array]:
    """These networks only ever start from pretrained weights."""
    return nnx.Param(jnp.zeros(shape, jnp.float32))


def narrowed(variables: Variables) -> Variables:
    """A pretrained network's variables, with those of every `Dense` layer in bfloat16."""

    def cast(path: tuple[Any, ...], leaf: Any) -> Any:
        is_dense = any(step.key in ("attention", "feed_forward") for step in path[1:])
        return leaf.astype(jnp.bfloat16) if is_dense else leaf

    return jax.tree.map_with_path(cast, variables)


class Dense(nnx.Module):
    def __init__(self, inputs: int, outputs: int, bfloat16: bool) -> None:
        self.kernel, self.bias, self.bfloat16 = blank(inputs, outputs), blank(outputs), bfloat16

    def __call__(self, x: jax.Array) -> jax.Array:
        if self.kernel.dtype == jnp.bfloat16:  # cuBLAS adds such a bias as part of the product
            return x.astype(jnp.bfloat16) @ self.kernel[...] + self.bias[...]
        return product("ntd,df->ntf", x, self.kernel[...], self.bfloat16) + self.bias[...]


class LayerNorm(nnx.Module):
    def __init__(self, width: int, epsilon: float) -> None:
        self.scale, self.bias, self.epsilon = blank(width), blank(width), epsilon

    def __call__(self, x: jax.Array) -> jax.Array:
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = (centred * centred).mean(axis=-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + self.epsilon) * self.scale[...] + self.bias[...]


class Attention(nnx.Module):
    def __init__(self, width: int, heads: int, bfloat16: bool) -> None:
        self.query, self.key, self.value, self.output = (
            Dense(width, width, bfloat16) for _ in range(4)
        )
        self.heads, self.bfloat16 = heads, bfloat16

    def __call__(
        self, asking: jax.Array, tokens: jax.Array, offsets: jax.Array | None = None
    ) -> jax.Array:
        """[N, Q, D] tokens attend to [N, T, D] ones. [N, Q, T] `offsets` add to the scores."""
        size = tokens.shape[-1] // self.heads

        def split(x: jax.Array) -> jax.Array:
            return x.reshape(*x.shape[:2], self.heads, size)

        fusable = offsets is None and asking.shape[1] >= _FEWEST_FUSED_QUERIES
        if fusable and self.key.kernel.dtype == jnp.bfloat16 and platform.current().cudnn_attention:
            parts = self.query(asking), self.key(tokens), self.value(tokens)
            return self.output(_cudnn_attention(*map(split, parts)).reshape(asking.shape))

        def by_head(x: jax.Array) -> jax.Array:
            return split(x).transpose(0, 2, 1, 3)

        query = by_head(self.query(asking)) * size**-0.5
        scores = product("nhqd,nhtd->nhqt", query, by_head(self.key(tokens)), self.bfloat16)
        if offsets is not None:
            scores += offsets[:, None]
        odds = jnp.exp(scores - jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True)))
        mixed = product("nhqt,nhtd->nhqd", odds, by_head(self.value(tokens)), self.bfloat16)
        mixed /= odds.sum(axis=-1, keepdims=True)  # there are fewer of these than of the odds
        return self.output(mixed.transpose(0, 2, 1, 3).reshape(asking.shape))


class FeedForward(nnx.Module):
    def __init__(self, width: int, bfloat16: bool) -> None:
        self.up, self.down = Dense(width, 4 * width, bfloat16), Dense(4 * width, width, bfloat16)

    def __call__(self, x: jax.Array) -> jax.Array:
        x = self.up(x)
        if x.dtype == jnp.bfloat16 and platform.current().fuses_gelu:
            return self.down(jax.nn.gelu(x, approximate=True))
        x = x.astype(jnp.float32)
        return self.down(0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)))  # the exact GELU
