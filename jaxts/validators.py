"""Validators: numbers that rank models without target labels, behind one interface."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxts.errors import InputError
from jaxts.scores.agreement import ensv, source_accuracy
from jaxts.scores.candidate import Candidate, is_finite
from jaxts.scores.clustering import class_ami
from jaxts.scores.confidence import bnm, entropy, snd
from jaxts.scores.discrepancy import mmd, proxy_a_distance
from jaxts.scores.hopkins import DEFAULT_PROBES
from jaxts.scores.neighbors import Neighbors
from jaxts.scores.rows import as_key
from jaxts.scores.sampling import SamplingError, sampling_error
from jaxts.scores.transfer import TransferScore, score

__all__ = [
    "VALIDATORS",
    "Candidate",
    "SamplingError",
    "Validator",
    "bnm",
    "class_ami",
    "ensv",
    "entropy",
    "mmd",
    "proxy_a_distance",
    "sampling_error",
    "snd",
    "source_accuracy",
    "transfer_score",
    "validate",
]


def transfer_score(
    features: ArrayLike, logits: ArrayLike, weights: ArrayLike, *, key: jax.Array | None = None
) -> jax.Array:
    """`hopkins + mutual_information / ln K − uniformity`. Higher is better.

    It is the value of `jaxts.score` (Yang et al., ICLR 2024) with the XLA search, which keeps a
    program free of callbacks.

    Args:
        features: [N, D] inputs of the last linear layer on the target, with N of at least 2.
        logits: [N, K] outputs of the classifier for the same rows.
        weights: [D, K] kernel of that layer.
        key: draws the probes. Without one, a fixed key is used.

    >>> features, weights = jnp.array([[4.0], [4.0], [-4.0], [-4.0]]), jnp.array([[9.0, -9.0]])
    >>> round(float(transfer_score(features, features @ weights, weights)), 4)
    2.0
    """
    return score(features, logits, weights, key=key, neighbors="xla").value


@dataclasses.dataclass(frozen=True)
class Validator:
    """Call it on a `Candidate` for a scalar: NaN if any of that model's arrays is not finite."""

    title: str
    higher_is_better: bool
    function: Callable[..., jax.Array]
    reads: tuple[str, ...]  # the candidate's fields that `function` takes
    takes_key: bool = False

    @property
    def needs(self) -> tuple[str, ...]:
        """The optional fields of `Candidate` that it requires."""
        return tuple(name for name in self.reads if name in Candidate._field_defaults)

    def missing(self, candidate: Candidate) -> list[str]:
        return [name for name in self.needs if getattr(candidate, name) is None]

    def __call__(self, candidate: Candidate, key: jax.Array | None = None) -> jax.Array:
        if missing := self.missing(candidate):
            raise InputError(f"{self.title} needs a candidate with {' and '.join(missing)}")
        candidate = jax.lax.stop_gradient(candidate)
        arrays = (getattr(candidate, name) for name in self.reads)
        value = self.function(*arrays, key=key) if self.takes_key else self.function(*arrays)
        return jnp.where(is_finite(candidate), value, jnp.nan)


_DOMAINS = ("features", "source_features")
VALIDATORS: dict[str, Validator] = {
    "transfer_score": Validator(
        "Transfer Score", True, transfer_score, ("features", "logits", "weights"), takes_key=True
    ),
    "mmd": Validator("MMD", False, mmd, _DOMAINS, takes_key=True),
    "proxy_a_distance": Validator(
        "proxy A-distance", False, proxy_a_distance, _DOMAINS, takes_key=True
    ),
    "entropy": Validator("entropy", False, entropy, ("logits",)),
    "bnm": Validator("BNM", True, bnm, ("logits",)),
    "class_ami": Validator("ClassAMI", True, class_ami, ("features", "logits"), takes_key=True),
    "snd": Validator("SND", True, snd, ("logits",), takes_key=True),
    "ensv": Validator("EnsV", True, ensv, ("logits", "pool_probabilities")),
    "source_accuracy": Validator(
        "source accuracy", True, source_accuracy, ("source_logits", "source_labels")
    ),
}


def validate(candidate: Candidate, key: jax.Array | None = None) -> dict[str, jax.Array]:
    """Every validator that the candidate has the arrays for, computed by one jitted program.

    Compare candidates on the same rows and with the same key. Without one, a fixed key is used.

    >>> features = jnp.eye(3).repeat(10, axis=0)
    >>> list(validate(Candidate(features, 9 * features, 9 * jnp.eye(3))))
    ['transfer_score', 'entropy', 'bnm', 'class_ami', 'snd']
    """
    values = _all_values(candidate, as_key(key))
    return {name: values[name] for name in VALIDATORS if name in values}  # jit sorts the names


def score_parts(transfer: TransferScore) -> dict[str, jax.Array]:
    """By the names that they have in records."""
    parts = transfer._asdict()
    return {"transfer_score": parts.pop("value"), **parts}


def all_values(
    candidate: Candidate,
    key: jax.Array | None = None,
    probes: int = DEFAULT_PROBES,
    neighbors: Neighbors = "xla",
) -> dict[str, jax.Array]:
    """What `validate` gives and the score's parts, with the score computed once. Not jitted."""
    arrays = jax.lax.stop_gradient(candidate[:3])
    values = score_parts(score(*arrays, key=key, probes=probes, neighbors=neighbors))
    values["transfer_score"] = jnp.where(is_finite(candidate), values["transfer_score"], jnp.nan)
    return values | {
        name: validator(candidate, key)
        for name, validator in VALIDATORS.items()
        if name not in values and not validator.missing(candidate)
    }


_all_values = jax.jit(all_values)
