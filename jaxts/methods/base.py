"""What training asks of a method."""

import abc
import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp

from jaxts.methods.forward import Forward
from jaxts.models.network import Adversary
from jaxts.settings import is_zero, setting, value_type

Terms = dict[str, jax.Array]
_NEVER_RAMPED = ("classification", "domain")


@dataclasses.dataclass(frozen=True)
class Method(abc.ABC):
    """A way to adapt: a frozen dataclass of settings, with one `loss`.

    Each step minimises `Σ term_weight(name, progress) · term` over the source's cross-entropy,
    named "classification", and the terms that `loss` returns. Give a subclass, or an instance of
    one, to `jaxts.fit`, to `jaxts.Classifier` or in the space of `jaxts.adapt`.

    Fields are of type float, int, bool or str. Floats are traced, so a sweep over them compiles
    once, and `if` cannot test them.

    Attributes:
        name: in records and messages; by default that of the class.
        sees_target: False if it trains on the source alone. The target then gets the source's
            scaling and BatchNorm statistics too.
        adversary: "domain" for a second head with 2 outputs, or "joint" for one with 2K.

    >>> @dataclasses.dataclass(frozen=True)
    ... class MeanMatching(Method):
    ...     gap: float = 2.0
    ...     ramp: float = 0.5
    ...
    ...     def loss(self, forward):
    ...         source, target = forward.source.features, forward.target.features  # [N, D]
    ...         return {"gap": jnp.square(source.mean(axis=0) - target.mean(axis=0)).sum()}
    >>> float(MeanMatching().term_weight("gap", progress=0.25))
    1.0
    """

    name: ClassVar[str] = ""
    sees_target: ClassVar[bool] = True
    adversary: ClassVar[Adversary | None] = None

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    @abc.abstractmethod
    def loss(self, forward: Forward) -> Terms:
        """Scalar terms by name, before weighting. Each is recorded as `loss_NAME`."""

    def term_weight(self, term: str, progress: jax.Array | float) -> jax.Array | float:
        """The weight of `term` once the fraction `progress` of training is done.

        By default it is the field of that name, or else 1. If there is a field `ramp`, all terms
        but "classification" and "domain" rise from 0 over that fraction of training.
        """
        full = 1.0 if hasattr(Method, term) else getattr(self, term, 1.0)
        ramp = None if term in _NEVER_RAMPED else getattr(self, "ramp", None)
        return full if ramp is None else full * rise(progress, ramp)

    def ramps_end(self) -> float:
        """The fraction of training before which no checkpoint is chosen."""
        return getattr(self, "ramp", 0.0)

    def _flatten(self) -> tuple[list[Any], tuple[tuple[str, ...], tuple[Any, ...]]]:
        traced: dict[str, Any] = {}
        static: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            switched_off = field.metadata.get("costly") and is_zero(value)
            (static if switched_off or value_type(field) is not float else traced)[field.name] = (
                value
            )
        return list(traced.values()), (tuple(traced), tuple(static.items()))

    @classmethod
    def _unflatten(cls, layout: tuple[tuple[str, ...], tuple[Any, ...]], leaves: Any) -> Self:
        method = object.__new__(cls)  # a subclass's checks would not get numbers here
        for name, value in (*zip(layout[0], leaves, strict=True), *layout[1]):
            object.__setattr__(method, name, value)
        return method


def rise(elapsed: jax.Array | float, length: float) -> jax.Array:
    """From 0 to 1 in a straight line. With a length of 0 it is a switch."""
    return jnp.where(elapsed >= length, 1, jnp.maximum(elapsed, 0) / (length + 1e-12))


def weight(default: float, term: str, *, costly: bool = False) -> Any:
    return setting(default, f"weight of {term}", costly=costly, at_least=0)


def ramp_setting() -> Any:
    return setting(0.3, "fraction of training over which adaptation is ramped in", at_least=0)


def radius_setting() -> Any:
    return setting(3.0, "VAT's ε, for pixels in [0, 1] or rows of length 1", at_least=0)
