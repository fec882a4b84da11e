"""The network as pure functions. This is the only place that splits and merges Flax modules."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx

from jaxts.models.cnn import Architecture, HeadOutput

Params = dict[str, Any]
"""Weights under "encoder", "class_head" and "joint_head"."""
Statistics = dict[str, Any]
"""BatchNorm statistics. "source" and "target" each hold an "encoder" and a "class_head" entry.
"joint_head" serves both domains, because that head sees them as one batch."""
Domain = Literal["source", "target"]
HeadName = Literal["class", "joint"]

Output = TypeVar("Output")


def _values(module: nnx.Module, kind: type[nnx.Variable[Any]]) -> dict[str, Any]:
    return nnx.to_pure_dict(nnx.state(module, kind))


class Part(Generic[Output]):
    """The encoder or a head."""

    def __init__(self, build: Callable[[nnx.Rngs], nnx.Module]) -> None:
        self._build = build
        abstract = nnx.eval_shape(lambda: build(nnx.Rngs(0)))
        self._graph = nnx.graphdef(abstract)
        self._statistics_shapes = _values(abstract, nnx.BatchStat)

    def init(self, key: jax.Array) -> tuple[Any, Any]:
        """Fresh weights and statistics."""
        module = self._build(nnx.Rngs(key))
        return _values(module, nnx.Param), _values(module, nnx.BatchStat)

    def train(self, params: Any, inputs: jax.Array, key: jax.Array) -> tuple[Output, Any]:
        """A training-mode pass. The batch's statistics come back as a value, to keep or drop."""
        blank = jax.tree.map(jnp.zeros_like, self._statistics_shapes)
        module: Any = nnx.merge(self._graph, params, blank, copy=True)
        output = module(inputs, key)
        return output, _values(module, nnx.BatchStat)

    def infer(self, params: Any, statistics: Any, inputs: jax.Array) -> Output:
        """An evaluation-mode pass."""
        module: Any = nnx.merge(self._graph, params, statistics, copy=True)
        return module(inputs, None)


@dataclasses.dataclass(frozen=True)
class Model:
    """An encoder that feeds a K-way class head and a 2K-way joint head.

    It holds no weights and compares by value, so equal models share their compilations.
    """

    architecture: Architecture
    channels: int
    classes: int

    @functools.cached_property
    def encoder(self) -> Part[jax.Array]:
        return Part(functools.partial(self.architecture.encoder, self.channels))

    @functools.cached_property
    def class_head(self) -> Part[HeadOutput]:
        return Part(functools.partial(self.architecture.head, self.classes))

    @functools.cached_property
    def joint_head(self) -> Part[HeadOutput]:
        return Part(functools.partial(self.architecture.head, 2 * self.classes))

    def init(self, key: jax.Array) -> tuple[Params, Statistics]:
        parts: dict[str, Part[Any]] = {
            "encoder": self.encoder,
            "class_head": self.class_head,
            "joint_head": self.joint_head,
        }
        params, fresh = {}, {}
        for index, (name, part) in enumerate(parts.items()):
            params[name], fresh[name] = part.init(jax.random.fold_in(key, index))
        joint = fresh.pop("joint_head")
        return params, {"source": fresh, "target": fresh, "joint_head": joint}

    def train_pass(
        self, params: Params, images: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array, dict[str, Any]]:
        """One domain's batch in training mode: its encoding, class logits and statistics."""
        encoder_key, head_key = jax.random.split(key)
        encoded, encoder_statistics = self.encoder.train(params["encoder"], images, encoder_key)
        output, head_statistics = self.class_head.train(params["class_head"], encoded, head_key)
        return (
            encoded,
            output.logits,
            {"encoder": encoder_statistics, "class_head": head_statistics},
        )

    def infer(
        self,
        params: Params,
        statistics: Statistics,
        images: jax.Array,
        domain: Domain = "target",
        head: HeadName = "class",
    ) -> HeadOutput:
        """Features and K-way logits in evaluation mode, with `domain`'s running statistics."""
        own = statistics[domain]
        encoded = self.encoder.infer(params["encoder"], own["encoder"], images)
        if head == "class":
            return self.class_head.infer(params["class_head"], own["class_head"], encoded)
        joint = self.joint_head.infer(params["joint_head"], statistics["joint_head"], encoded)
        # Adds the probabilities of "class k, source" and "class k, target".
        return HeadOutput(joint.features, jnp.logaddexp(*jnp.split(joint.logits, 2, axis=-1)))

    @staticmethod
    def class_weights(params: Params) -> jax.Array:
        """The [D, K] kernel of the class head's linear layer."""
        return params["class_head"]["linear"]["kernel"]
