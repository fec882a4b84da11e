"""The PyTorch contenders of the step benchmark."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baselines.torch_networks import Network
from benchmarks.baselines.torch_rca import TorchRCA
from benchmarks.race import Work


def prepare(
    form: str, settings: Mapping[str, Any], channels: int, rows: int, steps: int, device: str
) -> Work:
    """`form` is "eager" or "compiled" for the 4-pass algorithm, or "released" for 13 passes."""
    torch.set_flush_denormal(True)  # as XLA does; denormals are slow
    torch.backends.cudnn.benchmark = True
    rca = _build(settings, channels, device)
    size, batch = settings["image_size"], settings["batch_size"]
    images = torch.rand(2, rows, size, size, channels, device=device)
    labels = torch.arange(rows, device=device) % rca.network.classes
    precision = functools.partial(
        torch.autocast, device, torch.bfloat16, enabled=settings["precision"] == "bfloat16"
    )

    def objective(*data: torch.Tensor) -> torch.Tensor:
        with precision():
            return rca.total(rca.four_pass_terms(*data))

    # "reduce-overhead" replays CUDA graphs.
    mode = "reduce-overhead" if device == "cuda" else None
    loss = torch.compile(objective, mode=mode, fullgraph=True) if form == "compiled" else objective

    def work() -> float:
        for _ in range(steps):
            torch.compiler.cudagraph_mark_step_begin()
            source_rows, target_rows = torch.randint(rows, (2, batch), device=device)
            source = images[0, source_rows].permute(0, 3, 1, 2)
            target = images[1, target_rows].permute(0, 3, 1, 2)
            rca.optimizer.zero_grad()
            if form == "released":
                with precision():
                    rca.released_backward(source, labels[source_rows], target)
            else:
                loss(source, labels[source_rows], target).backward()
            rca.optimizer.step()
        return rca.weights["class_head.out.kernel"].sum().item()  # waits for the device

    return work


def four_pass_flops(settings: Mapping[str, Any], channels: int) -> int:
    """Of one step's direct convolutions and matrix products, as PyTorch counts them."""
    rca, size = _build(settings, channels, "cpu"), settings["image_size"]
    images = torch.rand(2, channels, size, size)
    with FlopCounterMode(display=False) as counter:
        rca.total(rca.four_pass_terms(images, torch.arange(2), images)).backward()
    return counter.get_total_flops() * settings["batch_size"] // 2


def _build(settings: Mapping[str, Any], channels: int, device: str) -> TorchRCA:
    torch.manual_seed(0)
    network = Network(settings, channels, classes=10)
    weights = {name: weight.to(device) for name, weight in network.initial_weights().items()}
    return TorchRCA(settings, network, weights)
