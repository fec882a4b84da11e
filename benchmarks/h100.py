"""Stand-ins for H100s, so that XLA's GPU compiler runs on a machine with none."""

import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import topologies
from jax.interpreters import mlir
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxts.runner.compilation import Program
from jaxts.scores.host import host_call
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
    # Below CUDA 12.3, XLA keeps loops and library calls out of its graphs.
    **dict.fromkeys(
        ("driver_version", "runtime_version", "compile_time_toolkit_version"), '"13.0.0"'
    ),
    "dnn_version": '"9.12.0"',
}
_TARGET = f"""
    gpu_device_info {{ {" ".join(f"{name}: {value}" for name, value in _DEVICE.items())} }}
    platform_name: "CUDA"
    device_description_str: "NVIDIA H100 80GB HBM3"
    {"dnn_version_info { major: 9 minor: 12 }" * (jax.__version_info__ < (0, 11))}
    runtime_version {{ major: 13 }}
"""  # XLA's GpuTargetConfigProto


class Compilation(NamedTuple):
    text: str  # the scheduled program
    peak_bytes: int  # on each device, with the arguments
    launches: str  # what the host issues: kernels, and CUDA graphs with theirs indented below


def stand_ins(count: int) -> Mesh:
    found = topologies.get_topology_desc(
        platform="cuda", target_config=_TARGET, topology=f"1x1x{count}"
    )
    mlir.register_lowering(host_call, _lower_unbound, platform="cuda")
    return Mesh(np.array(found.devices), (BATCH_AXIS,))


def _lower_unbound(context: mlir.LoweringRuleContext, *arrays: Any, **_: object) -> Any:
    """The call to FAISS or the clock, with no Python function behind it: that needs a real GPU."""
    call = jax.ffi.ffi_lowering("xla_ffi_python_gpu_callback")
    return call(context, *arrays, index=np.uint64(0))


def compile_for(mesh: Mesh, program: Program, *arguments: Any) -> Compilation:
    """With the program's own options. Each device holds all of each argument."""
    whole = NamedSharding(mesh, PartitionSpec())
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=whole), arguments
    )
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh), tempfile.TemporaryDirectory() as dump:
        # Autotuning would run kernels on the device.
        options: Any = program.options() | {"xla_gpu_autotune_level": 0, "xla_dump_to": dump}
        compiled = program.lowered(*shapes).compile(options)
        # XLA writes a second list, with a longer name, if it has made any graph.
        launches = max(Path(dump).glob("*.thunk_sequence*.txt")).read_text()
        memory: Any = compiled.memory_analysis()
        held = memory.argument_size_in_bytes + memory.output_size_in_bytes
        return Compilation(compiled.as_text() or "", held + memory.temp_size_in_bytes, launches)


def launches_of_a_call(launches: str) -> int:
    """A CUDA graph counts as one, and so does a loop that the host runs."""
    return len(re.findall(r"^\d+: ", launches, re.MULTILINE))


def launches_in_host_loops(launches: str) -> int:
    """The launches for one trip through each outermost loop. A loop within a graph needs none."""
    bodies = re.findall(r"^  body:\n((?:    .*\n)*)", launches, re.MULTILINE)
    return len(re.findall(r"^    \d+: ", "".join(bodies), re.MULTILINE))
