"""Each term's value and gradient against a float64 network written in NumPy."""

import collections
import dataclasses
import functools

import jax
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from jaxts.config.resolving import resolve
from jaxts.methods import RCA, SourceOnly
from jaxts.methods.forward import Batch
from jaxts.models.architecture import Architecture
from jaxts.models.network import Network
from jaxts.training.step import loss_terms
from tests import oracles
from tests.samples import assert_trees_close, assert_trees_equal, random_params, vat_direction

K = 3
KEY = jax.random.key(0)
MODEL = Network(Architecture(), 1, K)
PARAMS = random_params(MODEL)
RNG = np.random.default_rng(0)
BATCH = Batch(RNG.random((6, 8, 8, 1), "f"), np.arange(6) % K, RNG.random((6, 8, 8, 1), "f") ** 3)
EVERY_TERM = RCA(source_vat=1.0, source_consistency=1.0, target_consistency=1.0, vat_radius=1.0)
RELEASED_ROUTING = dataclasses.replace(
    EVERY_TERM, joint_trains_encoder=True, source_vat=0.0, target_vat=0.0
)

UPDATES = {
    "classification": {"encoder", "class_head"},
    "source_joint": {"adversary"},
    "target_joint": {"adversary"},
    "source_alignment": {"encoder"},
    "target_alignment": {"encoder"},
    "source_consistency": {"encoder", "adversary"},
    "target_consistency": {"encoder", "adversary"},
    "entropy": {"encoder", "class_head"},
    "source_vat": {"encoder", "class_head"},
    "target_vat": {"encoder", "class_head"},
}
RELEASED_UPDATES = {
    "source_joint": {"encoder", "adversary"},
    "target_joint": {"encoder", "adversary"},
    "source_alignment": {"encoder"},
    "target_alignment": {"encoder"},
}


Loss = collections.namedtuple("Loss", "terms statistics")


def weights_at(method, progress, terms=UPDATES):
    """Those that are not zero."""
    weights = {term: float(method.term_weight(term, progress)) for term in terms}
    return {term: weight for term, weight in weights.items() if weight}


@jax.jit
def weighted_gradient(method, weights, params, batch):
    def total(params):
        loss = Loss(*loss_terms(MODEL, method, params, batch, KEY))
        return sum(weights[name] * term for name, term in loss.terms.items()), loss

    return jax.grad(total, has_aux=True)(params)


def gradient_of(method, term):
    return weighted_gradient(method, {name: float(name == term) for name in UPDATES}, PARAMS, BATCH)


def class_logits(params, images):
    encoded = oracles.quick_encoder(params["encoder"], images.astype(np.float64))
    return oracles.quick_head(params["class_head"], encoded)


@functools.cache
def constants():
    """What the objective holds fixed: pseudo-labels, and VAT's clean predictions and images."""
    vat = {}
    find = jax.jit(
        lambda images, key: vat_direction(
            lambda x: MODEL.train_pass(PARAMS, x, KEY).logits, images, key, 1
        )
    )
    domains = {"source_vat": BATCH.source, "target_vat": BATCH.target}
    for (name, images), key in zip(domains.items(), jax.random.split(KEY, 5)[3:], strict=True):
        clean = softmax(class_logits(PARAMS, images), axis=1)
        vat[name] = (clean, images + np.asarray(find(images, key)))
    return class_logits(PARAMS, BATCH.target).argmax(axis=1), vat


def oracle_terms(params):
    pseudo, vat = constants()
    labels, ce = BATCH.source_labels, oracles.cross_entropy
    source, target = (
        oracles.quick_encoder(params["encoder"], images.astype(np.float64))
        for images in (BATCH.source, BATCH.target)
    )
    joint = oracles.quick_head(params["adversary"], np.concatenate([source, target]))
    joint_source, joint_target = joint[:6], joint[6:]
    target_p = softmax(oracles.quick_head(params["class_head"], target), axis=1)
    return {
        "classification": ce(oracles.quick_head(params["class_head"], source), labels),
        "source_joint": ce(joint_source, labels),
        "target_joint": ce(joint_target, K + pseudo),
        "source_alignment": ce(joint_source, K + labels),
        "target_alignment": ce(joint_target, pseudo),
        "source_consistency": ce(joint_source[:, :K], labels) + ce(joint_source[:, K:], labels),
        "target_consistency": ce(joint_target[:, :K], pseudo) + ce(joint_target[:, K:], pseudo),
        "entropy": entropy(target_p, axis=1).mean(),
        **{
            name: entropy(clean, softmax(class_logits(params, images), axis=1), axis=1).mean()
            for name, (clean, images) in vat.items()
        },
    }


@functools.cache
def oracle_slopes(part):
    """A random direction in one part's weights, and each term's slope along it."""
    rng = np.random.default_rng(1)
    direction = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), PARAMS[part])

    def terms_at(step):
        moved = jax.tree.map(lambda leaf, d: leaf + step * d, PARAMS[part], direction)
        return oracle_terms(PARAMS | {part: moved})

    return direction, jax.tree.map(lambda a, b: (a - b) / 2e-8, terms_at(1e-8), terms_at(-1e-8))


def test_every_term_has_the_value_of_its_formula():
    _, loss = gradient_of(EVERY_TERM, "entropy")
    assert_trees_close(loss.terms, oracle_terms(PARAMS), 1e-5)


@pytest.mark.parametrize(
    ("method", "term", "updated"),
    [pytest.param(EVERY_TERM, *row, id=row[0]) for row in UPDATES.items()]
    + [pytest.param(RELEASED_ROUTING, *r, id=f"released {r[0]}") for r in RELEASED_UPDATES.items()],
)
def test_gradient_routing(method, term, updated):
    gradients, _ = gradient_of(method, term)
    for part, gradient in gradients.items():
        if part in updated:
            direction, slopes = oracle_slopes(part)
            slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient, direction)))
            assert abs(slopes[term]) > 1e-3
            assert slope == pytest.approx(slopes[term], rel=2e-3, abs=1e-4)
        else:
            assert not any(np.any(leaf) for leaf in jax.tree.leaves(gradient))


def test_vat_leaves_the_batch_statistics_alone():
    with_vat, without = (gradient_of(m, "entropy")[1] for m in (EVERY_TERM, RELEASED_ROUTING))
    assert_trees_close(with_vat.statistics, without.statistics, 1e-6)


def test_each_domain_has_its_own_statistics():
    _, loss = gradient_of(EVERY_TERM, "entropy")
    for domain, images in (("source", BATCH.source), ("target", BATCH.target)):
        first = oracles.convolve(images, PARAMS["encoder"]["conv1"]["kernel"], 1)
        expected = {"mean": first.mean((0, 1, 2)), "variance": first.var((0, 1, 2))}
        assert_trees_close(loss.statistics[domain]["encoder"]["conv1"]["norm"], expected, 1e-5)


def test_vat_of_radius_zero_is_zero_under_dropout_and_noise():
    model = Network(Architecture(dropout=0.5, noise=1.0), 1, K)
    method = RCA(vat_radius=0.0, source_vat=1.0, vat_iterations=0)
    terms = jax.jit(lambda method: loss_terms(model, method, PARAMS, BATCH, KEY)[0])(method)
    np.testing.assert_allclose([terms["source_vat"], terms["target_vat"]], 0, atol=1e-7)


def test_source_only_never_sees_the_target():
    blind = BATCH._replace(target=np.full_like(BATCH.target, np.nan))
    loss = jax.jit(lambda batch: Loss(*loss_terms(MODEL, SourceOnly(), PARAMS, batch, KEY)))(blind)
    assert_trees_close(loss.terms, {"classification": oracle_terms(PARAMS)["classification"]}, 1e-5)
    assert_trees_equal(loss.statistics["target"], loss.statistics["source"])


@pytest.mark.parametrize(("progress", "share"), [(0, 0), (0.15, 0.5), (0.3, 1), (0.9, 1)])
def test_unsupervised_terms_are_ramped_in(progress, share):
    method = RCA(ramp=0.3, entropy=0.2, target_vat=2.0, target_alignment=3.0)
    ramped = {"entropy": 0.2, "target_vat": 2, "source_alignment": 1, "target_alignment": 3}
    expected = {"classification": 1, "source_joint": 1, "target_joint": 1}
    expected |= {term: share * weight for term, weight in ramped.items() if share}
    assert weights_at(method, progress) == pytest.approx(expected, abs=1e-6)


def test_costly_terms_of_weight_zero_are_left_out_also_once_traced():
    def terms(method):
        return set(jax.eval_shape(lambda m: loss_terms(MODEL, m, PARAMS, BATCH, KEY)[0], method))

    assert terms(EVERY_TERM) == UPDATES.keys()
    idle = terms(EVERY_TERM) - terms(RCA(target_consistency=1.0, entropy=0.0))
    assert idle == {"source_vat", "source_consistency"}


def test_the_published_curriculum():
    method = resolve("rca", "mnist-svhn", {}).method

    def active(fifteenths):
        return set(weights_at(method, fifteenths / 15))

    assert active(0.9) == {"classification", "source_joint"}
    assert active(1) - active(0.9) == {"entropy", "target_vat"}
    assert active(2) - active(1.9) == {"target_joint", "source_consistency", "target_consistency"}
    assert active(6) - active(5.9) == {"source_alignment", "target_alignment"}
    assert method.ramps_end() == 6 / 15
