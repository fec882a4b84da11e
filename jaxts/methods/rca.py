"""Regularized Conditional Alignment (Cicek and Soatto, ICCV 2019)."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from jaxts.losses.classification import cross_entropy, entropy
from jaxts.losses.vat import VatStyle, vat_loss
from jaxts.methods.base import Batch, Loss, Method
from jaxts.methods.parts import Passes, radius_setting, rise, weight
from jaxts.models.model import Adversary, Model, Params, Pass
from jaxts.settings import setting


def _start(terms: str) -> Any:
    return setting(0.0, f"fraction of training before {terms}", at_least=0, at_most=1)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class RCA(Method):
    """Adapt with Regularized Conditional Alignment."""

    name: ClassVar[str] = "rca"
    adversary: ClassVar[Adversary] = "joint"

    classification: float = weight(1.0, "the source classification loss")
    source_joint: float = weight(1.0, "the joint head's loss on the source")
    target_joint: float = weight(1.0, "the joint head's loss on the target")
    source_alignment: float = weight(1.0, "making the source look like the target")
    target_alignment: float = weight(1.0, "making the target look like the source")
    entropy: float = weight(0.3, "the entropy of target predictions")
    # None is a pytree with no leaves, so it is the static switch for a costly term.
    source_consistency: float | None = weight(0.0, "the released code's source consistency term")
    target_consistency: float | None = weight(0.0, "the released code's target consistency term")
    source_vat: float | None = weight(0.0, "VAT on the source")
    target_vat: float | None = weight(1.0, "VAT on the target")
    joint_trains_encoder: bool = setting(
        False, "let the joint terms update the encoder, as the released code does", static=True
    )

    vat_radius: float = radius_setting()
    vat_iterations: int = setting(1, "VAT's power iterations", static=True, at_least=0, at_most=20)
    vat_style: VatStyle = setting(
        "exact", "the paper's VAT, or the released code's with ε for each pixel", static=True
    )

    ramp: float = setting(
        0.3, "fraction of training over which alignment, entropy and VAT rise", at_least=0
    )
    alignment_start: float = _start("alignment starts to rise")
    entropy_start: float = _start("the entropy term starts to rise")
    vat_start: float = _start("VAT starts to rise")
    target_joint_start: float = _start("the target joint term is switched on")
    consistency_start: float = _start("the consistency terms are switched on")

    def loss(self, model: Model, params: Params, batch: Batch, key: jax.Array) -> Loss:
        *_, joint_key, source_vat_key, target_vat_key = jax.random.split(key, 5)
        source, target, classification = passes = Passes.of(model, params, batch, key)
        joint_terms, joint_statistics = self._joint_head_terms(
            model,
            params["adversary"],
            jnp.concatenate([source.encoded, target.encoded]),
            batch.source_labels,
            target.output.logits.argmax(axis=-1),
            joint_key,
        )
        terms = {
            "classification": classification,
            "entropy": entropy(target.output.logits),
            **joint_terms,
        }

        def vat(inputs: jax.Array, clean: Pass, key: jax.Array) -> jax.Array:
            return vat_loss(
                lambda x, pass_key: model.train_pass(params, x, pass_key).output.logits,
                inputs,
                clean.output.logits,
                noise_key=clean.key,
                key=key,
                radius=self.vat_radius,
                iterations=self.vat_iterations,
                style=self.vat_style,
            )

        if self.source_vat is not None:
            terms["source_vat"] = vat(batch.source, source, source_vat_key)
        if self.target_vat is not None:
            terms["target_vat"] = vat(batch.target, target, target_vat_key)
        return Loss(terms, passes.statistics() | {"adversary": joint_statistics})

    def _joint_head_terms(
        self,
        model: Model,
        head_params: Any,
        encoded: jax.Array,
        labels: jax.Array,
        pseudo_labels: jax.Array,
        key: jax.Array,
    ) -> tuple[dict[str, jax.Array], Any]:
        """Both domains are one batch: normalising each apart would hide what the head looks for."""

        def logits(params: Any, inputs: jax.Array) -> tuple[list[jax.Array], Any]:
            output, statistics = model.adversary.train(params, inputs, key)
            return jnp.split(output.logits, [len(labels)]), statistics

        # These passes differ only in where gradients go, so XLA computes their values once.
        for_both, statistics = logits(head_params, encoded)
        for_encoder, _ = logits(stop_gradient(head_params), encoded)
        for_head = (
            for_both
            if self.joint_trains_encoder
            else logits(head_params, stop_gradient(encoded))[0]
        )
        classes = model.classes
        terms = {
            "source_joint": cross_entropy(for_head[0], labels),
            "target_joint": cross_entropy(for_head[1], classes + pseudo_labels),
            "source_alignment": cross_entropy(for_encoder[0], classes + labels),
            "target_alignment": cross_entropy(for_encoder[1], pseudo_labels),
        }
        if self.source_consistency is not None:
            terms["source_consistency"] = _consistency(for_both[0], labels)
        if self.target_consistency is not None:
            terms["target_consistency"] = _consistency(for_both[1], pseudo_labels)
        return terms, statistics

    def weights(self, progress: jax.Array) -> dict[str, jax.Array | float]:
        def after(start: float, length: float = self.ramp) -> jax.Array:
            return rise(progress - start, length)

        factors = {
            "classification": 1.0,
            "source_joint": 1.0,
            "target_joint": after(self.target_joint_start, 0),
            "source_alignment": after(self.alignment_start),
            "target_alignment": after(self.alignment_start),
            "source_consistency": after(self.consistency_start, 0),
            "target_consistency": after(self.consistency_start, 0),
            "entropy": after(self.entropy_start),
            "source_vat": after(self.vat_start),
            "target_vat": after(self.vat_start),
        }
        return {
            term: full * factor
            for term, factor in factors.items()
            if (full := getattr(self, term)) is not None
        }

    def ramps_end(self) -> float:
        last_ramp = max(self.alignment_start, self.entropy_start, self.vat_start) + self.ramp
        return max(last_ramp, self.target_joint_start, self.consistency_start)

    def without_idle_terms(self) -> Self:
        costly = ("source_consistency", "target_consistency", "source_vat", "target_vat")
        idle: dict[str, Any] = {term: None for term in costly if getattr(self, term) == 0}
        return dataclasses.replace(self, **idle)


def _consistency(joint_logits: jax.Array, labels: jax.Array) -> jax.Array:
    source_half, target_half = jnp.split(joint_logits, 2, axis=-1)
    return cross_entropy(source_half, labels) + cross_entropy(target_half, labels)
