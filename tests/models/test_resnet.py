"""The ResNets against second implementations that read timm's file directly."""

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy import ndimage

from jaxts.models.backbones import BACKBONES, pretrained
from jaxts.runner.compilation import compiled
from jaxts.runtime import platform
from tests import oracles
from tests.models.test_pretrained import locate, saved, timm_resnet18
from tests.samples import assert_trees_close

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def network(name, bfloat16=False):
    return BACKBONES[name].part(bfloat16=bfloat16)


def pictures(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def numpy_resnet18(tensors, images, training=False):
    def unit(x, conv, norm, stride=1):
        kernel = tensors[f"{conv}.weight"].transpose(2, 3, 1, 0)
        x = oracles.convolve(x, kernel, len(kernel) // 2)[:, ::stride, ::stride]
        mean, variance = tensors[f"{norm}.running_mean"], tensors[f"{norm}.running_var"]
        if training:
            mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
        x = (x - mean) / np.sqrt(variance + 1e-5)
        return x * tensors[f"{norm}.weight"] + tensors[f"{norm}.bias"]

    x = unit((images - MEAN) / STD, "conv1", "bn1", 2).clip(0)
    x = ndimage.maximum_filter(x, (1, 3, 3, 1))[:, ::2, ::2]
    for stage, block in np.ndindex(4, 2):
        name, stride = f"layer{stage + 1}.{block}", 2 if stage and not block else 1
        y = unit(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        if stride == 2:
            x = unit(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = (x + unit(y, f"{name}.conv2", f"{name}.bn2")).clip(0)
    return x.mean((1, 2))


def torch_resnet(tensors, images, training=False):
    """The features, and the gradients of their sum of squares under timm's names and "images"."""
    import torch
    from torch.nn import functional

    leaves = {
        key: torch.tensor(value, dtype=torch.float64, requires_grad="running" not in key)
        for key, value in (tensors | {"images": images}).items()
    }

    def unit(x, conv, norm, stride=1):
        kernel = leaves[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[2] // 2)
        fields = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(leaves[f"{norm}.{f}"] for f in fields), training)

    x = ((leaves["images"] - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)
    x = functional.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in sorted({key.split(".conv")[0] for key in tensors if ".conv" in key}):
        stride = 2 if name in ("layer2.0", "layer3.0", "layer4.0") else 1
        y = x
        for i, step in enumerate((1, stride, 1) if f"{name}.bn3.bias" in tensors else (stride, 1)):
            y = unit(y.relu(), f"{name}.conv{i + 1}", f"{name}.bn{i + 1}", step)
        if f"{name}.downsample.0.weight" in tensors:
            x = unit(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = (x + y).relu()
    features = x.mean((2, 3))
    if training:
        features.square().sum().backward()
    gradients = {key: leaf.grad.numpy() for key, leaf in leaves.items() if leaf.grad is not None}
    return features.detach().numpy(), gradients


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return pretrained("resnet18", saved(tmp_path_factory.mktemp("weights"))).variables


@pytest.mark.parametrize(("channels", "bfloat16", "tolerance"), [(3, False, 1e-5), (1, True, 0.03)])
def test_evaluation_matches_numpy(weights, channels, bfloat16, tolerance):
    images = pictures(2, 35, 40, channels)
    features = compiled(network("resnet18", bfloat16).infer)(*weights, images)
    assert features.dtype == np.float32
    assert_trees_close(features, numpy_resnet18(timm_resnet18(), images), tolerance)


def test_training_uses_and_records_the_batch_statistics(weights):
    images, part = pictures(4, 35, 40, 3), network("resnet18")
    features, statistics = compiled(part.train)(weights[0], images, jax.random.key(0))
    assert_trees_close(features, numpy_resnet18(timm_resnet18(), images, training=True), 1e-4)
    assert_trees_close(compiled(part.infer)(weights[0], statistics, images), features, 1e-4)


def test_an_exported_network_takes_any_batch_size(weights):
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 50, 49, 3"), np.float32)
    export = jax.export.export(jax.jit(network("resnet18").infer), platforms=("cpu", "cuda", "tpu"))
    with platform.using(platform.PORTABLE):
        program = export(*weights, batch)
    images = pictures(3, 50, 49, 3)
    expected = numpy_resnet18(timm_resnet18(), images)
    for count in (1, 3):
        assert_trees_close(program.call(*weights, images[:count]), expected[:count], 1e-5)


@pytest.mark.extended
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_pretrained_features_match_pytorch(name):
    path = locate(name, None)
    images = ndimage.zoom(pictures(2, 28, 28, 3), (1, 8, 8, 1), order=1)
    features = compiled(network(name).infer)(*pretrained(name, path).variables, images)
    expected, _ = torch_resnet(load_file(path), images)
    assert features.shape == (2, BACKBONES[name].width)
    print(name, abs(features - expected).max(), expected.max())
    np.testing.assert_allclose(features, expected, rtol=0, atol=1e-3)


@pytest.mark.extended
def test_training_gradients_match_pytorch(tmp_path):
    path, part = locate("resnet18", None), network("resnet18")
    images = pictures(4, 45, 40, 3)

    def loss(params, images):
        return (part.train(params, images, jax.random.key(0))[0] ** 2).sum()

    gradient = compiled(jax.grad(loss, (0, 1)))
    of_params, of_images = gradient(pretrained("resnet18", path).variables.params, images)
    _, expected = torch_resnet(load_file(path), images, training=True)
    assert_trees_close(of_images, expected.pop("images"), 1e-3)
    assert_trees_close(
        of_params, pretrained("resnet18", saved(tmp_path, expected)).variables.params, 1e-3
    )
