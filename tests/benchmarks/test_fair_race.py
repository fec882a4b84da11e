"""jaxts and the PyTorch baseline do the same work: same weights in, same gradients out."""

import jax
import numpy as np
import pytest

from benchmarks.step import CASES
from jaxts import randomness
from jaxts.methods.forward import Batch
from jaxts.models import network as networks
from jaxts.training.step import loss_terms
from tests.samples import assert_trees_close, random_params

pytestmark = [
    pytest.mark.extended,
    # In float64 the batch's statistics are stored, unread, in float32.
    pytest.mark.filterwarnings("ignore:scatter inputs have incompatible types"),
]


def in_torch_layout(params):
    """jaxts's tree under the baseline's names."""
    named = {}
    for part, tree in params.items():
        layers = dict(tree if part == "encoder" else tree.get("body", {}))
        if "instance_norm" in layers:
            named[f"{part}.input"] = layers.pop("instance_norm")
        for index, (_, block) in enumerate(sorted(layers.items())):
            kernel = block["kernel"].transpose(3, 2, 0, 1)
            named[f"{part}.{index}"] = {"kernel": kernel, **block["norm"]}
        if "linear" in tree:
            kernel = tree["linear"]["kernel"].T
            named[f"{part}.out"] = {**tree["linear"], **tree.get("norm", {}), "kernel": kernel}
    return {f"{n}.{kind}": np.array(x) for n, layer in named.items() for kind, x in layer.items()}


@pytest.mark.parametrize(("case", "size"), [("quick", 16), ("small", 32), ("large", 16)])
def test_same_losses_and_gradients(case, size, monkeypatch):
    import torch

    from benchmarks.baselines.torch_networks import Network
    from benchmarks.baselines.torch_rca import TorchRCA

    # The libraries cannot draw the same random numbers, so dropout is off and VAT's start is
    # given. Float64 lifts the probe at ξ = 1e-6 above rounding.
    config, channels = CASES[case].config(dropout=0.0, image_size=size), CASES[case].channels
    rng = np.random.default_rng(0)
    source, target, start = rng.random((3, 4, size, size, channels))
    labels = np.array([0, 3, 9, 3])
    model = networks.Network(config.architecture, channels, 10)
    params = jax.tree.map(np.float64, random_params(model))
    method, batch = config.method, Batch(source, labels, target)

    def objective(params):
        terms, _ = loss_terms(model, method, params, batch, jax.random.key(0))
        return sum(method.term_weight(name, 1.0) * term for name, term in terms.items()), terms

    def tensor(images):
        return torch.from_numpy(images).permute(0, 3, 1, 2)

    monkeypatch.setattr(randomness, "normal", lambda *_: jax.numpy.asarray(start))
    monkeypatch.setattr(torch, "randn_like", lambda _: tensor(start))
    with jax.enable_x64():
        gradients, terms = jax.device_get(jax.jit(jax.grad(objective, has_aux=True))(params))

    network = Network(config.settings(), channels, 10)
    weights = jax.tree.map(torch.from_numpy, in_torch_layout(params))
    assert jax.tree.map(np.shape, weights) == jax.tree.map(np.shape, network.initial_weights())
    peer = TorchRCA(config.settings(), network, weights)
    peer_terms = peer.four_pass_terms(tensor(source), torch.from_numpy(labels), tensor(target))
    peer.total(peer_terms).backward()

    assert_trees_close(terms, {name: term.item() for name, term in peer_terms.items()}, 1e-5)
    for name, gradient in in_torch_layout(gradients).items():
        assert_trees_close(gradient, weights[name].grad.numpy(), 1e-3)


@pytest.mark.parametrize("case", ["quick", "large"])  # with Adam, and with SGD
def test_the_compiled_peers_step_is_whole_and_never_waits_for_the_device(case, monkeypatch):
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    from benchmarks.baselines import torch_steps

    class Recorded(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            names.append(operation.__name__.split(".")[0])
            return operation(*arguments, **options or {})

    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda _: None)  # it would outlast the test
    settings = CASES[case].config(precision="float32", batch_size=2, image_size=16).settings()
    work, names = torch_steps.prepare("compiled", settings, 1, 10, 2, "cpu"), []
    before = work()
    with Recorded():
        assert work() != before
    assert names.count("randint") == names.count(f"_fused_{settings['optimizer']}_") == 2
    # Reading a value on the host would break a capture. The only read follows the last step.
    reads = [n for n, name in enumerate(names) if name in ("_local_scalar_dense", "nonzero")]
    assert reads == [len(names) - 1]


def test_the_count_of_flops_is_that_of_four_passes():
    from benchmarks.baselines.torch_steps import four_pass_flops

    settings = CASES["quick"].config().settings()
    # The encoder's three wide convolutions, in 4 forward, 4 input-gradient and 3 kernel passes.
    wide = 11 * settings["batch_size"] * 2 * 9 * 32 * 32 * (16 * 16 + 2 * 8 * 8)
    assert wide < four_pass_flops(settings, 1) < 1.3 * wide
