"""Domain-adversarial training (Ganin et al., JMLR 2016)."""

import dataclasses
from typing import ClassVar

import jax

from jaxts.losses.classification import cross_entropy
from jaxts.methods.base import Batch, Loss, Method
from jaxts.methods.parts import DomainGame, Passes, ramp_setting, rise, weight
from jaxts.models.model import Adversary, Model, Params


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DANN(Method):
    """Adapt with a domain head behind gradient reversal."""

    name: ClassVar[str] = "dann"
    adversary: ClassVar[Adversary] = "domain"

    alignment: float = weight(1.0, "the reversed gradient that reaches the encoder")
    ramp: float = ramp_setting()

    def loss(self, model: Model, params: Params, batch: Batch, key: jax.Array) -> Loss:
        passes = Passes.of(model, params, batch, key)
        game = DomainGame.of(model, params, passes, jax.random.fold_in(key, 2))
        terms = {
            "classification": passes.classification,
            "domain": cross_entropy(game.for_head, game.domains),
            "alignment": -cross_entropy(game.for_encoder, game.domains),
        }
        return Loss(terms, passes.statistics() | {"adversary": game.statistics})

    def weights(self, progress: jax.Array) -> dict[str, jax.Array | float]:
        alignment = self.alignment * rise(progress, self.ramp)
        return {"classification": 1.0, "domain": 1.0, "alignment": alignment}

    def ramps_end(self) -> float:
        return self.ramp
