"""A BERT that embeds sentences, such as MiniLM (Wang et al., 2020; Reimers and Gurevych, 2019)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from jaxts.models.backbones.transformer import Attention, FeedForward, LayerNorm, blank, product
from jaxts.models.backbones.weights import Layout

_POSITIONS = 512
_EPSILON = 1e-12
_UNSEEN = -1e9  # as a score

LAYOUT = Layout(
    renamed={
        r"^(word|position|token_type)s": r"embeddings.\1_embeddings.weight",
        r"^norm": "embeddings.LayerNorm",
        r"^blocks\.": "encoder.layer.",
        r"attention\.output": "attention.output.dense",
        r"(query|key|value)": r"self.\1",
        r"norm1": "attention.output.LayerNorm",
        r"norm2": "output.LayerNorm",
        r"feed_forward\.up": "intermediate.dense",
        r"feed_forward\.down": "output.dense",
    },
    unused=r"pooler\..*|embeddings\.position_ids",
)


class Tokens(NamedTuple):
    ids: jax.Array  # [N, T] places in the vocabulary
    mask: jax.Array  # [N, T]; 0 for the padding at the end of a text, and else 1


class SentenceBert(nnx.Module):
    """Maps a text to the mean of its sentences' embeddings, scaled to length 1.

    A sentence starts at the token `opening`, and sees no other. Its embedding is the mean of its
    tokens' last states, scaled to length 1.
    """

    def __init__(
        self,
        rngs: nnx.Rngs,
        *,
        words: int,
        opening: int,
        width: int,
        depth: int,
        heads: int,
        bfloat16: bool,
    ) -> None:
        self.words, self.positions = blank(words, width), blank(_POSITIONS, width)
        self.token_types, self.norm = blank(2, width), LayerNorm(width, _EPSILON)
        self.blocks = nnx.Dict({str(n): _Block(width, heads, bfloat16) for n in range(depth)})
        self.opening = opening

    def __call__(self, tokens: Tokens, key: jax.Array | None) -> jax.Array:
        mask, order = tokens.mask.astype("f"), jax.lax.iota(jnp.int32, tokens.ids.shape[1])
        opens = (tokens.ids == self.opening).astype("f") * mask
        up_to = (order[:, None] >= order).astype("f")
        sentence = (opens[:, None] * up_to).sum(axis=2)
        together = (sentence[:, :, None] == sentence[:, None]).astype("f") * mask[:, None]
        places = (together * up_to).sum(axis=2).astype(jnp.int32) - 1

        x = jnp.take(self.words[...], tokens.ids, axis=0, mode="clip") + self.token_types[...][0]
        x = self.norm(x + jnp.take(self.positions[...], places, axis=0, mode="clip"))
        for n in range(len(self.blocks)):
            x = self.blocks[str(n)](x, (1 - together) * _UNSEEN)
        each = _unit(product("nqt,ntd->nqd", together, x, bfloat16=False))
        return _unit((each * opens[..., None]).sum(axis=1))


def _unit(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt((x * x).sum(axis=-1, keepdims=True) + _EPSILON)


class _Block(nnx.Module):
    def __init__(self, width: int, heads: int, bfloat16: bool) -> None:
        self.attention = Attention(width, heads, bfloat16)
        self.feed_forward = FeedForward(width, bfloat16)
        self.norm1, self.norm2 = LayerNorm(width, _EPSILON), LayerNorm(width, _EPSILON)

    def __call__(self, x: jax.Array, offsets: jax.Array) -> jax.Array:
        x = self.norm1(x + self.attention(x, x, offsets))
        return self.norm2(x + self.feed_forward(x))
