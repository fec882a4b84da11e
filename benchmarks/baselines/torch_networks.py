"""The three networks in PyTorch, as functions of their weights.

Functions let a pass use detached weights, so that `torch.compile` builds no gradient for them.
"""

import itertools
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Weights = dict[str, Tensor]
Running = dict[str, tuple[Tensor, Tensor]]

# A tuple is a convolution's (channels, size, padding), followed by BatchNorm and leaky ReLU.
_ENCODERS: dict[str, list[Any]] = {
    "quick": [*[(32, 3, 1)] * 2, "pool", "noise", *[(32, 3, 1)] * 2, "pool"],
    "small": [*[(64, 3, 1)] * 3, "pool", "noise", *[(64, 3, 1)] * 3, "pool"],
    "large": [
        *[(128, 3, 1)] * 3, "pool", "noise",
        *[(256, 3, 1)] * 3, "pool", "noise",
        (512, 3, 0), (256, 1, 0), (128, 1, 0), "mean",
    ],
}  # fmt: skip
_HEADS: dict[str, list[Any]] = {
    "quick": [(64, 3, 1), "mean"],
    "small": [*[(64, 3, 0)] * 3, "mean"],
    "large": [],
}


class Network:
    """`settings` are those of a jaxts run. Every pass is in training mode."""

    def __init__(self, settings: Mapping[str, Any], channels: int, classes: int) -> None:
        self.kind, self.channels, self.classes = settings["network"], channels, classes
        self.dropout, self.sigma = settings["dropout"], settings["noise"]
        self.instance_norm, self.rate = settings["instance_norm"], settings["statistics_rate"]

    def initial_weights(self) -> Weights:
        weights: Weights = {}

        def add_norm(name: str, width: int) -> None:
            weights[f"{name}.scale"], weights[f"{name}.bias"] = (
                torch.ones(width),
                torch.zeros(width),
            )

        def add_convolutions(part: str, layers: list[Any], width: int) -> int:
            for index, (outputs, size, _) in enumerate(x for x in layers if isinstance(x, tuple)):
                kernel = torch.nn.init.kaiming_normal_(torch.empty(outputs, width, size, size))
                weights[f"{part}.{index}.kernel"] = kernel.to(memory_format=torch.channels_last)
                add_norm(f"{part}.{index}", outputs)
                width = outputs
            return width

        if self.instance_norm:
            add_norm("encoder.input", self.channels)
        encoded = add_convolutions("encoder", _ENCODERS[self.kind], self.channels)
        for head, outputs in (("class_head", self.classes), ("adversary", 2 * self.classes)):
            width = add_convolutions(head, _HEADS[self.kind], encoded)
            weights[f"{head}.out.kernel"] = torch.nn.init.kaiming_normal_(
                torch.empty(outputs, width)
            )
            if self.kind == "small":
                add_norm(f"{head}.out", outputs)
            else:
                weights[f"{head}.out.bias"] = torch.zeros(outputs)
        return weights

    def encode(self, weights: Weights, x: Tensor, running: Running | None = None) -> Tensor:
        if self.instance_norm:
            # F.instance_norm would give up the channels-last layout.
            variance, mean = torch.var_mean(x, (2, 3), correction=0, keepdim=True)
            gain = weights["encoder.input.scale"][:, None, None] * torch.rsqrt(variance + 1e-5)
            x = (x - mean) * gain + weights["encoder.input.bias"][:, None, None]
        return self._layers("encoder", _ENCODERS[self.kind], weights, x, running)

    def head_noise(self, x: Tensor) -> Tensor:
        """The first layer of each head; apart, so that two passes can share it."""
        return self._noise(x, 0 if self.kind == "large" else self.sigma)

    def head(
        self, name: str, weights: Weights, x: Tensor, running: Running | None = None
    ) -> Tensor:
        x = self._layers(name, _HEADS[self.kind], weights, x, running)
        if self.kind != "small":
            return F.linear(x, weights[f"{name}.out.kernel"], weights[f"{name}.out.bias"])
        return self._norm(
            f"{name}.out", weights, F.linear(x, weights[f"{name}.out.kernel"]), running
        )

    def classify(self, weights: Weights, images: Tensor) -> Tensor:
        return self.head("class_head", weights, self.head_noise(self.encode(weights, images)))

    def _layers(
        self, part: str, layers: list[Any], weights: Weights, x: Tensor, running: Running | None
    ) -> Tensor:
        convolutions = itertools.count()
        for layer in layers:
            if layer == "pool":
                x = F.max_pool2d(x, 2)
            elif layer == "noise":
                x = self._noise(x, self.sigma)
            elif layer == "mean":
                x = x.mean((2, 3))
            else:
                name = f"{part}.{next(convolutions)}"
                x = F.conv2d(x, weights[f"{name}.kernel"], padding=layer[2])
                x = F.leaky_relu(self._norm(name, weights, x, running), 0.1, inplace=True)
        return x

    def _norm(self, name: str, weights: Weights, x: Tensor, running: Running | None) -> Tensor:
        mean, variance = (None, None) if running is None else running[name]
        scale, bias = weights[f"{name}.scale"], weights[f"{name}.bias"]
        return F.batch_norm(x, mean, variance, scale, bias, training=True, momentum=self.rate)

    def _noise(self, x: Tensor, sigma: float) -> Tensor:
        x = F.dropout(x, self.dropout) if self.dropout else x
        return x + sigma * torch.randn_like(x) if sigma else x


def initial_running(weights: Weights) -> Running:
    return {
        name.removesuffix(".scale"): (torch.zeros_like(scale), torch.ones_like(scale))
        for name, scale in weights.items()
        if name.endswith(".scale")
    }


def detached(weights: Weights) -> Weights:
    return {name: weight.detach() for name, weight in weights.items()}
