"""Virtual Adversarial Domain Adaptation (Shu et al., ICLR 2018)."""

import dataclasses
from typing import ClassVar

from jaxts.losses import cross_entropy, entropy
from jaxts.methods.base import Method, Terms, radius_setting, ramp_setting, weight
from jaxts.methods.forward import Forward
from jaxts.models.network import Adversary


@dataclasses.dataclass(frozen=True)
class VADA(Method):
    """Adapt with a domain head, and entropy and VAT on the target."""

    name: ClassVar[str] = "vada"
    adversary: ClassVar[Adversary] = "domain"

    alignment: float = weight(0.3, "making each domain look like the other")
    entropy: float = weight(0.3, "the entropy of target predictions")
    target_vat: float = weight(1.0, "VAT on the target")
    vat_radius: float = radius_setting()
    ramp: float = ramp_setting()

    def loss(self, forward: Forward) -> Terms:
        for_head, for_encoder, domains = forward.domain_logits()
        return {
            "domain": cross_entropy(for_head, domains),
            "alignment": cross_entropy(for_encoder, 1 - domains),
            "entropy": entropy(forward.target.logits),
            "target_vat": forward.vat(forward.target, forward.new_key(), self.vat_radius),
        }
