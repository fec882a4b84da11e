"""Orbax checkpoints, one folder for each step."""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxts.errors import InputError
from jaxts.training.step import TrainState


class Checkpoints:
    """Which steps stay is the caller's choice, since early stopping can pick any recent one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()  # Orbax needs an absolute path

    def steps(self) -> list[int]:
        # Orbax writes under another name and renames when it is done.
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())

    def save(self, step: int, state: TrainState) -> None:
        with _checkpointer() as checkpointer:
            checkpointer.save(self._folder / str(step), _stored(state))

    def restore(self, step: int, like: TrainState) -> TrainState:
        """The state as NumPy arrays, which suit any device. `like` needs only shapes and types."""
        path = self._folder / str(step)
        template = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), _stored(like))
        try:
            with _checkpointer() as checkpointer:
                stored = checkpointer.restore(path, template)
        except Exception as error:  # Orbax raises many types, the bare Exception among them
            raise InputError(f"{path}: this checkpoint is missing or damaged") from error
        optimizer = jax.tree.unflatten(jax.tree.structure(like.optimizer), stored.pop("optimizer"))
        return TrainState(optimizer=optimizer, **stored)

    def keep_only(self, steps: Collection[int]) -> None:
        """Remove the other steps, and whatever a killed save left."""
        for path in self._folder.glob("[0-9]*"):
            if path.name not in map(str, steps):
                shutil.rmtree(path)


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # takes a second, which a refused command need not wait

    me = jax.process_index()  # acts alone: Orbax would otherwise wait for the other processes
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _stored(state: TrainState) -> dict[str, Any]:
    # A flat list keeps the names of optax's own classes out of the format.
    return state._asdict() | {"optimizer": jax.tree.leaves(state.optimizer)}
