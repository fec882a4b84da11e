import dataclasses
import re

import jax
import numpy as np
import pytest

from jaxts.config.resolving import resolve
from jaxts.data.inputs import read_inputs
from jaxts.models.architecture import Architecture
from jaxts.models.network import Network
from jaxts.runner.compilation import compiled
from jaxts.runner.prepared import Prepared
from jaxts.runner.trainer import Trainer, fresh_state
from jaxts.runtime.platform import CUDA, Platform, using
from jaxts.store.opening import open_folder
from jaxts.training.loop import TrainingData, score_state, train_and_score, train_steps
from jaxts.training.step import initial_state
from tests.samples import (
    assert_trees_close,
    assert_trees_equal,
    compilations,
    saved_weights,
    shifted_bars,
    vat_direction,
)


@pytest.fixture(scope="module")
def setup(finished_run):
    manifest = open_folder(finished_run.folder).manifest()
    return manifest, Prepared(manifest, read_inputs(*shifted_bars())).data(True)


def trainer_of(network, recipe, data):
    return Trainer(network, [recipe], [fresh_state(network, recipe)], data)


def test_the_loop_neither_recompiles_nor_transfers_unasked_between_evaluations(setup):
    manifest, data = setup
    trainer_of(manifest.network(0), manifest.recipe(0), data).advance(10, scored=True)
    others = {"entropy": 0.7, "vat_radius": 2.0, "ramp": 0.1, "learning_rate": 1e-4, "seed": 2**31}
    recipe = resolve("rca", None, manifest.settings | others)
    trainer = trainer_of(manifest.network(0), recipe, data)
    (first,) = trainer.advance(10, scored=True)
    before = jax.tree.map(np.array, first.state)
    with compilations() as names, jax.transfer_guard("disallow"), jax.no_tracing():
        (outcome,) = trainer.advance(10, scored=True)
    assert names == []
    assert outcome.state.step == 20
    assert_trees_equal(first.state, before)  # another thread may still be saving it


def test_the_compilation_counter_counts():
    with compilations() as names:
        jax.jit(lambda x: x + 1)(1.0)
    assert len(names) == 1


def lowered(config, platform, function=train_and_score):
    model, size = Network(config.architecture, 3, 10), config.architecture.image_size
    images = jax.ShapeDtypeStruct((50, size, size, 3), np.float16)
    data = TrainingData(images, jax.ShapeDtypeStruct((50,), np.int32), images, images)
    state = jax.eval_shape(lambda: initial_state(model, config.optimization, 0))
    assert {leaf.dtype.name for leaf in jax.tree.leaves(state)} == {"float32", "int32"}
    call = jax.jit(lambda *arguments: function(model, 7, *arguments))
    traced = call.trace(state, data, config)
    _, metrics = traced.out_info
    assert {x.dtype.name for x in jax.tree.leaves(metrics[:2])} == {"float32"}
    return traced, traced.lower(lowering_platforms=(platform,)).as_text()


def test_one_program_holds_the_scan_and_faiss():
    traced, text = lowered(resolve("rca", None, {}), "cpu")
    scans = [e.params["length"] for e in traced.jaxpr.eqns if e.primitive.name == "scan"]
    assert scans[0] == 7
    assert text.count("@xla_buffer_python_cpu_callback") == 2  # and the clock
    assert "optimization_barrier" in text
    assert "bf16" not in text


@pytest.mark.parametrize(("device", "preset"), [(CUDA, "svhn-mnist"), (Platform("tpu"), None)])
def test_accelerators_get_bfloat16_and_no_cpu_workaround(device, preset):
    def steps_then_score(network, count, state, data, recipe):
        state, losses = train_steps(network, count, state, data, recipe)
        return state, (losses, score_state(network, recipe.plan, state.variables, data.scored))

    with using(device):
        recipe = resolve("rca", preset, {"neighbors": "xla", "precision": "bfloat16"})
        assert Architecture().uses_bfloat16()
        _, text = lowered(recipe, device.name, steps_then_score)
    convolutions = re.findall(r"stablehlo\.convolution.*", text)
    assert convolutions
    assert all(line.endswith("xbf16>") for line in convolutions)
    assert text.count("optimization_barrier") == 1  # after the batch is drawn
    assert "callback" not in text


def test_the_xla_search_keeps_a_run_free_of_callbacks(setup, monkeypatch):
    manifest, data = setup
    for module in ("jaxts.training.clock", "jaxts.scores.neighbors"):
        monkeypatch.delattr(f"{module}.call_host")
    recipe = resolve("source-only", None, {"image_size": 8, "neighbors": "xla"})
    trainer = trainer_of(
        dataclasses.replace(manifest.network(0), adversary_kind=None), recipe, data
    )
    assert 0 < trainer.advance(1, scored=True)[0].score.hopkins < 1
    assert trainer.seconds_scoring > 0


def test_vats_direction_survives_bfloat16(setup, finished_run):
    params, images = saved_weights(finished_run.folder, 60).params, setup[1].target.astype("f")
    key = jax.random.key(0)

    def direction(precision):
        model = Network(Architecture(precision=precision), 1, 3)
        return vat_direction(lambda x: model.train_pass(params, x, key).logits, images, key, 1)

    exact, rounded = (compiled(direction, p)() for p in ("float32", "bfloat16"))
    cosines = np.sum(np.asarray(exact) * np.asarray(rounded), axis=(1, 2, 3))
    assert 0.9 < np.median(cosines) < 1 - 1e-6  # a random direction has about 0.1


def test_the_loop_mirrors_both_domains_and_inverts_the_source_alone(setup):
    manifest, data = setup
    network = dataclasses.replace(manifest.network(0), adversary_kind=None)

    def statistics(data, **strengths):
        recipe = resolve("adabn", None, {"image_size": 8, **strengths})
        return trainer_of(network, recipe, data).advance(1)[0].state.statistics

    source, target = (np.flip(rows, axis=2) for rows in (data.source, data.target))
    by_hand = statistics(data._replace(source=1 - source, target=target))
    assert_trees_close(statistics(data, flip=1.0, invert=1.0), by_hand, 1e-3)
