"""Compiling the package's programs, and letting go of them again."""

import ctypes
import dataclasses
import functools
import sys
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import jax
from jax._src.config import trace_context
from jax.stages import Compiled

from jaxts.runner import program_cache
from jaxts.runtime import platform

_PROGRAMS_KEPT = 8  # of each function: as many as a default search takes
_waited, _finding = threading.local(), threading.Lock()


def compiler_options(*, brief: bool = False) -> dict[str, Any]:
    own = platform.current()
    return {**own.options, **(own.brief_options if brief else {})}


def compiled(
    function: Callable[..., Any],
    *static: Hashable,
    donate: bool = False,
    brief: bool = False,
    code: str | None = None,
) -> "Program":
    """`function` with these first arguments, compiled for the rest. It cannot be traced.

    With `donate`, the first traced argument is used up. A `brief` program has so little to do that
    a CPU is done sooner without optimising it. `code` is a digest of any user's code that it runs,
    which may be edited between two calls.
    """
    return Program(function, static, donate, brief, code)


@dataclasses.dataclass(frozen=True)
class Program:
    function: Callable[..., Any]
    static: tuple[Hashable, ...]
    donate: bool
    brief: bool
    code: str | None

    def __call__(self, *arguments: Any) -> Any:
        return self.ready_for(*arguments)(*arguments)

    def ready_for(self, *arguments: Any) -> Compiled:
        """From memory, from the cache or from the compiler. It waits for a thread that is at it."""
        leaves, structure = jax.tree.flatten(arguments)
        own = self.static, self.donate, self.brief, self.code
        signature = *own, structure, tuple(map(_type, leaves)), _context()
        with _finding:  # the last is what `jit` tells its programs by; the disk has `surroundings`
            slot = _slots(self.function)(*signature, trace_context())
        if slot.program is None:
            start = time.monotonic()
            with slot.lock:
                slot.program = slot.program or self._obtain(signature, arguments)
            _waited.seconds = seconds_compiling() + time.monotonic() - start
        return slot.program

    def _obtain(self, signature: Hashable, arguments: tuple[Any, ...]) -> Compiled:
        function, options = self.function, compiler_options(brief=self.brief)

        def make() -> Compiled:
            bound = functools.partial(function, *self.static)
            jitted = jax.jit(bound, donate_argnums=(0,) if self.donate else ())
            return jitted.lower(*arguments).compile(options)

        name = repr((function.__module__, function.__qualname__, signature, options))
        # The name does not hold a user's code, nor an object that prints as its address.
        is_ours = self.code is None and function.__module__.startswith("jaxts.")
        if not is_ours or " at 0x" in name or jax.process_count() > 1:  # hosts compile together
            return make()
        return program_cache.program(name, arguments, make)


@dataclasses.dataclass
class _Slot:
    program: Compiled | None = None
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)


def seconds_compiling() -> float:
    """How long this thread has spent tracing, compiling and loading programs."""
    return getattr(_waited, "seconds", 0.0)


def return_freed_memory() -> None:
    """glibc keeps what compiling has freed, in a heap for each thread: 1 GiB after twenty fits."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _type(leaf: Any) -> Hashable:
    if not isinstance(leaf, jax.Array):
        return jax.typeof(leaf)
    return jax.typeof(leaf), leaf.sharding, tuple(sorted(device.id for device in leaf.devices()))


def _context() -> Hashable:
    """What decides a program, besides its arguments."""
    names = "default_matmul_precision", "default_device", "enable_x64", "default_prng_impl"
    mesh = jax.sharding.get_mesh()
    devices = () if mesh.empty else tuple(mesh.devices.flat)
    settings = (getattr(jax.config, f"jax_{name}") for name in names)
    return platform.current(), mesh, devices, *settings


@functools.lru_cache(maxsize=32)
def _slots(function: Callable[..., Any]) -> Callable[..., _Slot]:
    """A place for the program of each signature, of which only the latest are kept.

    A `jit` would hold thousands. Each takes up to 2,700 of the 65,530 memory mappings that Linux
    allows a process, so a few dozen fits would end it.
    """
    return functools.lru_cache(maxsize=_PROGRAMS_KEPT)(lambda *_signature: _Slot())
