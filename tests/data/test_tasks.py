import numpy as np
import pytest
import scipy.io

from jaxts import InputError
from jaxts.config.presets import PRESETS
from jaxts.data.tasks import TASKS, task_data
from tests.samples import from_arrays

CIFAR = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
STL = ["airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck"]
X = np.arange(10.0)[:, None]


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    specs = []

    def read_tfds(spec, use):
        specs.append(spec)
        return from_arrays(spec, X, CIFAR if "cifar" in spec else STL if "stl" in spec else X)

    monkeypatch.setattr("jaxts.data.formats.tfds.read_tfds", read_tfds)
    return specs


def test_every_preset_has_its_data(asked):
    assert list(TASKS) == list(PRESETS)
    task_data("svhn-mnist")
    assert asked == ["tfds:svhn_cropped:train", "tfds:mnist:train", "tfds:mnist:test"]
    assert task_data("mnist-mnistm", target=X)[2] is None


@pytest.mark.parametrize("given", [(), ((X, np.arange(10)), (X, np.arange(1, 11)))])
def test_cifar_and_stl_share_nine_classes(given):
    source, target, _ = task_data("cifar-stl", *given)
    assert source.classes() == tuple(name for name in CIFAR if name != "frog")
    assert source.x[:].ravel().tolist() == [0, 1, 2, 3, 4, 5, 7, 8, 9]
    assert target.x[:].ravel().tolist() == [0, 1, 2, 3, 4, 5, 6, 8, 9]
    assert target.class_indices(source.classes()).tolist() == [0, 2, 1, 3, 4, 5, 6, 7, 8]


def test_a_task_reads_the_ten_of_svhns_files_as_zero(tmp_path):
    arrays = {"X": np.zeros((32, 32, 3, 10), np.uint8), "y": np.arange(1, 11)}
    scipy.io.savemat(path := tmp_path / "renamed.mat", arrays)
    for dataset in task_data("syndigits-svhn", path, path, path):
        assert dataset.labels.tolist() == [*range(1, 10), 0]
    assert task_data("mnist-mnistm", path, path)[0].labels[-1] == 10


def test_cars_are_named_as_in_the_source():
    for dataset in task_data("stl-cifar"):
        assert dataset.classes() == tuple(name for name in STL if name != "monkey")


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("mnist-mnistm", "TFDS has no MNIST-M; give --target"),
        ("syndigits-svhn", "give --source the file synth_train_32x32.mat"),
        ("svhn-minst", "choose from mnist-svhn, svhn-mnist"),
    ],
)
def test_refusals_come_before_any_download(asked, task, message):
    with pytest.raises(InputError, match=message):
        task_data(task)
    assert not asked
