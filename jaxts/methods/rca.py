"""Regularized Conditional Alignment (Cicek and Soatto, ICCV 2019)."""

import dataclasses
from typing import Any, ClassVar

import jax

from jaxts.losses import rca_terms
from jaxts.losses.classification import kl_divergence
from jaxts.losses.vat import VatStyle
from jaxts.methods.base import Method, Terms, radius_setting, rise, weight
from jaxts.methods.forward import Forward
from jaxts.models.network import Adversary
from jaxts.settings import is_zero, setting

_CONSISTENCY = ("source_consistency", "target_consistency")
_SHARPENING = 2  # the teacher's penalty leaves it less sure than it is right


def _start(terms: str) -> Any:
    return setting(0.0, f"fraction of training before {terms}", at_least=0, at_most=1)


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
    source_consistency: float = weight(
        0.0, "the released code's source consistency term", costly=True
    )
    target_consistency: float = weight(
        0.0, "the released code's target consistency term", costly=True
    )
    source_vat: float = weight(0.0, "VAT on the source", costly=True)
    target_vat: float = weight(1.0, "VAT on the target", costly=True)
    teacher: float = weight(1.0, "agreeing with the teacher on the target")
    teacher_fades: bool = setting(True, "let that weight fall to 0 over the ramp")
    joint_trains_encoder: bool = setting(
        False, "let the joint terms update the encoder, as the released code does"
    )

    vat_radius: float = radius_setting()
    vat_iterations: int = setting(1, "VAT's power iterations", at_least=0, at_most=20)
    vat_style: VatStyle = setting(
        "exact", "the paper's VAT, or the released code's with ε for each pixel"
    )

    ramp: float = setting(
        0.3, "fraction of training over which alignment, entropy and VAT rise", at_least=0
    )
    alignment_start: float = _start("alignment starts to rise")
    entropy_start: float = _start("the entropy term starts to rise")
    vat_start: float = _start("VAT starts to rise")
    target_joint_start: float = _start("the target joint term is switched on")
    consistency_start: float = _start("the consistency terms are switched on")

    def loss(self, forward: Forward) -> Terms:
        source, target = forward.source, forward.target
        idle = {term for term in _CONSISTENCY if is_zero(getattr(self, term))}
        terms = rca_terms(
            forward.adversary,
            forward.params["adversary"],
            source.encoded,
            target.encoded,
            source_logits=source.logits,
            target_logits=target.logits,
            labels=forward.labels,
            joint_trains_encoder=self.joint_trains_encoder,
            consistency=len(idle) < len(_CONSISTENCY),
        )
        if forward.guesses is not None:
            terms["teacher"] = kl_divergence(_SHARPENING * forward.guesses, target.logits)
        for term, clean in (("source_vat", source), ("target_vat", target)):
            key = forward.new_key()
            if not is_zero(getattr(self, term)):
                terms[term] = forward.vat(
                    clean, key, self.vat_radius, self.vat_iterations, self.vat_style
                )
        return {name: term for name, term in terms.items() if name not in idle}

    def term_weight(self, term: str, progress: jax.Array | float) -> jax.Array | float:
        start_and_length = {
            "target_joint": (self.target_joint_start, 0),
            "source_alignment": (self.alignment_start, self.ramp),
            "target_alignment": (self.alignment_start, self.ramp),
            "source_consistency": (self.consistency_start, 0),
            "target_consistency": (self.consistency_start, 0),
            "entropy": (self.entropy_start, self.ramp),
            "source_vat": (self.vat_start, self.ramp),
            "target_vat": (self.vat_start, self.ramp),
        }
        if term == "source_joint":
            return self.source_joint
        if term == "teacher":
            return self.teacher * (1 - self.teacher_fades * rise(progress, self.ramp))
        if term not in start_and_length:
            return super().term_weight(term, progress)
        start, length = start_and_length[term]
        return getattr(self, term) * rise(progress - start, length)

    def ramps_end(self) -> float:
        last_ramp = max(self.alignment_start, self.entropy_start, self.vat_start) + self.ramp
        return max(last_ramp, self.target_joint_start, self.consistency_start)
