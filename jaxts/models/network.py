"""The whole network, as pure functions of its weights."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp

from jaxts.models import cnn, mlp
from jaxts.models.architecture import Architecture
from jaxts.models.backbones import BACKBONES, PICTURES
from jaxts.models.heads import HeadOutput
from jaxts.models.parts import OwnEncoder, Part, Variables
from jaxts.runtime import platform

Params = dict[str, Any]
"""Weights under "encoder", "class_head" and, if the model has them, "backbone" and "adversary"."""
Statistics = dict[str, Any]
"""BatchNorm statistics. "source" and "target" each hold those of all parts up to the class head.
"adversary" serves both domains, because that head sees them as one batch."""
Domain = Literal["source", "target"]
HeadName = Literal["class", "joint"]
Adversary = Literal["joint", "domain"]
_ENCODER, _CLASS_HEAD, _ADVERSARY, _BACKBONE = range(4)  # what the first key is folded with


class Pass(NamedTuple):
    """One batch through the network, in training mode."""

    inputs: jax.Array  # [N, ...] as the network takes them
    encoded: jax.Array  # [N, ...] the encoder's output, which the heads take
    features: jax.Array  # [N, D] the inputs of the class head's linear layer
    logits: jax.Array  # [N, K]
    statistics: dict[str, Any]
    key: jax.Array  # repeats this pass's dropout and noise


@dataclasses.dataclass(frozen=True)
class Network:
    """An encoder that feeds a K-way class head and, for some methods, an adversary.

    The adversary is a 2K-way joint head or a 2-way domain head. The network holds no weights
    and compares by value, so equal networks share their compilations.
    """

    architecture: Architecture
    channels: int  # the input's last axis: colour channels, or features with those of any texts
    classes: int
    adversary_kind: Adversary | None = "joint"
    own_encoder: OwnEncoder | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the parts, which are built again when they are needed."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @functools.cached_property
    def backbone(self) -> Part[jax.Array] | OwnEncoder:
        """When it is frozen, preprocessing runs it, and the network starts at the encoder."""
        architecture = self.architecture
        return self.own_encoder or BACKBONES[architecture.backbone].part(
            bfloat16=architecture.uses_bfloat16()
        )

    @property
    def backbone_width(self) -> int:
        return (self.own_encoder or BACKBONES[self.architecture.backbone]).width

    @property
    def encoder_inputs(self) -> int:
        replaced = self.own_encoder or self.architecture.backbone in PICTURES
        return self.backbone_width if replaced else self.channels

    @functools.cached_property
    def encoder(self) -> Part[jax.Array]:
        if self.architecture.network == "linear":  # its logits serve as its features, which are few
            return _part(mlp.affine, self.encoder_inputs, self.classes)
        build = mlp.encoder if self.architecture.is_dense() else cnn.encoder
        return _part(build, self.architecture, self.encoder_inputs)

    @functools.cached_property
    def class_head(self) -> Part[HeadOutput]:
        if self.architecture.network == "linear":
            return _part(mlp.bare_head, self.classes)
        build = mlp.class_head if self.architecture.is_dense() else cnn.head
        return _part(build, self.architecture, self.classes)

    @functools.cached_property
    def adversary(self) -> Part[HeadOutput]:
        build = mlp.adversary if self.architecture.is_dense() else cnn.head
        outputs = 2 * self.classes if self.adversary_kind == "joint" else 2
        return _part(build, self.architecture, outputs)

    def init(self, key: jax.Array, pretrained: Variables | None = None) -> Variables:
        """Fresh weights, and the `pretrained` ones for a backbone that trains."""

        def start(number: int, part: Part[Any] | OwnEncoder) -> Variables:
            given = pretrained if number == _BACKBONE else None
            return given or part.init(jax.random.fold_in(key, number))

        return self._assembled(start)

    @property
    def shapes(self) -> Variables:
        """Of what `init` gives."""
        return self._assembled(lambda _, part: part.shapes)

    def _assembled(self, variables_of: Callable[[int, Any], Variables]) -> Variables:
        parts = {
            "encoder": variables_of(_ENCODER, self.encoder),
            "class_head": variables_of(_CLASS_HEAD, self.class_head),
        }
        if self.architecture.trains_backbone():
            parts["backbone"] = variables_of(_BACKBONE, self.backbone)
        params = {name: part.params for name, part in parts.items()}
        own = {name: part.statistics for name, part in parts.items()}
        statistics = {"source": own, "target": own}
        if self.adversary_kind:
            params["adversary"], statistics["adversary"] = variables_of(_ADVERSARY, self.adversary)
        return Variables(params, statistics)

    def stacks_domains(self) -> bool:
        """Whether both domains are best passed at once, under `vmap`, in half the kernels.

        Not over several devices, whose shares of the batches XLA would then exchange.
        """
        if self.own_encoder or jax.sharding.get_abstract_mesh().size > 1:
            return False
        convolves = not self.architecture.is_dense() or self.architecture.trains_backbone()
        return platform.current().stacks_work or not convolves

    def train_pass(self, params: Params, inputs: jax.Array, key: jax.Array) -> Pass:
        encoder_key, head_key, backbone_key = jax.random.split(key, 3)
        x, measured = inputs, {}
        if self.architecture.trains_backbone():
            x, measured["backbone"] = self.backbone.train(params["backbone"], x, backbone_key)
        encoded, measured["encoder"] = self.encoder.train(params["encoder"], x, encoder_key)
        output, measured["class_head"] = self.class_head.train(
            params["class_head"], encoded, head_key
        )
        return Pass(inputs, encoded, *output, measured, key)

    def infer(
        self,
        params: Params,
        statistics: Statistics,
        inputs: jax.Array,
        domain: Domain = "target",
        head: HeadName = "class",
    ) -> HeadOutput:
        """Features and K-way logits in evaluation mode, with `domain`'s running statistics."""
        own = statistics[domain]
        if self.architecture.trains_backbone():
            inputs = self.backbone.infer(params["backbone"], own["backbone"], inputs)
        encoded = self.encoder.infer(params["encoder"], own["encoder"], inputs)
        if head == "class":
            return self.class_head.infer(params["class_head"], own["class_head"], encoded)
        joint = self.adversary.infer(params["adversary"], statistics["adversary"], encoded)
        # Adds the probabilities of "class k, source" and "class k, target".
        return HeadOutput(joint.features, jnp.logaddexp(*jnp.split(joint.logits, 2, axis=-1)))

    @staticmethod
    def class_weights(params: Params) -> jax.Array:
        """The [D, K] kernel of the class head's linear layer."""
        return params["class_head"]["linear"]["kernel"]


@functools.lru_cache(maxsize=32)
def _part(build: Callable[..., Any], *arguments: Hashable) -> Part[Any]:
    """Networks share their equal parts, since each takes a trace to make."""
    return Part(functools.partial(build, *arguments))
