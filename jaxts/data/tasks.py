"""The data of the RCA paper's six tasks."""

import dataclasses

import numpy as np

from jaxts.data.dataset import Dataset
from jaxts.data.formats.mat import as_svhn
from jaxts.data.forms import Data
from jaxts.data.labels import LabelUse, labels_for
from jaxts.data.options import NO_OPTIONS, ReadOptions
from jaxts.data.reading import read
from jaxts.errors import InputError

TASKS = {
    "mnist-svhn": ("mnist", "svhn_cropped"),
    "svhn-mnist": ("svhn_cropped", "mnist"),
    "mnist-mnistm": ("mnist", "MNIST-M"),
    "syndigits-svhn": ("SYN-DIGITS", "svhn_cropped"),
    "cifar-stl": ("cifar10", "stl10"),
    "stl-cifar": ("stl10", "cifar10"),
}
_NOT_IN_TFDS = {
    "MNIST-M": "its training images, such as the folder mnist_m_train or an .npz",
    "SYN-DIGITS": "the file synth_train_32x32.mat",
}
_CLASSES = {  # in the order of each data set's own numbers
    "cifar10": "airplane automobile bird cat deer dog frog horse ship truck",
    "stl10": "airplane bird car cat deer dog horse monkey ship truck",
}
_CAR = ("automobile", "car")
_UNSHARED = ("frog", "monkey")


def task_data(
    task: str,
    source: Data | None = None,
    target: Data | None = None,
    target_test: Data | None = None,
    options: ReadOptions = NO_OPTIONS,
) -> tuple[Dataset, Dataset, Dataset | None]:
    """Source, target and test set. TFDS supplies the test set only along with the target."""
    if task not in TASKS:
        raise InputError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
    origin, goal = TASKS[task]
    for domain, given, flag in ((origin, source, "--source"), (goal, target, "--target")):
        if given is None and domain in _NOT_IN_TFDS:
            raise InputError(f"{task}: TFDS has no {domain}; give {flag} {_NOT_IN_TFDS[domain]}")
    if target is None and target_test is None:
        target_test = f"tfds:{goal}:test"

    def load(data: Data | None, domain: str, name: str, use: LabelUse) -> Dataset:
        data = f"tfds:{domain}:train" if data is None else data
        dataset = read(data, name=name, labels=use, options=options)
        if domain in ("svhn_cropped", "SYN-DIGITS"):
            return as_svhn(dataset)
        return _shared_classes(dataset, domain, origin, use) if domain in _CLASSES else dataset

    return (
        load(source, origin, "source", "required"),
        load(target, goal, "target", "optional"),
        None if target_test is None else load(target_test, goal, "target_test", "required"),
    )


def _shared_classes(dataset: Dataset, domain: str, origin: str, use: LabelUse) -> Dataset:
    """Without frogs and monkeys, and with cars named as the source names them."""
    names, notes = labels_for(use, lambda: _class_names(dataset, domain))
    dataset = dataclasses.replace(dataset, labels=None, notes=dataset.notes + notes)
    if names is None:
        return dataset.noted("without labels, frogs and monkeys cannot be left out")
    names = np.where(np.isin(names, _CAR), _CAR[origin == "stl10"], names)
    if (unshared := np.isin(names, _UNSHARED)).any():
        dataset = dataset.noted(f"left out {unshared.sum():,} images of frogs or monkeys")
    return dataclasses.replace(dataset, labels=names).take(~unshared)


def _class_names(dataset: Dataset, domain: str) -> np.ndarray | None:
    labels = dataset.labels
    if labels is None or labels.dtype.kind == "U":
        return labels
    present = np.unique(labels).tolist()
    if present not in (list(range(10)), list(range(1, 11))):  # STL-10's own files count from 1
        raise InputError(
            f"{dataset.name}: its labels must be class names, or all ten numbers of {domain}"
        )
    return np.array(_CLASSES[domain].split())[labels - present[0]]
