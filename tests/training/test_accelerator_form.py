"""The form that a step takes on an accelerator, run on the CPU beside the CPU's own."""

import jax
import numpy as np
import pytest

from jaxts.config.resolving import resolve
from jaxts.methods.forward import Batch, Forward
from jaxts.models.network import Network
from jaxts.runtime import platform
from jaxts.training.step import loss_terms
from tests.samples import assert_trees_close, random_params

KEY = jax.random.key(0)


@pytest.mark.parametrize("style", ["exact", pytest.param("released", marks=pytest.mark.extended)])
def test_both_domains_at_once_give_the_same_terms_gradients_and_statistics(style):
    settings = {"image_size": 8, "dropout": 0.2, "noise": 0.1, "precision": "float32"}
    recipe = resolve("rca", None, settings | {"source_vat": 1.0, "vat_style": style})
    network = Network(recipe.architecture, 1, 3)
    source, target = np.random.default_rng(0).random((2, 6, 8, 8, 1), "f")
    batch, params = Batch(source, np.arange(6) % 3, 3 * target + 1), random_params(network)

    def step():
        def objective(params):
            terms, statistics = loss_terms(network, recipe.method, params, batch, KEY)
            return sum(terms.values()), (terms, statistics)

        gradients, others = jax.jit(jax.grad(objective, has_aux=True))(params)
        return gradients, *others

    assert not network.stacks_domains()
    on_cpu = step()
    with platform.using(platform.CUDA):
        assert network.stacks_domains()
        for own, expected in zip(step(), on_cpu, strict=True):
            assert_trees_close(own, expected, 1e-3)


@pytest.mark.parametrize(("style", "is_zero"), [("exact", True), ("released", False)])
def test_only_the_released_style_of_vat_draws_fresh_dropout_masks(style, is_zero):
    architecture = resolve("rca", None, {"network": "mlp", "dropout": 0.5}).architecture
    network, rows = Network(architecture, 4, 3), np.random.default_rng(0).random((2, 8, 4), "f")

    @jax.jit
    def losses(params):
        batch = Batch(rows[0], np.arange(8) % 3, rows[1])
        forward = Forward(network, params, batch, KEY, sees_target=True)
        return [
            forward.vat(own, forward.new_key(), 0.0, style=style)
            for own in (forward.source, forward.target)
        ]

    assert [abs(loss) < 1e-6 for loss in losses(random_params(network))] == [is_zero] * 2
