"""A copy of the metrics for TensorBoard."""

import contextlib
import importlib.util
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from jaxts.errors import InputError
from jaxts.runs.selection import Evaluation


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise InputError("TensorBoard is not installed; run pip install tensorboard")


@contextlib.contextmanager
def tensorboard_log(
    folder: Path, earlier: Sequence[Evaluation]
) -> Iterator[Callable[[Evaluation], None]]:
    """Yields a function to call with each evaluation.

    The log is begun anew from the `earlier` ones, so that a resumed run shows each step once.
    """
    from tensorboard.summary import Writer

    shutil.rmtree(folder, ignore_errors=True)
    writer = Writer(str(folder))

    def log(evaluation: Evaluation) -> None:
        for name, value in evaluation.items():
            if name != "step":
                writer.add_scalar(name.replace("loss_", "loss/"), value, evaluation["step"])
        writer.flush()

    with contextlib.closing(writer):
        for evaluation in earlier:
            log(evaluation)
        yield log
