"""Flax modules as pure functions. This is the only place that splits and merges them."""

import hashlib
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxts.errors import InputError

Output = TypeVar("Output")


class Variables(NamedTuple):
    params: Any
    statistics: Any


def _values(module: nnx.Module, kind: type[nnx.Variable[Any]]) -> dict[str, Any]:
    return nnx.to_pure_dict(nnx.state(module, kind))


def _variables(module: nnx.Module) -> Variables:
    return Variables(_values(module, nnx.Param), _values(module, nnx.BatchStat))


class Part(Generic[Output]):
    """A backbone, the encoder or a head, built from the layers of this package."""

    def __init__(self, build: Callable[[nnx.Rngs], nnx.Module]) -> None:
        self._build = build
        abstract = nnx.eval_shape(lambda: build(nnx.Rngs(0)))
        self._graph = nnx.graphdef(abstract)
        # Without the mesh that it may be built under, since networks elsewhere share it.
        self.shapes: Variables = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), _variables(abstract)
        )

    def init(self, key: jax.Array) -> Variables:
        return _variables(self._build(nnx.Rngs(key)))

    def train(self, params: Any, inputs: jax.Array, key: jax.Array) -> tuple[Output, Any]:
        """A training-mode pass. The batch's statistics come back as a value, to keep or drop."""
        blank = jax.tree.map(jnp.zeros_like, self.shapes.statistics)
        module: Any = nnx.merge(self._graph, params, blank, copy=True)
        output = module(inputs, key)
        return output, _values(module, nnx.BatchStat)

    def infer(self, params: Any, statistics: Any, inputs: Any) -> Output:
        """An evaluation-mode pass."""
        module: Any = nnx.merge(self._graph, params, statistics, copy=True)
        return module(inputs, None)


class OwnEncoder:
    """A user's module, made to behave as a `Part`. The module itself is left as it is.

    Attributes:
        width: of its output, after a mean over any axes between the first and the last.
        layout: a digest of the names and shapes of the variables that a run stores, and of the
            values of any others.
        program: a digest of what it computes, apart from their values.
    """

    def __init__(self, module: nnx.Module, input_shape: tuple[int, ...]) -> None:
        if not isinstance(module, nnx.Module):
            raise InputError(
                f"encoder must be an instance of flax.nnx.Module, not {type(module).__name__}; "
                "wrap a Linen module in flax.nnx.bridge.ToNNX"
            )
        self._training, self._evaluating = nnx.clone(module), nnx.clone(module)
        self._training.train()
        # The training step does the averaging, apart for each domain.
        self._training.set_attributes(nnx.BatchNorm, momentum=0.0, raise_if_not_found=False)
        self._evaluating.eval()
        self._start = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), _variables(module))

        self.shapes = jax.eval_shape(lambda: self._start)

        batch = jax.ShapeDtypeStruct((2, *input_shape), jnp.float32)
        try:
            inferring = jax.jit(self.infer).lower(*self._start, batch)
            training = jax.jit(self.train).lower(self._start.params, batch, jax.random.key(0))
        except Exception as error:  # the user's own code, which can raise anything
            raise InputError(
                f"encoder cannot be called on a batch of shape {list(batch.shape)}: {error}"
            ) from error
        self.width: int = inferring.out_info.shape[-1]
        shapes = [
            (jax.tree_util.keystr(path, simple=True), np.shape(leaf))
            for path, leaf in jax.tree.leaves_with_path(self._start)
        ]
        fixed = jax.tree.leaves(
            nnx.state(module, nnx.Not((nnx.Param, nnx.BatchStat, nnx.RngState)))
        )
        values = b"".join(np.asarray(leaf).tobytes() for leaf in fixed)
        self.layout = hashlib.sha256(repr(shapes).encode() + values).hexdigest()
        self.program = hashlib.sha256(
            (inferring.as_text() + training.as_text()).encode()
        ).hexdigest()

    def init(self, key: jax.Array | None = None) -> Variables:
        """The variables that the module came with."""
        return self._start

    def train(self, params: Any, inputs: jax.Array, key: jax.Array) -> tuple[jax.Array, Any]:
        module = _with_values(self._training, params, self._start.statistics)
        for index, (_, stream) in enumerate(nnx.to_flat_state(nnx.state(module, nnx.RngKey))):
            stream[...] = jax.random.fold_in(key, index)
        return _pooled(module(inputs), inputs), _values(module, nnx.BatchStat)

    def infer(self, params: Any, statistics: Any, inputs: Any) -> jax.Array:
        return _pooled(_with_values(self._evaluating, params, statistics)(inputs), inputs)


def _with_values(module: nnx.Module, params: Any, statistics: Any) -> Any:
    rest = nnx.state(module, nnx.Not((nnx.Param, nnx.BatchStat)))
    return nnx.merge(nnx.graphdef(module), params, statistics, rest, copy=True)


def _pooled(output: jax.Array, inputs: jax.Array) -> jax.Array:
    if output.ndim < 2 or output.shape[0] != inputs.shape[0]:
        raise ValueError(f"it must return [N, ..., D], not {list(output.shape)}")
    return output.astype(jnp.float32).mean(tuple(range(1, output.ndim - 1)))
