"""Several processes in one run. Only the first touches the run folder, so no disk is shared."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
import safetensors.numpy
from jax.experimental import multihost_utils

from jaxts.errors import InputError, JaxtsError
from jaxts.selection.records import Evaluation, Record, Records
from jaxts.store.folder import Folder
from jaxts.store.opening import open_folder
from jaxts.store.tensors import Tensors

Value = TypeVar("Value")


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Start `jax.distributed`. With all three given, it looks nothing up on its own."""
    if coordinator is None or processes is None or process_id is None:
        raise InputError("give coordinator, processes and process-id together")
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"coordinator must be HOST:PORT, not {coordinator!r}")
    if not 0 <= process_id < processes:
        raise InputError(f"process-id must be from 0 to below processes, not {process_id}")
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,  # by default it listens on every interface
    )


def is_first() -> bool:
    return jax.process_index() == 0


def require_divisible(batch_size: int) -> None:
    count = jax.device_count()
    if batch_size % count:
        raise InputError(
            f"a batch-size of {batch_size} does not divide among {count} devices; "
            f"use a multiple of {count}, such as {batch_size + -batch_size % count}"
        )


@contextlib.contextmanager
def all_or_none() -> Iterator[None]:
    """If the block fails in one process it fails in all, so that none is left waiting."""
    failure = None
    try:
        yield
    except Exception as error:
        failure = error
    if jax.process_count() > 1:
        failed = multihost_utils.process_allgather(np.int32(failure is not None))
        if failed.any():
            culprit = int(failed.argmax())
            cause = _sent(str(failure).encode(errors="backslashreplace"), culprit).decode()
            refused = _sent(b"%d" % isinstance(failure, InputError), culprit) == b"1"
            failure = failure or (InputError if refused else JaxtsError)(
                f"process {culprit}: {cause}"
            )
    if failure:
        raise failure


def from_first(compute: Callable[[], Value]) -> Value:
    """Compute in the first process. All get its result, which must suit JSON, or its failure."""
    with all_or_none():
        value: Any = compute() if is_first() else None
    return value if jax.process_count() == 1 else json.loads(_sent(json.dumps(value).encode()))


def require_same_run(sha256: str) -> None:
    first = from_first(lambda: sha256)
    with all_or_none():
        if sha256 != first:
            raise InputError("the processes differ in their data or settings; give each the same")


class SharedFolder(Folder):
    """The first process's folder, of any format, for all processes to read together."""

    def description(self) -> dict[str, Any] | None:
        return from_first(lambda: open_folder(self.path).description())

    def summary(self) -> dict[str, Any] | None:
        return from_first(super().summary)

    def records(self) -> Records:
        if jax.process_count() == 1:
            return open_folder(self.path).records()

        def as_json() -> list[Any]:  # of a run, which has no arrays in them
            records = open_folder(self.path).records().items()
            return [(t, *r[:2], [e[:3] for e in r.evaluations]) for t, r in records]

        return {
            trial: Record(status, seconds, tuple(Evaluation(*e) for e in evaluations))
            for trial, status, seconds, evaluations in from_first(as_json)
        }

    def tensors(self, name: str) -> Tensors | None:
        with all_or_none():
            tensors = open_folder(self.path).tensors(name) if is_first() else None
        if jax.process_count() == 1:
            return tensors
        message = _sent(b"" if tensors is None else safetensors.numpy.save(tensors))
        return safetensors.numpy.load(message) if message else None


def _sent(message: bytes, sender: int = 0) -> bytes:
    """The sender's message, in every process."""

    def broadcast(words: np.ndarray) -> np.ndarray:
        return multihost_utils.broadcast_one_to_all(words, jax.process_index() == sender)

    length = int(broadcast(np.array(len(message), np.uint32)))
    size = length // 4 * 4 + 4
    return broadcast(np.frombuffer(message[:size].ljust(size), np.uint32)).tobytes()[:length]
