"""Calling NumPy code on the host from a traced program.

`jax.pure_callback` and `io_callback` put their arguments on a CPU device first. That fails where
JAX has no CPU back end, as with `JAX_PLATFORMS=cuda`, and on a CPU it can deadlock, because a large
copy waits for a thread that the running program holds. Neither route here makes a JAX array.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import sequential_vmap
from jax.experimental.buffer_callback import Buffer, buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import mlir

from jaxts.scores.rows import varying_like

HostFunction = Callable[..., np.ndarray]


def call_host(
    function: HostFunction, result: jax.ShapeDtypeStruct, *arrays: jax.Array
) -> jax.Array:
    """`function(*arrays)`, on NumPy arrays that it must neither change nor keep.

    The function must be pure. It has no derivative, so stop the gradients of `arrays` first.
    """
    value = jax.lax.platform_dependent(
        *arrays,
        cpu=functools.partial(_in_place, function, result),
        default=functools.partial(_by_copy, function, result),
    )
    return varying_like(value, *arrays)  # JAX takes a callback's result to be alike on all shards


def _in_place(
    function: HostFunction, result: jax.ShapeDtypeStruct, *arrays: jax.Array
) -> jax.Array:
    """The CPU route, which holds no second copy of the arrays."""

    def callback(_context: object, out: Buffer, *buffers: Buffer) -> None:
        np.asarray(out)[...] = function(*map(np.asarray, buffers))

    return buffer_callback(callback, result, vmap_method="sequential")(*arrays)


def _by_copy(function: HostFunction, result: jax.ShapeDtypeStruct, *arrays: jax.Array) -> jax.Array:
    """The accelerator route: lowered as `pure_callback` is, but given the runtime's own copies."""
    call = functools.partial(host_call.bind, function=function, result=result)
    return sequential_vmap(call)(*arrays)


def _run(*arrays: jax.Array, function: HostFunction, **_: object) -> jax.Array:
    return jnp.asarray(function(*map(np.asarray, arrays)))


def _result_type(
    *_arrays: object, result: jax.ShapeDtypeStruct, **_: object
) -> jax.core.ShapedArray:
    return jax.core.ShapedArray(result.shape, result.dtype)


def _lower(
    context: mlir.LoweringRuleContext, *arrays: Any, function: HostFunction, **_: object
) -> Sequence[Any]:
    # It has no public form. Imported here, so that a CPU never depends on it.
    from jax._src.callback import _callback_op_sharding

    results, _token, _callback = mlir.emit_python_callback(
        context,
        lambda *copies: (function(*copies),),
        None,
        arrays,
        cast(Sequence[jax.core.ShapedArray], context.avals_in),
        context.avals_out,
        has_side_effect=False,
        returns_token=False,
        # One device calls for all, so that they do not crowd the host. Under `shard_map` each does.
        sharding=_callback_op_sharding(
            context.module_context.axis_context, None, context.avals_out
        ),
    )
    return results


host_call = Primitive("jaxts_host_call")
host_call.def_impl(_run)
host_call.def_abstract_eval(_result_type)
# Not cached, because on a TPU each call needs channels of its own.
mlir.register_lowering(host_call, _lower, cacheable=False)
