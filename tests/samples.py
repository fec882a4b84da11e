"""Small made-up data, and helpers that several test files share."""

import contextlib
import json

import jax
import numpy as np
import pytest
from PIL import Image

from jaxts.data.dataset import Dataset
from jaxts.data.labels import checked_labels
from jaxts.data.layouts import checked
from jaxts.losses.vat import adversarial_direction
from jaxts.store.folder import Folder
from jaxts.store.opening import open_folder

CLASSES = np.array(["across", "down", "=diagonal"])
TINY = {
    "steps": 60,
    "eval_every": 10,
    "batch_size": 16,
    "image_size": 8,
    "dropout": 0.1,
    "vat_radius": 0.5,
}
UNGUIDED = {"target_balance": "source", "teacher": 0, "choose_after": 0}


def from_arrays(name, x, y=None):
    rows = checked(name, x)
    return Dataset(name, rows, None if y is None else checked_labels(name, y, len(rows)))


def bars(count, seed):
    """Noisy 8×8 uint8 pictures of three kinds of line, with text labels."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(count) % 3
    images = rng.integers(0, 40, (count, 8, 8))
    for image, kind, place in zip(images, kinds, rng.integers(1, 7, count), strict=True):
        image[[(place, slice(None)), (slice(None), place), np.diag_indices(8)][kind]] += 120
    return images.astype(np.uint8), CLASSES[kinds]


def shifted_bars():
    """A source, and a target that is the same kind of picture plus a constant."""
    images, labels = bars(90, seed=1)
    return bars(120, seed=0), (images + 90, labels)


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def saved_weights(folder, step, trial=0):
    opened = open_folder(folder)
    return opened.weights(opened.manifest(), (trial, step))


def saved_steps(folder):
    return sorted(step for _, step in open_folder(folder).files("checkpoints"))


class Killed(BaseException):
    """Stands for a kill: nothing catches it."""


@contextlib.contextmanager
def killed_at(step, trial=0, moment="after"):
    """The block must end just before or after the evaluation at that step is on record."""
    write = Folder.write_progress

    def dying(folder, number, record, optimizer):
        due = (number, record.step) == (trial, step)
        if not due or moment == "after":
            write(folder, number, record, optimizer)
        if due:
            raise Killed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Folder, "write_progress", dying)
        with pytest.raises(Killed):
            yield


def sheet_in(folder, number=1):
    (path,) = folder.glob(f"query-{number}-*.csv")
    return path


def contents(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


@contextlib.contextmanager
def compilations():
    """Yields a list that gains the name of each program that XLA compiles."""
    names = []

    def listener(event, seconds, fun_name=None, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)


def assert_trees_equal(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


def assert_trees_close(first, second, tolerance):
    """Each leaf agrees to `tolerance` times the largest magnitude in the second tree."""
    atol = tolerance * max(np.abs(leaf).max() for leaf in jax.tree.leaves(second))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=atol), first, second)


def random_params(model, seed=0):
    """Weights drawn by NumPy, with scales and biases away from their initial 1 and 0."""
    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        noise = rng.normal(size=leaf.shape).astype(np.float32)
        if path[-1].key == "kernel":
            return noise * (2 * leaf.shape[-1] / leaf.size) ** 0.5
        return (path[-1].key == "scale") + 0.2 * noise

    return jax.tree.map_with_path(draw, jax.eval_shape(model.init, jax.random.key(0))[0])


TINY_TABLE = {"steps": 60, "eval_every": 20, "batch_size": 16}
SPACE = [{"method": "mcc", "confusion": [1, 3]}, {"method": "mcc", "learning_rate": 1e30}]


def blobs(count, seed, shift=0.0):
    """Three clusters in columns of very different units, with labels −1, 1 and 10."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(count) % 3
    rows = 4 * np.eye(6)[kinds] + rng.normal(size=(count, 6)) + shift
    return rows * [1e-3, 1, 1e4, 1, 1, 1e6], np.array([-1, 1, 10])[kinds]


def save_images(folder, images, labels=None, size=None):
    for index, image in enumerate(images):
        path = folder / ("" if labels is None else labels[index]) / f"{index:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(image)
        (picture.resize(size, Image.Resampling.NEAREST) if size else picture).save(path)
    return folder


def vat_direction(logits_of, inputs, key, iterations):
    return adversarial_direction(*jax.vjp(logits_of, inputs), inputs, key, iterations)
