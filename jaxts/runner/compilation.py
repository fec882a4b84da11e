"""Compiling the package's programs, and letting go of them again."""

import ctypes
import dataclasses
import functools
import sys
import threading
import time
import warnings
from collections.abc import Callable, Hashable
from typing import Any

import jax
from jax._src.config import trace_context
from jax.stages import Compiled, Lowered

from jaxts.runner import program_cache
from jaxts.runner.compiler_options import Tuning, compiler_options, turn_to_autotune, uses_graphs
from jaxts.runtime import platform

_PROGRAMS_KEPT = 8  # of each function: as many as a default search takes
_CALLS_TO_CAPTURE = 2  # XLA may warm up in the first call, and capture a graph only in the second
_waited, _finding = threading.local(), threading.Lock()


def compiled(
    function: Callable[..., Any], *static: Hashable, code: str | None = None, **tuning: bool
) -> "Program":
    """`function` with these first arguments, compiled for the rest. It cannot be traced.

    `code` is a digest of any user's code that it runs, which may be edited between two calls. The
    other keywords are the fields of `Tuning`.
    """
    return Program(function, static, code, Tuning(**tuning))


@dataclasses.dataclass
class _Slot:
    """The place in memory of the program with one signature."""

    signature: Hashable
    has_graphs: bool
    program: Compiled | None = None
    calls: int = 0
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)


@dataclasses.dataclass(frozen=True)
class Program:
    """It uses up none of its arguments, so a call that fails can be made again."""

    function: Callable[..., Any]
    static: tuple[Hashable, ...]
    code: str | None
    tuning: Tuning

    def __call__(self, *arguments: Any) -> Any:
        slot = self._slot(arguments)
        try:
            result = self._filled(slot, arguments)(*arguments)
            slot.calls += 1
            is_unproven = slot.has_graphs and slot.calls <= _CALLS_TO_CAPTURE
            return jax.block_until_ready(result) if is_unproven else result
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # XLA's failures come as either
            if not slot.has_graphs:
                raise
            cause = str(error).partition("\n")[0]
        # Not every convolution can be captured. A failure with another cause is raised again here.
        plain = dataclasses.replace(self, tuning=self.tuning._replace(graphs=False))
        result = jax.block_until_ready(plain(*arguments))
        slot.program, slot.has_graphs = plain.ready_for(*arguments), False
        warnings.warn(
            f"{self.function.__name__} failed as one CUDA graph, so it runs with XLA's usual "
            f"options, which is slower: {cause}",
            stacklevel=2,
        )
        return result

    def ready_for(self, *arguments: Any) -> Compiled:
        """From memory, from the cache or from the compiler. It waits for a thread that is at it."""
        return self._filled(self._slot(arguments), arguments)

    def lowered(self, *arguments: Any) -> Lowered:
        return jax.jit(functools.partial(self.function, *self.static)).lower(*arguments)

    def options(self) -> dict[str, Any]:
        return compiler_options(self.tuning)

    @property
    def needs_the_device(self) -> bool:
        """Whether compiling it times kernels, which other work on the device would disturb."""
        return self.tuning.autotune and platform.current().autotunes

    def _slot(self, arguments: tuple[Any, ...]) -> _Slot:
        leaves, structure = jax.tree.flatten(arguments)
        own = self.static, self.code, self.tuning
        signature = *own, structure, tuple(map(_type, leaves)), _context()
        with _finding:  # the last is what `jit` tells its programs by; the disk has `surroundings`
            return _slots(self.function)(signature, uses_graphs(self.tuning), trace_context())

    def _filled(self, slot: _Slot, arguments: tuple[Any, ...]) -> Compiled:
        if slot.program is None:
            start = time.monotonic()
            with slot.lock:
                slot.program = slot.program or self._obtain(slot.signature, arguments)
            _waited.seconds = take_seconds_compiling() + time.monotonic() - start
        return slot.program

    def _obtain(self, signature: Hashable, arguments: tuple[Any, ...]) -> Compiled:
        function, options = self.function, self.options()
        is_alone = jax.process_count() == 1  # hosts compile together, so none may wait or skip it

        def make() -> Compiled:
            lowered = self.lowered(*arguments)
            if not (self.needs_the_device and is_alone and program_cache.is_writing()):
                return lowered.compile(options)
            with turn_to_autotune() as keeping:
                return lowered.compile(options | keeping)

        name = repr((function.__module__, function.__qualname__, signature, options))
        # The name does not hold a user's code, nor an object that prints as its address.
        is_ours = self.code is None and function.__module__.startswith("jaxts.")
        if not is_ours or " at 0x" in name or not is_alone:
            return make()
        return program_cache.program(name, arguments, make)


def take_seconds_compiling() -> float:
    """How long this thread has traced, compiled and loaded programs since it last asked."""
    return vars(_waited).pop("seconds", 0.0)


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
    return functools.lru_cache(maxsize=_PROGRAMS_KEPT)(
        lambda signature, has_graphs, _: _Slot(signature, has_graphs)
    )
