"""The PyTorch contenders of the step benchmark."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baselines.torch_networks import Network
from benchmarks.baselines.torch_rca import TorchRCA
from benchmarks.race import Work

_WARM_UP_STEPS = 3


def prepare(
    form: str, settings: Mapping[str, Any], channels: int, rows: int, steps: int, device: str
) -> Work:
    """`form` is "eager" or "compiled" for the 4-pass algorithm, or "released" for 13 passes.

    On a GPU, the whole compiled step is replayed as one CUDA graph.
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise RuntimeError(f"PyTorch {torch.__version__} cannot use the GPU; install a CUDA build")
    torch.set_flush_denormal(True)  # as XLA does; denormals are slow
    torch.backends.cudnn.benchmark = True
    compiles = form == "compiled"
    rca = _build(settings, channels, device, capturable=compiles)
    size, batch = settings["image_size"], settings["batch_size"]
    images = torch.rand(2, rows, size, size, channels, device=device).half()  # as jaxts holds them
    labels = torch.arange(rows, device=device) % rca.network.classes
    precision = functools.partial(
        torch.autocast,
        device,
        torch.bfloat16,
        enabled=settings["precision"] == "bfloat16",
        cache_enabled=not compiles,  # a graph must cast the weights anew at each replay
    )

    def draw() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        # The device's default generator is graph-safe: each replay moves it on. Inductor's
        # kernels take their seeds from it too.
        drawn = torch.randint(rows, (2, batch), device=device)
        source, target = (images[side, drawn[side]].float().permute(0, 3, 1, 2) for side in (0, 1))
        return source, labels[drawn[0]], target

    def objective() -> torch.Tensor:
        with precision():
            return rca.total(rca.four_pass_terms(*draw()))

    loss = torch.compile(objective, fullgraph=True) if compiles else objective

    def step() -> None:
        rca.optimizer.zero_grad()  # to None, so that a graph's backward pass overwrites them
        if form == "released":
            with precision():
                rca.released_backward(*draw())
        else:
            loss().backward()
        rca.optimizer.step()

    graph = None

    def work() -> float:
        nonlocal graph
        if compiles and device == "cuda" and graph is None:  # here, so it counts as compiling
            graph = _captured(step)
        # A graph holds only addresses. Referring to `step` keeps its tensors alive.
        for _ in range(steps):
            (step if graph is None else graph.replay)()
        return rca.weights["class_head.out.kernel"].sum().item()  # waits for the device

    return work


def _captured(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    """Capture a step that never waits for the device, by PyTorch's recipe for a whole network."""
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    # Compiling, autotuning and making the optimiser's state must all be over before the capture.
    with torch.cuda.stream(side), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        for _ in range(_WARM_UP_STEPS):
            step()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph, stream=side):
        step()
    return graph


def four_pass_flops(settings: Mapping[str, Any], channels: int) -> int:
    """Of one step's direct convolutions and matrix products, as PyTorch counts them."""
    rca, size = _build(settings, channels, "cpu"), settings["image_size"]
    images = torch.rand(2, channels, size, size)
    with FlopCounterMode(display=False) as counter:
        rca.total(rca.four_pass_terms(images, torch.arange(2), images)).backward()
    return counter.get_total_flops() * settings["batch_size"] // 2


def _build(
    settings: Mapping[str, Any], channels: int, device: str, capturable: bool = False
) -> TorchRCA:
    torch.manual_seed(0)
    network = Network(settings, channels, classes=10)
    weights = {name: weight.to(device) for name, weight in network.initial_weights().items()}
    return TorchRCA(settings, network, weights, capturable)
