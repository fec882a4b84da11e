"""What a run ran on."""

import importlib.metadata
import os
import platform
from typing import Any

import jax

_PACKAGES = ("jaxts-uda", "jax", "flax", "optax", "numpy", "faiss-cpu")


def environment() -> dict[str, Any]:
    return {
        "devices": f"{jax.device_count()} × {jax.devices()[0].device_kind}",
        "host": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in _PACKAGES},
    }
