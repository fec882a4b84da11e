"""Every choice that depends on the kind of device. No other module asks JAX which it is."""

import contextlib
import contextvars
import dataclasses
import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import jax

Options = Mapping[str, Any]
"""Options of XLA's compiler, which apply to one program."""


@dataclasses.dataclass(frozen=True)
class Platform:
    """How jaxts works on one kind of device. The defaults suit any accelerator.

    Attributes:
        bfloat16: whether a precision of "auto" means bfloat16.
        cpu_kernels: whether convolutions and BatchNorm take the forms that are written for a CPU.
        cudnn_attention: whether a transformer may call cuDNN's fused attention.
        fuses_gelu: whether a bfloat16 product can apply GELU's tanh form to its own float32 sums.
        autotunes: whether its compiler can time kernels on the device, to pick the fastest.
        stacks_work: whether convolutions of both domains, and a search's trials, run under `vmap`.
        trains_ahead: whether training goes on before it is known that a trial will not stop.
        search_neighbors: the nearest-neighbour search with which a search scores its trials.
        pixels_at_once, tokens_at_once: the size of a batch in evaluation mode, on each device.
        pixels_to_extract: the same for a frozen pretrained network, which has the memory to itself.
        batch_growth: the ratio between the sizes of batch for which extraction is compiled.
        resident_bytes: the most data that is kept on the device. More is streamed.
        options: for every program.
        brief_options: added for a program that has too little to do to repay optimising it.
        untuned_options: added for a program that would not repay autotuning.
        graph_options: added to replay a program as a graph, unless it then fails.
        overlap_options: added to those, for independent kernels to run at once in more memory.
    """

    name: str
    bfloat16: bool = True
    cpu_kernels: bool = False
    cudnn_attention: bool = False
    fuses_gelu: bool = False
    autotunes: bool = False
    stacks_work: bool = True
    trains_ahead: bool = True
    search_neighbors: Literal["faiss", "xla"] = "xla"
    pixels_at_once: int = 2**20
    tokens_at_once: int = 2**15
    pixels_to_extract: int = 256 * 224**2
    batch_growth: int = 16  # padding costs less than compiling
    resident_bytes: int = 2**32  # they pass through the host's memory
    options: Options = dataclasses.field(default_factory=dict, hash=False)
    brief_options: Options = dataclasses.field(default_factory=dict, hash=False)
    untuned_options: Options = dataclasses.field(default_factory=dict, hash=False)
    graph_options: Options = dataclasses.field(default_factory=dict, hash=False)
    overlap_options: Options = dataclasses.field(default_factory=dict, hash=False)


def cores() -> int:
    """The number of the host's cores on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


CPU = Platform(
    "cpu",
    bfloat16=False,
    cpu_kernels=True,
    stacks_work=False,
    trains_ahead=False,
    search_neighbors="faiss",
    pixels_at_once=2**15,  # a CPU is fastest when the activations fit its cache
    tokens_at_once=2**10,
    pixels_to_extract=2**15,
    batch_growth=2,
    resident_bytes=2**27,  # streaming costs a CPU next to nothing
    options={
        # By default YNNPACK also takes convolutions, and is several times slower at them.
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
        # This pass removes optimisation barriers before they have steered fusion.
        "xla_disable_hlo_passes": "cse_barrier_expander",
        "xla_cpu_prefer_vector_width": 512,  # where the processor has it; the default is 256
        # These two compile sooner, and the program runs as fast.
        "xla_backend_optimization_level": 1,
        "xla_cpu_parallel_codegen_split_count": cores(),
    },
    brief_options={  # a fifth of the time to compile, and two or three times to run
        "xla_backend_optimization_level": 0,
        **({"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}),
    },
)
CUDA = Platform(
    "cuda",
    cudnn_attention=True,
    fuses_gelu=True,
    autotunes=True,
    untuned_options={
        "xla_gpu_autotune_level": 0,
        # cuBLAS picks a kernel by its own heuristics, where Triton's tiles need tuning.
        "xla_gpu_enable_triton_gemm": False,
    },
    graph_options={
        # XLA's own list lacks the last two, without which each step takes over 100 launches.
        "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,"
        "DYNAMIC_SLICE_FUSION,CONVOLUTION,WHILE",
        "xla_gpu_graph_min_graph_size": 1,
    },
    overlap_options={"xla_gpu_command_buffer_scheduling_mode": "CONCURRENT"},
)
PORTABLE = Platform("portable")
"""It uses only operations that every device has, as an export must."""

_AMPERE = 8.0  # the first compute capability for which cuDNN has fused attention
_BYTES_FOR_A_PIXEL = 2**10  # of the device's memory; several times what extraction holds
_chosen = contextvars.ContextVar[Platform | None]("platform", default=None)


def current() -> Platform:
    """The platform that `using` has set in this thread, or else that of JAX's devices."""
    return _chosen.get() or of_device(jax.local_devices()[0])


@contextlib.contextmanager
def using(platform: Platform) -> Iterator[None]:
    """Within this context, jaxts makes the choices of `platform`, whatever the devices are.

    `jax.jit` does not notice the change, so a jitted function takes any choice as an argument.
    """
    token = _chosen.set(platform)
    try:
        yield
    finally:
        _chosen.reset(token)


@functools.cache
def of_device(device: jax.Device) -> Platform:
    if device.platform == "cpu":
        return CPU
    platform = Platform(device.platform)
    if "cuda" in device.client.platform_version:  # to JAX, AMD's devices are "gpu" too
        capability = float(device.compute_capability)
        # JAX refuses this pair with a cuDNN before 9.11, which only its CUDA 12 build may load.
        doubtful = capability == 10.3 and "cuda 12" in device.client.platform_version
        has_attention = capability >= _AMPERE and not doubtful
        platform = dataclasses.replace(CUDA, cudnn_attention=has_attention)
    memory = (device.memory_stats() or {}).get("bytes_limit", math.inf)
    resident = int(min(platform.resident_bytes, memory / 4))
    pixels = int(min(platform.pixels_to_extract, memory / _BYTES_FOR_A_PIXEL))
    return dataclasses.replace(platform, resident_bytes=resident, pixels_to_extract=pixels)


def share_memory() -> None:
    """Have JAX take a GPU's memory as it is needed, and not three quarters of it at the start.

    This has no effect once JAX has started, or if the user has set the variable.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
