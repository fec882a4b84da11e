"""Virtual Adversarial Domain Adaptation (Shu et al., ICLR 2018)."""

import dataclasses
from typing import ClassVar

import jax

from jaxts.losses.classification import cross_entropy, entropy
from jaxts.losses.vat import vat_loss
from jaxts.methods.base import Batch, Loss, Method
from jaxts.methods.parts import DomainGame, Passes, radius_setting, ramp_setting, rise, weight
from jaxts.models.model import Adversary, Model, Params


@jax.tree_util.register_dataclass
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

    def loss(self, model: Model, params: Params, batch: Batch, key: jax.Array) -> Loss:
        passes = Passes.of(model, params, batch, key)
        game = DomainGame.of(model, params, passes, jax.random.fold_in(key, 2))
        terms = {
            "classification": passes.classification,
            "domain": cross_entropy(game.for_head, game.domains),
            "alignment": cross_entropy(game.for_encoder, 1 - game.domains),
            "entropy": entropy(passes.target.output.logits),
            "target_vat": vat_loss(
                lambda x, pass_key: model.train_pass(params, x, pass_key).output.logits,
                batch.target,
                passes.target.output.logits,
                noise_key=passes.target.key,
                key=jax.random.fold_in(key, 3),
                radius=self.vat_radius,
            ),
        }
        return Loss(terms, passes.statistics() | {"adversary": game.statistics})

    def weights(self, progress: jax.Array) -> dict[str, jax.Array | float]:
        share = rise(progress, self.ramp)
        ramped = {
            term: share * getattr(self, term) for term in ("alignment", "entropy", "target_vat")
        }
        return {"classification": 1.0, "domain": 1.0, **ramped}

    def ramps_end(self) -> float:
        return self.ramp
