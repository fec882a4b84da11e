"""What a method sees of one step."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from jaxts.errors import InputError
from jaxts.losses.vat import VatStyle, adversarial_direction, divergence_along, released_direction
from jaxts.models.network import Network, Params, Pass, Statistics

_SOURCE, _TARGET, _ADVERSARY, _FIRST_SPARE = range(4)  # what the step's key is folded with


class Batch(NamedTuple):
    """One step's data. There is no field for target labels, so no method can read them."""

    source: jax.Array
    source_labels: jax.Array
    target: jax.Array
    guesses: jax.Array | None = None  # the teacher's logits for the target
    width: jax.Array | None = None  # of feature rows, if they are padded beyond it


class Forward:
    """One step's batch of each domain, passed through the network in training mode.

    `Method.loss` gets one. Gradients flow from all that it gives to the network's weights.

    Attributes:
        source: the source's pass, with `inputs` [N, ...], `encoded` [N, ...] from the encoder,
            `features` [N, D] that enter the last linear layer, and `logits` [N, K].
        labels: [N] class indices of the source's rows.
        params: the weights, under "encoder", "class_head" and any "backbone" or "adversary".

    >>> def loss(self, forward):  # two passes of the target, under other dropout, should agree
    ...     again = forward.run(forward.target.inputs, forward.new_key())
    ...     return {"disagreement": jnp.mean((again.logits - forward.target.logits) ** 2)}
    >>> import dataclasses, jaxts
    >>> Twice = dataclasses.dataclass(frozen=True)(type("Twice", (jaxts.Method,), {"loss": loss}))
    >>> rows = jnp.eye(4)
    >>> jaxts.Classifier(Twice, steps=2).fit(rows, [0, 0, 1, 1], target=rows).model_.method
    'Twice'
    """

    def __init__(
        self, network: Network, params: Params, batch: Batch, key: jax.Array, *, sees_target: bool
    ) -> None:
        self._network, self._key, self._spare = network, key, itertools.count(_FIRST_SPARE)
        self.params, self.labels, self.guesses = params, batch.source_labels, batch.guesses
        self._width = batch.width
        inputs, keys = (batch.source, batch.target), (self._folded(_SOURCE), self._folded(_TARGET))
        self._stacked: tuple[jax.Array, jax.Array] | None = None
        self._target: Pass | None
        self.source: Pass
        if sees_target and batch.source.shape == batch.target.shape and network.stacks_domains():
            self._stacked = jnp.stack(inputs), jnp.stack(keys)
            both = jax.vmap(self.run)(*self._stacked)
            self.source, self._target = (_of_domain(both, own) for own in (_SOURCE, _TARGET))
        else:
            self.source = self.run(inputs[_SOURCE], keys[_SOURCE])
            self._target = self.run(inputs[_TARGET], keys[_TARGET]) if sees_target else None
        # Without the target it borrows the source's statistics: its own would already be AdaBN.
        self.statistics: Statistics = {
            "source": self.source.statistics,
            "target": (self._target or self.source).statistics,
        }

    @property
    def target(self) -> Pass:
        """The target's pass, like `source`."""
        if self._target is None:
            raise InputError("a method whose sees_target is False cannot read forward.target")
        return self._target

    def new_key(self) -> jax.Array:
        """A random key that differs at each call and each step."""
        return self._folded(next(self._spare))

    def run(self, inputs: jax.Array, key: jax.Array) -> Pass:
        """A further pass, with dropout drawn by `key`. It leaves BatchNorm's statistics alone."""
        return self._network.train_pass(self.params, inputs, key)

    def vat(
        self,
        clean: Pass,
        key: jax.Array,
        radius: float,
        iterations: int = 1,
        style: VatStyle = "exact",
    ) -> jax.Array:
        """`jaxts.losses.vat_loss` around the inputs of a pass, with its dropout and noise."""
        inputs, logits = stop_gradient((clean.inputs, clean.logits))
        if style == "exact":
            noise_key = clean.key
            direction = adversarial_direction(
                *self._linearized(clean), inputs, key, iterations, self._width
            )
        else:  # with fresh dropout and noise in every pass
            key, noise_key = jax.random.split(key)
            direction = released_direction(
                self._constant_logits, inputs, logits, key, iterations, self._width
            )
        return divergence_along(
            direction, lambda x: self.run(x, noise_key).logits, clean.inputs, radius, logits
        )

    def adversary(self, params: Any, encoded: jax.Array) -> jax.Array:
        """The second head's logits, from its `params`. The first call sets its statistics."""
        output, measured = self._network.adversary.train(params, encoded, self._folded(_ADVERSARY))
        self.statistics.setdefault("adversary", measured)
        return output.logits

    def domain_logits(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The domain head's [2N, 2] logits twice, and each row's domain: 0 or, for the target, 1.

        Their values are equal. The first trains the head alone, and the second the encoder alone.
        """
        if self._network.adversary_kind != "domain":
            raise InputError('domain_logits needs adversary = "domain" on the method')
        encoded = jnp.concatenate([self.source.encoded, self.target.encoded])
        head = self.params["adversary"]
        return (
            self.adversary(head, stop_gradient(encoded)),
            self.adversary(stop_gradient(head), encoded),
            (jnp.arange(len(encoded)) >= len(self.labels)).astype(jnp.int32),
        )

    def _folded(self, number: int) -> jax.Array:
        return jax.random.fold_in(self._key, number)

    def _constant_logits(self, inputs: jax.Array, key: jax.Array) -> jax.Array:
        """With no gradient to the weights, which would be traced only to be dropped."""
        return self._network.train_pass(stop_gradient(self.params), inputs, key).logits

    def _linearized(self, clean: Pass) -> tuple[jax.Array, Any]:
        """The VJP of a pass's logits. It repeats the very pass, so XLA computes that only once."""

        def at(inputs: jax.Array, key: jax.Array) -> tuple[jax.Array, Any]:
            return jax.vjp(lambda x: self._constant_logits(x, key), stop_gradient(inputs))

        for domain, own in ((_SOURCE, self.source), (_TARGET, self._target)):
            if self._stacked and clean is own:
                return _of_domain(jax.vmap(at)(*self._stacked), domain)
        return at(clean.inputs, clean.key)


def _of_domain(stacked: Any, domain: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[domain], stacked)
