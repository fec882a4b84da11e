"""A frozen backbone's features, for any number of images or texts, on all local devices."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxts.data.arrays import Index, LazyRows, Rows, subset
from jaxts.models.backbones import Pretrained
from jaxts.models.backbones.bert import Tokens
from jaxts.models.network import Network
from jaxts.models.parts import Variables
from jaxts.runner.compilation import compiled
from jaxts.runtime import platform
from jaxts.training.devices import BATCH_AXIS
from jaxts.training.inference import rows_at_once

# Texts are padded to one. Each is a program, so there are no more than `compiled` keeps.
_LENGTHS = (16, 32, 48, 64, 128, 192, 256, 512)
_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(BATCH_AXIS)


class Extractor:
    """Features are worked out when their rows are read."""

    def __init__(self, network: Network, backbone: Pretrained) -> None:
        self._network, self._tokenizer = network, backbone.tokenizer
        self._mesh = Mesh(np.array(jax.local_devices()), (BATCH_AXIS,))
        self._variables = jax.device_put(backbone.variables, NamedSharding(self._mesh, _WHOLE))

    def of_rows(self, rows: Rows) -> LazyRows:
        """Of framed images, or of the rows that an own encoder takes."""

        def read(wanted: Index) -> np.ndarray:
            own = subset(rows, wanted)
            size = self._batch_size(len(own), rows_at_once(rows.shape))
            batches = (own[start : start + size] for start in range(0, len(own), size))
            whole = (np.resize(b.astype("f"), (size, *b.shape[1:])) for b in batches)
            return np.concatenate(list(self._features(whole)))[: len(own)]

        return LazyRows((len(rows), self._network.backbone_width), np.dtype("f"), read)

    def of_texts(self, texts: np.ndarray) -> LazyRows:
        """[N, T] texts give the features of each row's T, side by side."""
        width = texts.shape[1] * self._network.backbone_width

        def read(wanted: Index) -> np.ndarray:
            return self._embedded(texts[wanted].ravel().tolist()).reshape(-1, width)

        return LazyRows((len(texts), width), np.dtype("f"), read)

    def _embedded(self, texts: list[str]) -> np.ndarray:
        """The longest go first, so that a batch holds little padding."""
        assert self._tokenizer is not None
        ids = self._tokenizer.ids(texts)
        order = np.argsort([-len(own) for own in ids], kind="stable")
        most = platform.current().tokens_at_once

        def batches() -> Iterator[Tokens]:
            start = 0
            while start < len(ids):
                length = next(n for n in _LENGTHS if n >= len(ids[order[start]]))
                size = self._batch_size(len(ids), most // length)
                batch: Any = Tokens(*np.zeros((2, size, length), np.int32))
                for row, text in enumerate(np.resize(order[start : start + size], size)):
                    batch.ids[row, : len(ids[text])] = ids[text]
                    batch.mask[row, : len(ids[text])] = 1
                yield batch
                start += size

        return np.concatenate(list(self._features(batches())))[np.argsort(order)]

    def _batch_size(self, rows: int, most: int) -> int:
        """One of few, since each is a compilation. Repeats fill the last batch."""
        devices = self._mesh.size
        return devices * min(most, 1 << ((rows - 1) // devices).bit_length())

    def _features(self, batches: Iterable[Any]) -> Iterator[np.ndarray]:
        """The host prepares each batch while the devices work on the one before it."""
        split = NamedSharding(self._mesh, _SPLIT)
        run, running = compiled(extract, self._network, self._mesh), collections.deque[Any]()
        for batch in batches:
            running.append(run(self._variables, jax.device_put(batch, split)))
            if len(running) > 1:
                yield np.asarray(running.popleft())
        yield from map(np.asarray, running)


def extract(network: Network, mesh: Mesh, variables: Variables, batch: Any) -> jax.Array:
    @jax.shard_map(mesh=mesh, in_specs=(_WHOLE, _SPLIT), out_specs=_SPLIT, check_vma=False)
    def on_each(variables: Variables, share: Any) -> jax.Array:
        return network.backbone.infer(*variables, share)

    return on_each(variables, batch)
