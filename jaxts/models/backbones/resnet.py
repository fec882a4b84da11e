"""ResNet-18 and ResNet-50 (He et al., 2016) as timm builds them, without the final linear layer."""

from typing import Literal

import jax
from flax import nnx

from jaxts.models.backbones.colours import Colours
from jaxts.models.backbones.weights import Layout
from jaxts.models.kernels.pooling import overlapping_max_pool
from jaxts.models.layers import Chain, ConvBlock, GlobalMean, Layer

_PLAIN_WIDTH = 512  # wider networks have bottleneck blocks

LAYOUT = Layout(
    renamed={
        r"^stem": "conv1",
        r"^stages\.stage(\d)\.block(\d+)": lambda found: f"layer{found[1]}.{int(found[2]) - 1}",
        r"\.body": "",
        r"conv(\d)\.norm": r"bn\1",
        r"shortcut\.norm": "downsample.1",
        r"shortcut": "downsample.0",
    },
    unused=r"fc\..*|.*\.num_batches_tracked",
)


class ResNet(Layer):
    """Maps [N, H, W, 3 or 1] images in [0, 1] to the mean of the last stage over its pixels.

    `depths` are the blocks in each of the four stages.
    """

    def __init__(
        self,
        rngs: nnx.Rngs,
        *,
        width: int,
        depths: tuple[int, ...],
        colours: Colours,
        bfloat16: bool,
    ) -> None:
        self.colours, bottleneck = colours, width > _PLAIN_WIDTH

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
            if bottleneck:
                body = Chain(
                    conv1=unit(inputs, width, 1),
                    conv2=unit(width, width, 3, stride),
                    conv3=unit(width, outputs, 1, relu=False),
                )
            else:
                body = Chain(
                    conv1=unit(inputs, width, 3, stride), conv2=unit(width, outputs, 3, relu=False)
                )
            same = inputs == outputs
            return _Residual(
                body, Chain() if same else unit(inputs, outputs, 1, stride, relu=False)
            )

        self.stem = unit(3, 64, 7, 2)
        stages, inputs = {}, 64
        for stage, depth in enumerate(depths):
            width, outputs = 64 << stage, (256 if bottleneck else 64) << stage
            first = block(inputs, width, outputs, 2 if stage else 1)
            rest = {f"block{n}": block(outputs, width, outputs, 1) for n in range(2, depth + 1)}
            stages[f"stage{stage + 1}"], inputs = Chain(block1=first, **rest), outputs
        self.stages = Chain(**stages)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        x = self.stem(self.colours.normalized(x), key)
        return GlobalMean()(self.stages(overlapping_max_pool(x), key), key)


class _Residual(Layer):
    def __init__(self, body: Layer, shortcut: Layer) -> None:
        self.body = body
        self.shortcut = shortcut

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        return jax.nn.relu(self.body(x, key) + self.shortcut(x, key))
