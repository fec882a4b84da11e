"""The public terms on a user's own linear model, against NumPy."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import entropy

from jaxts import InputError, losses
from tests.oracles import cross_entropy

N, M, K = 5, 7, 3
LABELS = (np.arange(N) % K).astype(np.int8)


def model(seed):
    rng = np.random.default_rng(seed)
    shapes = {"source": (N, 4), "target": (M, 4), "head": (4, K), "joint": (4, 2 * K)}
    return {name: rng.normal(size=shape) for name, shape in shapes.items()}


def terms(w, **options):
    logits = {f"{domain}_logits": w[domain] @ w["head"] for domain in ("source", "target")}
    encoded = w["source"], w["target"]
    return losses.rca_terms(
        lambda p, x: x @ p, w["joint"], *encoded, labels=LABELS, **logits, **options
    )


@given(st.integers(0, 1000))
def test_the_terms_have_their_formulas_for_batches_of_two_sizes(seed):
    w = model(seed)
    target = w["target"] @ w["head"]
    of_source, of_target, guesses = (
        w["source"] @ w["joint"],
        w["target"] @ w["joint"],
        target.argmax(1),
    )
    expected = {
        "classification": cross_entropy(w["source"] @ w["head"], LABELS),
        "entropy": entropy(softmax(target, axis=1), axis=1).mean(),
        "source_joint": cross_entropy(of_source, LABELS),
        "target_joint": cross_entropy(of_target, K + guesses),
        "source_alignment": cross_entropy(of_source, K + LABELS),
        "target_alignment": cross_entropy(of_target, guesses),
    }
    assert jax.tree.map(float, jax.jit(terms)(w)) == pytest.approx(expected, rel=1e-4)


def test_each_term_reaches_only_its_weights():
    jacobian = jax.jit(jax.jacrev(terms))(model(0))
    reached = {term: {k for k, g in parts.items() if g.any()} for term, parts in jacobian.items()}
    assert reached == {
        "classification": {"source", "head"},
        "entropy": {"target", "head"},
        "source_joint": {"joint"},
        "target_joint": {"joint"},
        "source_alignment": {"source"},
        "target_alignment": {"target"},
    }


def test_a_joint_head_of_the_wrong_width_is_refused():
    with pytest.raises(InputError, match=r"\[N \+ M, 2K\] = \[12, 6\] logits, not \[12, 3\]"):
        terms(model(0) | {"joint": np.ones((4, K))})


@pytest.mark.parametrize("labels", [[[0], [1]], [0.5, 1.0], [[1, 0], [0, 1]], [0]])
def test_labels_of_another_shape_or_type_are_refused(labels):
    logits = np.eye(2, dtype="f")
    with pytest.raises(InputError, match="labels must be integer class indices of shape"):
        losses.cross_entropy(logits, labels)
    with pytest.raises(InputError, match="labels must be integer class indices of shape"):
        losses.rca_terms(
            None, None, logits, logits, source_logits=logits, target_logits=logits, labels=labels
        )


def test_labels_may_be_a_list_and_one_beyond_the_classes_gives_nan():
    assert float(losses.cross_entropy(np.zeros((2, 4)), [0, 3])) == pytest.approx(np.log(4))
    assert np.isnan(losses.cross_entropy(np.zeros((2, 4)), [0, 4]))
