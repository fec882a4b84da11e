"""Each method against a plain second implementation of its loss, and what all must do."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import entropy

from jaxts.config.resolving import resolve
from jaxts.methods import METHODS
from jaxts.methods.forward import Batch
from jaxts.methods.mcc import _class_confusion
from jaxts.models.architecture import Architecture
from jaxts.models.network import Network
from jaxts.training.step import loss_terms
from tests.methods.test_rca import Loss, weights_at
from tests.oracles import cross_entropy
from tests.samples import assert_trees_close, random_params, vat_direction

KEY, RNG = jax.random.key(0), np.random.default_rng(0)
BATCH = Batch(RNG.normal(size=(8, 5)).astype("f"), np.arange(8) % 3, RNG.random((8, 5), "f"))
DOMAINS = np.repeat([0, 1], 8)
ENCODER, BOTH, ADVERSARY = {"encoder"}, {"encoder", "class_head"}, {"adversary"}
UPDATES = {
    "adabn": {"classification": BOTH},
    "dann": {"classification": BOTH, "domain": ADVERSARY, "alignment": ENCODER},
    "dan": {"classification": BOTH, "alignment": ENCODER},
    "mcc": {"classification": BOTH, "confusion": BOTH},
    "vada": {"classification": BOTH, "domain": ADVERSARY, "alignment": ENCODER}
    | {"entropy": BOTH, "target_vat": BOTH},
}


@functools.cache
def setup(name):
    method = resolve(name, None, {}).method
    model = Network(Architecture("mlp"), 5, 3, method.adversary)

    @jax.jit
    def gradient(method, weights, batch):
        def total(params):
            loss = Loss(*loss_terms(model, method, params, batch, KEY))
            return sum(weights[term] * value for term, value in loss.terms.items()), loss

        return jax.grad(total, has_aux=True)(random_params(model))

    return method, model, gradient


def dense(layer, x):
    x = x @ layer["kernel"]
    x = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) * layer["norm"]["scale"] + layer["norm"]["bias"]
    return np.maximum(x, 0.1 * x)


def encode(params, rows):
    return dense(params["encoder"]["dense1"], rows.astype(np.float64))


def linear(head, x):
    return x @ head["linear"]["kernel"] + head["linear"]["bias"]


def class_confusion(logits):
    p = softmax(logits, axis=1)
    certainty = 1 + np.exp(-entropy(p, axis=1))
    confusion = p.T @ np.diag(len(p) * certainty / certainty.sum()) @ p
    confusion /= confusion.sum(axis=1, keepdims=True)
    return (confusion.sum() - np.trace(confusion)) / p.shape[1]


def mmd(source, target):
    both = np.concatenate([source, target])
    typical = cdist(both, both, "sqeuclidean").mean()

    def kernel(a, b):
        distances = cdist(a, b, "sqeuclidean")
        return sum(np.exp(-distances / (typical * 2.0**power)).mean() for power in range(-2, 3))

    return kernel(source, source) + kernel(target, target) - 2 * kernel(source, target)


def oracle_terms(name, model, params):
    source, target = encode(params, BATCH.source), encode(params, BATCH.target)
    logits = linear(params["class_head"], target)
    terms = {"classification": cross_entropy(linear(params["class_head"], source), BATCH[1])}
    if name in ("dann", "vada"):
        hidden = dense(params["adversary"]["body"]["dense1"], np.concatenate([source, target]))
        guesses = linear(params["adversary"], hidden)
        terms["domain"] = cross_entropy(guesses, DOMAINS)
        terms["alignment"] = (
            -terms["domain"] if name == "dann" else cross_entropy(guesses, 1 - DOMAINS)
        )
    if name == "vada":
        find = functools.partial(vat_direction, lambda x: model.train_pass(params, x, KEY).logits)
        direction = jax.jit(find, static_argnums=2)(BATCH.target, jax.random.fold_in(KEY, 3), 1)
        moved = linear(params["class_head"], encode(params, BATCH.target + 3 * np.array(direction)))
        p = softmax(logits, axis=1)
        terms["entropy"] = entropy(p, axis=1).mean()
        terms["target_vat"] = entropy(p, softmax(moved, axis=1), axis=1).mean()
    if name == "dan":
        terms["alignment"] = mmd(source, target)
    if name == "mcc":
        terms["confusion"] = class_confusion(logits / 2.5)
    return terms


@pytest.mark.parametrize("name", UPDATES)
def test_terms_match_the_formulas_and_reach_only_their_weights(name):
    method, model, gradient = setup(name)
    for term, parts in UPDATES[name].items():
        gradients, loss = gradient(method, {t: float(t == term) for t in UPDATES[name]}, BATCH)
        assert {p for p, g in gradients.items() if any(map(np.any, jax.tree.leaves(g)))} == parts
    expected = oracle_terms(name, model, random_params(model))
    assert jax.tree.map(float, loss.terms) == pytest.approx(expected, rel=1e-3)


def test_danns_encoder_gets_the_domain_losss_gradient_reversed():
    method, model, gradient = setup("dann")
    weights = {"classification": 0.0, "domain": 1.0, "alignment": 0.7}
    found = gradient(method, weights, BATCH)[0]["encoder"]["dense1"]["kernel"]
    step = 1e-6 * RNG.normal(size=found.shape)

    def domain_loss(sign):
        params = random_params(model)
        params["encoder"]["dense1"]["kernel"] = params["encoder"]["dense1"]["kernel"] + sign * step
        return oracle_terms("dann", model, params)["domain"]

    slope = (domain_loss(1) - domain_loss(-1)) / 2
    assert np.sum(found * step) == pytest.approx(-0.7 * slope, rel=1e-2)


def test_class_confusion_is_finite_when_a_class_is_never_predicted():
    logits = jnp.array([[300.0, 0, -300], [0, 300, -300]])
    value, gradient = jax.value_and_grad(_class_confusion)(logits)
    assert value == pytest.approx(1 / 3)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("name", METHODS)
def test_conformance(name):
    method, model, gradient = setup(name)
    terms = jax.eval_shape(lambda: loss_terms(model, method, random_params(model), BATCH, KEY))[0]
    ones = dict.fromkeys(terms, 1.0)
    gradients, loss = gradient(method, ones, BATCH)
    assert all(term.shape == () for term in loss.terms.values())
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((gradients, loss)))

    _, statistics = jax.eval_shape(model.init, KEY)
    assert jax.tree.structure(loss.statistics) == jax.tree.structure(statistics)
    kernel = random_params(model)["encoder"]["dense1"]["kernel"]
    target = BATCH.target if method.sees_target else BATCH.source
    for domain, rows in (("source", BATCH.source), ("target", target)):
        measured = loss.statistics[domain]["encoder"]["dense1"]["norm"]["mean"]
        assert_trees_close(measured, (rows @ kernel).mean(axis=0), 1e-5)

    end = method.ramps_end()
    before, at, last = (weights_at(method, share, terms) for share in (0.9 * end, end, 1.0))
    assert at == last
    assert end == 0 or sum(before.values()) < sum(at.values())
    assert before["classification"] == before.get("domain", 1) == 1

    halved = {k: v / 2 for k, v in dataclasses.asdict(method).items() if isinstance(v, float)}
    with jax.no_tracing():  # numbers are traced, so a sweep compiles once
        gradient(dataclasses.replace(method, **halved), ones, BATCH)
