"""Several processes in one run. Only the first touches the run folder, so no disk is shared."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxts.errors import InputError, JaxtsError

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
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,  # by default it listens on every interface
    )


def is_first() -> bool:
    return jax.process_index() == 0


def from_first(compute: Callable[[], Value]) -> Value:
    """Compute in the first process. All get its result, which must suit JSON, or its refusal."""
    if jax.process_count() == 1:
        return compute()
    outcome: dict[str, Any] = {}
    if is_first():
        try:
            outcome["value"] = compute()
        except (JaxtsError, OSError) as error:
            outcome["error"] = str(error)
    message = np.frombuffer(json.dumps(outcome).encode(), np.uint8)
    length = int(broadcast(np.int32(len(message))))
    outcome = json.loads(broadcast(np.resize(message, length)).astype(np.uint8).tobytes())
    if "error" in outcome:
        raise InputError(outcome["error"])
    return outcome["value"]


def broadcast(arrays: Value) -> Value:
    """The first process's arrays. The others pass arrays of the same shapes."""
    return arrays if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(arrays)


def require_same_run(sha256: str) -> None:
    if jax.process_count() == 1:
        return
    digests = multihost_utils.process_allgather(np.frombuffer(sha256.encode(), np.uint8))
    if (digests != digests[0]).any():
        raise InputError("the processes differ in their data or settings; give each the same")
