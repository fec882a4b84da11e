"""A copy of a run's metrics for TensorBoard."""

import importlib.util
import shutil
from pathlib import Path

from jaxts.errors import InputError
from jaxts.runner.history import History
from jaxts.selection.records import all_evaluations


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise InputError("TensorBoard is not installed; run pip install tensorboard")


class TensorBoardLog:
    """A watcher. The log is begun anew, so that a resumed run shows each step once."""

    def __init__(self, folder: Path) -> None:
        from tensorboard.summary import Writer

        shutil.rmtree(folder, ignore_errors=True)
        self._writer, self._logged = Writer(str(folder)), 0

    def __call__(self, history: History, *_: object) -> None:
        for evaluation in all_evaluations(history.records)[self._logged :]:
            for name, value in evaluation.values.items():
                self._writer.add_scalar(name.replace("loss_", "loss/"), value, evaluation.step)
            self._logged += 1
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
