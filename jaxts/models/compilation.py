"""Compiling the package's programs, and letting go of them again."""

import functools
import os
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np

_CPU_OPTIONS = {
    # By default YNNPACK also takes convolutions, and is several times slower at them.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
    # This pass removes optimisation barriers before they have steered fusion.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # These two compile sooner, and the program runs as fast.
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": os.cpu_count() or 1,
}
_PROGRAMS_KEPT = 8  # of each function: as many as a default search takes


def compiled(
    function: Callable[..., Any], *static: Hashable, donate: bool = False, code: str | None = None
) -> Any:
    """`function` with these first arguments, jitted in the rest. It must be the outermost `jit`.

    On CPU it gets tuned compiler options. With `donate`, the first traced argument is used up.
    `code` is a digest of any user's code that it runs, which may be edited between two calls.
    """

    def call(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        shapes = tuple(map(np.shape, leaves))
        return _programs(function)(static, donate, structure, shapes, code)(*arguments)

    return call


@functools.lru_cache(maxsize=32)
def _programs(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `jit` of its own for each signature, of which only the latest are kept.

    One `jit` holds thousands of programs. Each takes up to 2,700 of the 65,530 memory mappings that
    Linux allows a process, so a few dozen fits would end it. Dropping a `jit` frees its programs.
    """

    @functools.lru_cache(maxsize=_PROGRAMS_KEPT)
    def jitted(static: tuple[Hashable, ...], donate: bool, *_signature: Hashable) -> Any:
        return jax.jit(
            functools.partial(function, *static),
            donate_argnums=(0,) if donate else (),
            compiler_options=_CPU_OPTIONS if jax.default_backend() == "cpu" else None,
        )

    return jitted
