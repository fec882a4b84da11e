"""Jitting a function that runs a network."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax

_CPU_OPTIONS = {
    # By default YNNPACK also takes convolutions, and is several times slower at them.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
    # This pass removes optimisation barriers before they have steered fusion.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # These two compile sooner, and the program runs as fast.
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": os.cpu_count() or 1,
}


@functools.cache
def jit_network(function: Callable[..., Any], **jit_options: Any) -> Any:
    """`jax.jit`, with tuned compiler options on CPU. It must be the outermost `jit`.

    It starts JAX's back end, so it is called at the point of use, never on import.
    """
    options = _CPU_OPTIONS if jax.default_backend() == "cpu" else None
    return jax.jit(function, compiler_options=options, **jit_options)
