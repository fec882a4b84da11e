"""Domain-adversarial training (Ganin et al., JMLR 2016)."""

import dataclasses
from typing import ClassVar

from jaxts.losses import cross_entropy
from jaxts.methods.base import Method, Terms, ramp_setting, weight
from jaxts.methods.forward import Forward
from jaxts.models.network import Adversary


@dataclasses.dataclass(frozen=True)
class DANN(Method):
    """Adapt with a domain head behind gradient reversal."""

    name: ClassVar[str] = "dann"
    adversary: ClassVar[Adversary] = "domain"

    alignment: float = weight(1.0, "the reversed gradient that reaches the encoder")
    ramp: float = ramp_setting()

    def loss(self, forward: Forward) -> Terms:
        for_head, for_encoder, domains = forward.domain_logits()
        return {
            "domain": cross_entropy(for_head, domains),
            "alignment": -cross_entropy(for_encoder, domains),
        }
