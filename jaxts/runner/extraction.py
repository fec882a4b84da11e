"""A frozen backbone's features, for any number of images or texts, on all local devices."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxts.data.arrays import Index, LazyRows, Rows
from jaxts.data.transforms.framing import Cropped, from_levels
from jaxts.models.backbones import Pretrained
from jaxts.models.backbones.bert import Tokens
from jaxts.models.backbones.transformer import narrowed
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner.compilation import compiled
from jaxts.runner.padding import filled_with_repeats
from jaxts.runner.threads import made_ahead
from jaxts.runtime import platform
from jaxts.training.devices import BATCH_AXIS
from jaxts.training.inference import FEWEST_ROWS, rows_at_once

# Texts are padded to one. Each is a program, so there are no more than `compiled` keeps.
_LENGTHS = (16, 32, 48, 64, 128, 192, 256, 512)
_TOKENS_FOR_A_SORTED_ROW = 4  # rows are sorted by length in groups: of 256 on a CPU
_BFLOAT16_FORM = 2  # raise it when bfloat16 features change, so that cached ones are not served
_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(BATCH_AXIS)


@dataclasses.dataclass(frozen=True)
class Features(LazyRows):
    """Rows that `stream` also yields a part at a time, while it works on the next parts."""

    stream: Callable[[np.ndarray], Iterator[np.ndarray]]


class Extractor:
    """Features are worked out when their rows are read."""

    def __init__(self, network: Network, backbone: Pretrained) -> None:
        self._network, self._tokenizer = network, backbone.tokenizer
        self._mesh = Mesh(np.array(jax.local_devices()), (BATCH_AXIS,))
        variables = weights_for(network, backbone.variables)
        self._variables = jax.device_put(variables, NamedSharding(self._mesh, _WHOLE))

    def of_rows(self, rows: Rows) -> Features:
        """The features of framed images, or of the rows that an own encoder takes."""
        dtype = np.uint8 if isinstance(rows, Cropped) else np.float32
        inputs = rows.levels if isinstance(rows, Cropped) else rows  # a quarter of the bytes

        def stream(wanted: np.ndarray) -> Iterator[np.ndarray]:
            size = self._batch_size(len(wanted), full_batch(self._network, rows.shape[1:]))
            starts = range(0, len(wanted), size)

            def batch(start: int) -> np.ndarray:
                read = np.asarray(inputs[wanted[start : start + size]], dtype)
                return filled_with_repeats(read, size)

            batches = made_ahead(map(batch, starts))
            for start, part in zip(starts, self._features(batches), strict=True):
                yield part[: len(wanted) - start]

        return _streamed(len(rows), self._network.backbone_width, stream)

    def of_texts(self, texts: np.ndarray) -> Features:
        """[N, T] texts give the features of each row's T, side by side."""
        width = texts.shape[1] * self._network.backbone_width
        size = self._mesh.size * platform.current().tokens_at_once // _TOKENS_FOR_A_SORTED_ROW

        def stream(wanted: np.ndarray) -> Iterator[np.ndarray]:
            def group(start: int) -> tuple[list[Tokens], np.ndarray]:
                return self._tokenized(texts[wanted[start : start + size]].ravel().tolist())

            for batches, places in made_ahead(map(group, range(0, len(wanted), size))):
                yield np.concatenate(list(self._features(batches)))[places].reshape(-1, width)

        return _streamed(len(texts), width, stream)

    def placed(self, batch: Any) -> Any:
        """The batch, split among the devices."""
        return jax.device_put(batch, NamedSharding(self._mesh, _SPLIT))

    def run(self, placed: Any) -> jax.Array:
        """Start to extract one batch's features, and return without waiting for them."""
        return compiled(extract, self._network, self._mesh)(self._variables, placed)

    def _tokenized(self, texts: list[str]) -> tuple[list[Tokens], np.ndarray]:
        """Batches, and each text's row in them. The longest go first, to save on padding."""
        assert self._tokenizer is not None
        ids = self._tokenizer.ids(texts)
        order = np.argsort([-len(own) for own in ids], kind="stable")
        batches, start = [], 0
        while start < len(ids):
            length = next(n for n in _LENGTHS if n >= len(ids[order[start]]))
            size = self._batch_size(len(ids), platform.current().tokens_at_once // length)
            batch: Any = Tokens(*np.zeros((2, size, length), np.int32))
            for row, text in enumerate(filled_with_repeats(order[start : start + size], size)):
                batch.ids[row, : len(ids[text])] = ids[text]
                batch.mask[row, : len(ids[text])] = 1
            batches.append(batch)
            start += size
        return batches, np.argsort(order)

    def _batch_size(self, rows: int, most: int) -> int:
        """It is one of few, since each is a compilation. Repeats fill the last batch."""
        devices, share = self._mesh.size, 1
        while devices * share < rows:
            share *= platform.current().batch_growth
        return devices * min(most, share)

    def _features(self, batches: Iterable[Any]) -> Iterator[np.ndarray]:
        """The devices work on the next batch while the caller handles each result."""
        running = (self.run(self.placed(batch)) for batch in batches)
        return map(np.asarray, _one_behind(running))


def full_batch(network: Network, row_shape: tuple[int, ...]) -> int:
    """The most images or feature rows that each device takes at once."""
    if network.own_encoder:  # its need of memory is unknown
        return rows_at_once((1, *row_shape))
    return max(FEWEST_ROWS, platform.current().pixels_to_extract // math.prod(row_shape[:2]))


def weights_for(network: Network, variables: Variables) -> Variables:
    """The backbone's variables as `extract` takes them. They are rounded once, not in each call."""
    narrow = network.architecture.uses_bfloat16() and not network.own_encoder
    return narrowed(variables) if narrow else variables


def form(network: Network) -> object:
    """A name for the arithmetic of `extract`. Features of two forms differ in their rounding."""
    chosen = platform.current()
    rounding = _BFLOAT16_FORM, chosen.cudnn_attention, chosen.fuses_gelu
    return network.architecture.uses_bfloat16() and rounding


def extract(network: Network, mesh: Mesh, variables: Variables, batch: Any) -> jax.Array:
    """The features of a batch of tokens, of float32 rows, or of images as 8-bit levels."""

    @jax.shard_map(mesh=mesh, in_specs=(_WHOLE, _SPLIT), out_specs=_SPLIT, check_vma=False)
    def on_each(variables: Variables, share: Any) -> jax.Array:
        if not isinstance(share, Tokens) and share.dtype == np.uint8:
            # XLA would multiply by a reciprocal, which does not round as the host's division does.
            share = jnp.take(from_levels(np.arange(256)), share, mode="clip")
        return network.backbone.infer(*variables, share)

    return on_each(variables, batch)


def _streamed(
    count: int, width: int, stream: Callable[[np.ndarray], Iterator[np.ndarray]]
) -> Features:
    def read(wanted: Index) -> np.ndarray:
        return np.concatenate(list(stream(np.arange(count)[wanted])))

    return Features((count, width), np.dtype("f"), read, stream)


def _one_behind(results: Iterable[jax.Array]) -> Iterator[jax.Array]:
    """Yield each result only once the next has been drawn, and so started."""
    started: list[jax.Array] = []
    for result in results:
        yield from started
        started = [result]
    yield from started
