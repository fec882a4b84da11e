import jax
import numpy as np
import pytest
from scipy.special import softmax

from jaxts.models import cnn
from jaxts.models.architecture import Architecture
from jaxts.models.network import Network
from tests import oracles
from tests.samples import assert_trees_close, random_params

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("network", "size", "encoded", "kernels"),
    [
        ("quick", 4, (1, 1, 32), [(3, 32)] * 4 + [(3, 64)]),
        ("small", 28, (7, 7, 64), [(3, 64)] * 9),
        ("large", 12, (128,), [(3, 128)] * 3 + [(3, 256)] * 3 + [(3, 512), (1, 256), (1, 128)]),
    ],
)
def test_networks_have_the_stated_layers_and_take_their_smallest_image(
    network, size, encoded, kernels
):
    architecture = Architecture(network, size, instance_norm=True, dropout=0.1, noise=1.0)
    cnn.check(architecture)
    model = Network(architecture, 3, 10)
    params, statistics = jax.eval_shape(model.init, KEY)
    images = jax.ShapeDtypeStruct((2, size, size, 3), "f")
    leaves = jax.tree.leaves([params["encoder"], params["class_head"]])
    assert [(leaf.shape[0], leaf.shape[3]) for leaf in leaves if leaf.ndim == 4] == kernels
    assert jax.eval_shape(model.train_pass, params, images, KEY).encoded.shape == (2, *encoded)
    features, logits = jax.eval_shape(model.infer, params, statistics, images)
    assert model.class_weights(params).shape == (features.shape[1], 10)
    assert logits.shape == (2, 10)
    assert params["adversary"]["linear"]["kernel"].shape[1] == 20


def test_evaluation_with_a_batchs_statistics_repeats_its_training_pass():
    model = Network(Architecture(), 1, 3)
    params = random_params(model)
    images = np.random.default_rng(0).random((9, 8, 8, 1), "f")

    @jax.jit
    def outputs():
        _, encoded, _, _, own, _ = model.train_pass(params, images, KEY)
        _, joint = model.adversary.train(params["adversary"], encoded, KEY)
        statistics = {"target": own, "adversary": joint}
        return [model.infer(params, statistics, images, head=h).logits for h in ("class", "joint")]

    class_logits, joint_logits = outputs()
    encoded = oracles.quick_encoder(params["encoder"], images.astype(np.float64))
    assert_trees_close(class_logits, oracles.quick_head(params["class_head"], encoded), 1e-4)
    halves = softmax(oracles.quick_head(params["adversary"], encoded), axis=1)
    assert_trees_close(softmax(joint_logits, axis=1), halves[:, :3] + halves[:, 3:], 1e-4)


@pytest.mark.parametrize("network", ["quick", "mlp"])
def test_two_classes_start_with_opposite_weights_so_that_uniformity_does_not_decide(network):
    params, _ = jax.jit(Network(Architecture(network), 1, 2, None).init)(KEY)
    assert oracles.uniformity(Network.class_weights(params)) < 1e-6


def test_a_network_that_was_first_built_under_a_mesh_serves_outside_it():
    architecture = Architecture("mlp", width=37)
    with jax.set_mesh(jax.sharding.Mesh(np.array(jax.devices()[:1]), ("batch",))):
        Network(architecture, 5, 3).shapes  # noqa: B018
    network = Network(architecture, 5, 3)
    lowered = jax.jit(network.infer).lower(*network.shapes, jax.ShapeDtypeStruct((2, 5), "f"))
    assert lowered.out_info.logits.shape == (2, 3)
