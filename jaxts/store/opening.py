"""Opening a folder of any format to read it, and taking hold of one to write it."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterator
from pathlib import Path

import filelock
import flax
import jax
import numpy as np
import optax

from jaxts import __version__
from jaxts.config.manifest import Manifest
from jaxts.errors import InputError
from jaxts.files import once_released, partial_path, write_json
from jaxts.runtime.platform import cores
from jaxts.store.folder import Folder, read_json
from jaxts.store.format1 import Format1Folder, remove_old_files

_LOCK = ".lock"
_FAISS_PACKAGES = ("faiss-cpu", "faiss-gpu", "faiss")


def open_folder(path: Path) -> Folder:
    """It is left as it is on disk."""
    stored = read_json(path / "config.json") or read_json(path / "search.json") or {}
    return Format1Folder(path) if stored.get("format_version") == 1 else Folder(path)


def require_usable(path: Path) -> None:
    """Refuse what is neither a run, a search nor empty."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: is a file, not a folder")
    folder = open_folder(path)
    others = set(path.glob("*")) - {path / _LOCK, partial_path(folder.config)}
    if (path / _LOCK).exists():  # a kill may have come just before the config was written
        others -= {folder.categories, partial_path(folder.categories)}
    if others and folder.description() is None:
        raise InputError(f"{path}: is not empty and not a run; choose another folder")


def locked(path: Path) -> contextlib.AbstractContextManager[object]:
    try:
        return filelock.FileLock(path / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{path}: another process is training in this folder") from None


def locked_run(path: Path) -> contextlib.AbstractContextManager[object]:
    """As `locked`, but it leaves no lock file in a folder that is no run."""
    open_folder(path).manifest()
    return locked(path)


def migrated(path: Path) -> Folder:
    """Of the current format. The caller holds the lock."""
    if isinstance(folder := open_folder(path), Format1Folder):
        folder.migrate()
    once_released(path, lambda: remove_old_files(path))
    return Folder(path)


@contextlib.contextmanager
def claimed(path: Path, manifest: Manifest) -> Iterator[None]:
    """Hold the folder to train in it."""
    path.mkdir(parents=True, exist_ok=True)
    with locked(path):
        if (folder := open_folder(path)).description() is None:
            folder.write_config(manifest)
        else:  # another run may have come and gone since the caller looked
            folder.manifest().require_same(manifest, path)
        write_json(migrated(path).environment, _environment())
        yield


def _environment() -> dict[str, str]:
    """It needs no package's metadata, which a clone on the path or a bundled program lacks."""
    environment = {
        "devices": f"{jax.device_count()} × {jax.devices()[0].device_kind}",
        "host": f"{platform.system()} {platform.machine()}, {cores()} cores",
        "python": platform.python_version(),
        "jaxts-uda": __version__,
        **{library.__name__: library.__version__ for library in (jax, flax, optax, np)},
    }
    for name in _FAISS_PACKAGES:  # importing it would load an OpenMP runtime that may go unused
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            environment[name] = importlib.metadata.version(name)
    return environment
