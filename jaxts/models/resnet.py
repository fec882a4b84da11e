"""ResNet-18 and ResNet-50 (He et al., 2016) as timm builds them, without the final linear layer."""

from typing import Literal

import jax
import numpy as np
from flax import nnx

from jaxts.models.layers import Chain, ConvBlock, GlobalMean, Layer
from jaxts.models.pooling import overlapping_max_pool

Backbone = Literal["resnet18", "resnet50"]
WIDTHS = {"resnet18": 512, "resnet50": 2048}

_DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


class ResNet(Layer):
    """Maps [N, H, W, 3] or [N, H, W, 1] images in [0, 1] to [N, WIDTHS[name]] features."""

    def __init__(self, name: Backbone, rngs: nnx.Rngs, *, bfloat16: bool) -> None:
        def unit(
            inputs: int, outputs: int, size: int, stride: Literal[1, 2] = 1, *, relu: bool = True
        ) -> Layer:
            return ConvBlock(
                inputs,
                outputs,
                rngs,
                size=size,
                padding=size // 2,
                bfloat16=bfloat16,
                stride=stride,
                slope=0.0 if relu else 1.0,
            )

        def block(inputs: int, width: int, outputs: int, stride: Literal[1, 2]) -> Layer:
            if name == "resnet18":
                body = [unit(inputs, width, 3, stride), unit(width, outputs, 3, relu=False)]
            else:
                body = [unit(inputs, width, 1), unit(width, width, 3, stride)]
                body.append(unit(width, outputs, 1, relu=False))
            same = inputs == outputs
            shortcut = Chain() if same else unit(inputs, outputs, 1, stride, relu=False)
            return _Residual(Chain(*body), shortcut)

        self.stem = unit(3, 64, 7, 2)
        stages, inputs = [], 64
        for stage, depth in enumerate(_DEPTHS[name]):
            width, outputs = 64 << stage, WIDTHS[name] >> (3 - stage)
            first = block(inputs, width, outputs, 2 if stage else 1)
            stages.append(
                Chain(first, *(block(outputs, width, outputs, 1) for _ in range(1, depth)))
            )
            inputs = outputs
        self.stages = Chain(*stages)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        x = self.stem((x - _IMAGENET_MEAN) / _IMAGENET_STD, key)
        return GlobalMean()(self.stages(overlapping_max_pool(x), key), key)


class _Residual(Layer):
    def __init__(self, body: Layer, shortcut: Layer) -> None:
        self.body = body
        self.shortcut = shortcut

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        return jax.nn.relu(self.body(x, key) + self.shortcut(x, key))
