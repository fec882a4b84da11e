"""Compiling the package's programs, and letting go of them again."""

import functools
import os
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import jax

from jaxts.runner import program_cache

_CPU_OPTIONS: dict[str, Any] = {
    # By default YNNPACK also takes convolutions, and is several times slower at them.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
    # This pass removes optimisation barriers before they have steered fusion.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # The rest compile sooner, and the program runs as fast.
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": os.cpu_count() or 1,
    **({"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 12) else {}),
}
_PROGRAMS_KEPT = 8  # of each function: as many as a default search takes
_waited = threading.local()


def compiler_options(*, brief: bool = False) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    return _CPU_OPTIONS | ({"xla_backend_optimization_level": 0} if brief else {})


def compiled(
    function: Callable[..., Any],
    *static: Hashable,
    donate: bool = False,
    brief: bool = False,
    code: str | None = None,
) -> Any:
    """`function` with these first arguments, compiled for the rest. It cannot be traced.

    With `donate`, the first traced argument is used up. A `brief` program has so little to do that
    a CPU is done sooner without optimising it. `code` is a digest of any user's code that it runs,
    which may be edited between two calls.
    """

    def make(arguments: tuple[Any, ...], options: dict[str, Any]) -> jax.stages.Compiled:
        jitted = jax.jit(
            functools.partial(function, *static), donate_argnums=(0,) if donate else ()
        )
        return jitted.lower(*arguments).compile(options)

    def call(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        signature = static, donate, brief, code, structure, tuple(map(_type, leaves)), _context()
        if not (slot := _slots(function)(*signature)):
            start, options = time.monotonic(), compiler_options(brief=brief)
            name = repr((function.__module__, function.__qualname__, signature, options))
            # A user's code is not in the name, nor is an object that prints as its address.
            lasts = (
                code is None and function.__module__.startswith("jaxts.") and " at 0x" not in name
            )
            if lasts and jax.process_count() == 1:  # several hosts must compile together
                slot.append(
                    program_cache.program(name, arguments, lambda: make(arguments, options))
                )
            else:
                slot.append(make(arguments, options))
            _waited.seconds = seconds_compiling() + time.monotonic() - start
        return slot[0](*arguments)

    return call


def seconds_compiling() -> float:
    """How long this thread has spent tracing, compiling and loading programs."""
    return getattr(_waited, "seconds", 0.0)


def _type(leaf: Any) -> Hashable:
    if not isinstance(leaf, jax.Array):
        return jax.typeof(leaf)
    return jax.typeof(leaf), leaf.sharding, tuple(sorted(device.id for device in leaf.devices()))


def _context() -> Hashable:
    """What decides a program, besides its arguments."""
    names = "default_matmul_precision", "default_device", "enable_x64", "default_prng_impl"
    mesh = jax.sharding.get_mesh()
    devices = () if mesh.empty else tuple(mesh.devices.flat)
    return mesh, devices, *(getattr(jax.config, f"jax_{name}") for name in names)


@functools.lru_cache(maxsize=32)
def _slots(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    """A place for the program of each signature, of which only the latest are kept.

    A `jit` would hold thousands. Each takes up to 2,700 of the 65,530 memory mappings that Linux
    allows a process, so a few dozen fits would end it.
    """
    return functools.lru_cache(maxsize=_PROGRAMS_KEPT)(lambda *_signature: [])
