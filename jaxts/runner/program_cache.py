"""Compiled programs on disk, found without tracing them again.

JAX's own cache has to trace a program to name it, and is one global setting for a user's programs
too. Its serialiser takes no program that calls FAISS, so this extends it through private names;
the tests notice if they change.
"""

import contextlib
import contextvars
import hashlib
import io
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
import numpy as np
import optax
from jax.experimental import serialize_executable
from jax.stages import Compiled
from jaxlib import xla_client

from jaxts.data import cache
from jaxts.files import discard, replacing
from jaxts.runner.compiler_options import xla_flags
from jaxts.runtime import platform

LIMIT_BYTES = 2**28
_writes = contextvars.ContextVar("writes", default=False)
_from_jax_cache = contextvars.ContextVar("from_jax_cache", default=False)


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Outside of this the cache is only read, so that work in memory leaves no file."""
    token = _writes.set(True)
    try:
        yield
    finally:
        _writes.reset(token)


def is_writing() -> bool:
    return _writes.get()


def program(name: str, arguments: tuple[Any, ...], make: Callable[[], Compiled]) -> Compiled:
    """From the cache, or made. `name` must say all that decides it, besides the `surroundings`.

    A cache that cannot be read or written only costs time.
    """
    digest = hashlib.sha256(f"{name}{surroundings()}".encode()).hexdigest()
    path = cache.folder() / "programs" / digest
    with contextlib.suppress(Exception):  # it is missing, or damaged in any way
        return _load(path, arguments)
    _from_jax_cache.set(False)
    made = make()
    # XLA serialises a program that it has loaded, and not compiled, without its kernels.
    if _writes.get() and not _from_jax_cache.get():
        with contextlib.suppress(Exception):  # a full disk, or a back end that cannot serialise
            _save(path, made)
            _trim(path.parent)
    return made


def _note_jax_cache_hit(event: str, **_: object) -> None:
    """JAX calls this on the thread that asked for the program."""
    if event == "/jax/compilation_cache/cache_hits":
        _from_jax_cache.set(True)


jax.monitoring.register_event_listener(_note_jax_cache_hit)


def surroundings() -> str:
    """The code, the libraries, their settings and the hardware. With these, no entry goes stale."""
    devices = jax.devices()
    return repr(
        (
            _SOURCE_DIGEST,
            [library.__version__ for library in (jax, jaxlib, flax, optax, np)],
            (sys.version_info, sorted(jax.config.values.items())),
            (xla_flags(), os.environ.get("LIBTPU_INIT_ARGS")),
            (platform.current(), devices[0].client.platform_version, devices[0].device_kind),
            # For a home folder that unlike machines share. The second is the CPU's instructions.
            xla_client.get_topology_for_devices(devices).fingerprint(),
            np.show_config("dicts").get("SIMD Extensions"),
        )
    )


# Read now: the files may be edited or upgraded while this process runs the code that it imported.
_SOURCE_DIGEST = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()


def _save(path: Path, made: Any) -> None:
    import cloudpickle  # JAX wraps each callback in a closure

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            return jax_pickler.persistent_id(value)

    if made._params.const_args:
        return
    content, unloaded = io.BytesIO(), made._executable._unloaded_executable
    jax_pickler = serialize_executable._JaxPjrtPickler(content)
    cloudpickle.dump(
        ([device.id for device in unloaded.device_list], unloaded.host_callbacks), content
    )
    Pickler(content).dump((unloaded, jax.tree.leaves(made.args_info), made.out_tree))
    cache.private_folder(path.parent.name)
    with replacing(path) as file:
        file.write(zlib.compress(content.getvalue(), level=1))  # which adds a checksum


def _load(path: Path, arguments: tuple[Any, ...]) -> Compiled:
    class Unpickler(serialize_executable._JaxPjrtUnpickler):
        def persistent_load(self, name: Any) -> Any:
            if name[0] == "exec" and callbacks:
                where = self.execution_devices
                return self.backend.deserialize_executable(name[1], where, None, [*callbacks])
            return super().persistent_load(name)

    # A program is code, so one that another user may have written is never loaded.
    status = path.parent.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(path.parent)
    content = io.BytesIO(zlib.decompress(path.read_bytes()))
    # Only lowering links LAPACK, and a call without it crashes.
    if b"lapack_" in content.getvalue():
        jax.jit(jax.lax.linalg.cholesky).lower(np.eye(2, dtype="f"))
    ids, callbacks = pickle.load(content)
    by_id = {device.id: device for device in jax.devices()}
    devices = [by_id[number] for number in ids]
    unloaded, types, out_tree = Unpickler(content, devices[0].client, devices).load()
    if _writes.get():
        with contextlib.suppress(OSError):
            os.utime(path)
    in_tree = jax.tree.structure((arguments, {}))
    return Compiled(unloaded.load(), [], jax.tree.unflatten(in_tree, types), out_tree)


def _trim(folder: Path) -> None:
    """Those that have gone unused the longest go first."""
    total, statuses = 0, {path: path.stat() for path in folder.iterdir()}
    for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime):
        if (total := total + statuses[path].st_size) > LIMIT_BYTES:
            discard(path)
