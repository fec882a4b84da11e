"""Stand-ins for H100s, so that XLA's GPU compiler runs on a machine with none."""

import contextlib
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxts.runtime import platform
from jaxts.training.devices import BATCH_AXIS

_DEVICE = {
    "threads_per_block_limit": 1024,
    "threads_per_warp": 32,
    "threads_per_core_limit": 2048,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "core_count": 132,
    "fpus_per_core": 128,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84_929_347_584,
    "cuda_compute_capability": "{ major: 9 }",
}
_TARGET = f"""
    gpu_device_info {{ {" ".join(f"{name}: {value}" for name, value in _DEVICE.items())} }}
    platform_name: "CUDA"
    device_description_str: "NVIDIA H100 80GB HBM3"
    dnn_version_info {{ major: 9 minor: 12 }}
    runtime_version {{ major: 13 }}
"""  # XLA's GpuTargetConfigProto


class Compilation(NamedTuple):
    text: str  # the scheduled program
    peak_bytes: int  # on each device, with the arguments
    launches: str  # what the host issues: kernels, and CUDA graphs with theirs indented below


@contextlib.contextmanager
def standing_in(count: int) -> Iterator[Mesh]:
    """Within this, jaxts makes the choices that it makes on a GPU."""
    found = topologies.get_topology_desc(
        platform="cuda", target_config=_TARGET, topology=f"1x1x{count}"
    )
    with platform.using(platform.CUDA):
        yield Mesh(np.array(found.devices), (BATCH_AXIS,))


def compile_for(
    mesh: Mesh, function: Callable[..., Any], *arguments: Any, donate: bool
) -> Compilation:
    """Each device holds all of each argument, of which only the shape is used."""
    whole = NamedSharding(mesh, PartitionSpec())
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=whole),
        jax.eval_shape(lambda: arguments),
    )
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh), tempfile.TemporaryDirectory() as dump:
        lowered = jax.jit(function, donate_argnums=(0,) if donate else ()).lower(*shapes)
        # Autotuning would run kernels on the device.
        options: Any = {"xla_gpu_autotune_level": 0, "xla_dump_to": dump}
        program = lowered.compile(options)
        (launches,) = Path(dump).glob("*.thunk_sequence_after_thunk_passes.txt")
        memory: Any = program.memory_analysis()
        held = (
            memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
        )
        return Compilation(
            program.as_text() or "", held + memory.temp_size_in_bytes, launches.read_text()
        )


def launches_in_the_loop(launches: str) -> int | None:
    """Of the first outermost loop's body, where a CUDA graph counts as one."""
    body = re.search(r"^  body:\n((?:    .*\n)*)", launches, re.MULTILINE)
    return len(re.findall(r"^    \d+: ", body[1], re.MULTILINE)) if body else None
