"""Pieces that several methods are built from."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from jaxts.losses.classification import cross_entropy
from jaxts.methods.base import Batch
from jaxts.models.model import Model, Params, Pass, Statistics
from jaxts.settings import setting


def weight(default: float, term: str) -> Any:
    return setting(default, f"weight of {term}", at_least=0)


def ramp_setting() -> Any:
    return setting(0.3, "fraction of training over which adaptation is ramped in", at_least=0)


def radius_setting() -> Any:
    return setting(3.0, "VAT's ε, for pixels in [0, 1] or rows of length 1", at_least=0)


def rise(elapsed: jax.Array, length: float) -> jax.Array:
    """From 0 to 1 in a straight line. With a length of 0 it is a switch."""
    return jnp.where(elapsed >= length, 1, jnp.maximum(elapsed, 0) / (length + 1e-12))


class Passes(NamedTuple):
    """The clean pass of each domain."""

    source: Pass
    target: Pass
    classification: jax.Array

    @classmethod
    def of(cls, model: Model, params: Params, batch: Batch, key: jax.Array) -> "Passes":
        source_key, target_key = jax.random.split(key)
        source = model.train_pass(params, batch.source, source_key)
        target = model.train_pass(params, batch.target, target_key)
        return cls(source, target, cross_entropy(source.output.logits, batch.source_labels))

    def statistics(self) -> Statistics:
        return {"source": self.source.statistics, "target": self.target.statistics}


class DomainGame(NamedTuple):
    """The domain head's logits, twice: the values are equal, and the gradients go apart."""

    for_head: jax.Array
    for_encoder: jax.Array
    domains: jax.Array  # 0 for a source row, 1 for a target row
    statistics: Any

    @classmethod
    def of(cls, model: Model, params: Params, passes: Passes, key: jax.Array) -> "DomainGame":
        source, target = passes.source.encoded, passes.target.encoded
        encoded, head = jnp.concatenate([source, target]), params["adversary"]
        for_head, statistics = model.adversary.train(head, stop_gradient(encoded), key)
        for_encoder, _ = model.adversary.train(stop_gradient(head), encoded, key)
        domains = (jnp.arange(len(encoded)) >= len(source)).astype(jnp.int32)
        return cls(for_head.logits, for_encoder.logits, domains, statistics)
