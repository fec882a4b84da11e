"""The terms of Regularized Conditional Alignment."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.nn import log_softmax

from jaxts.errors import InputError
from jaxts.losses.classification import as_labels, row_cross_entropies, row_entropies


def rca_terms(
    joint_head: Callable[[Any, jax.Array], jax.Array],
    head_params: Any,
    source_encoded: jax.Array,
    target_encoded: jax.Array,
    *,
    source_logits: jax.Array,
    target_logits: jax.Array,
    labels: jax.Array,
    joint_trains_encoder: bool = False,
    consistency: bool = False,
) -> dict[str, jax.Array]:
    """RCA's terms but for VAT, each routed to its own weights (Cicek and Soatto, ICCV 2019).

    An encoder g feeds a class head hc with K outputs, and a joint head hj with 2K: the source's
    classes, then the target's. y are the labels, and ŷ = argmax hc(target) is held constant.
    Differentiate any weighted sum of the terms, once, with respect to all the weights:

        classification    CE(hc(source), y)        updates g and hc
        entropy           H(hc(target))            updates g and hc
        source_joint      CE(hj(source), y)        updates hj
        target_joint      CE(hj(target), K + ŷ)    updates hj
        source_alignment  CE(hj(source), K + y)    updates g
        target_alignment  CE(hj(target), ŷ)        updates g

    Args:
        joint_head: `joint_head(head_params, encoded)` gives [N + M, 2K] logits for both domains
            in one batch. It is called more than once, so it must change no state, and should use
            the same dropout masks each time.
        head_params: all of hj's weights, as any pytree. A Flax NNX module is one.
        source_encoded: [N, ...] output of g.
        target_encoded: [M, ...] output of g.
        source_logits: [N, K] output of hc.
        target_logits: [M, K] output of hc.
        labels: [N] class indices.
        joint_trains_encoder: let the two joint terms update g too, as the authors' code does.
        consistency: add that code's `source_consistency` and `target_consistency`, a K-way
            cross-entropy on each half of hj. They update g and hj.

    Returns:
        A scalar for each term, by name.

    >>> rows, labels = jnp.eye(2), jnp.arange(2)
    >>> def terms(head):
    ...     logits = {"source_logits": 9 * rows, "target_logits": 9 * rows}
    ...     return rca_terms(lambda head, x: x @ head, head, rows, rows, labels=labels, **logits)
    >>> round(float(terms(jnp.zeros((2, 4)))["source_joint"]), 4)  # ln 2K
    1.3863
    >>> bool(jax.grad(lambda head: terms(head)["source_alignment"])(jnp.ones((2, 4))).any())
    False
    """
    classes, pseudo_labels = source_logits.shape[-1], target_logits.argmax(axis=-1)
    labels = as_labels(labels, source_logits)
    # One batch: normalising each domain apart would hide what the head looks for.
    encoded = jnp.concatenate([source_encoded, target_encoded])

    def joint(params: Any, inputs: jax.Array) -> jax.Array:
        both = joint_head(params, inputs)
        if both.shape != (wanted := (len(encoded), 2 * classes)):
            raise InputError(
                f"joint_head must return [N + M, 2K] = {list(wanted)} logits, "
                f"not {list(both.shape)}"
            )
        return both

    # These passes differ only in where gradients go, so XLA computes their values once.
    for_head = joint(head_params, encoded if joint_trains_encoder else stop_gradient(encoded))
    for_encoder = joint(stop_gradient(head_params), encoded)
    # Both domains and all terms share each kernel, of which a GPU would launch dozens.
    count, guessed = len(source_encoded), jnp.concatenate([labels, pseudo_labels])
    of_target = jnp.arange(len(encoded)) >= count
    log_p = log_softmax(jnp.concatenate([source_logits, target_logits]))
    rows = {
        ("classification", "entropy"): jnp.where(
            of_target, row_entropies(log_p), row_cross_entropies(log_p, guessed)
        ),
        ("source_joint", "target_joint"): row_cross_entropies(
            log_softmax(for_head), guessed + classes * of_target
        ),
        ("source_alignment", "target_alignment"): row_cross_entropies(
            log_softmax(for_encoder), guessed + classes * ~of_target
        ),
    }
    if consistency:
        for_both = for_head if joint_trains_encoder else joint(head_params, encoded)
        halves = log_softmax(for_both.reshape(-1, 2, classes))
        rows["source_consistency", "target_consistency"] = row_cross_entropies(
            halves, guessed[:, None]
        ).sum(axis=1)
    stacked = jnp.stack([*rows.values()])
    on_source, on_target = (part.mean(axis=1) for part in jnp.split(stacked, [count], axis=1))
    terms = {}
    for index, (source_name, target_name) in enumerate(rows):
        terms[source_name], terms[target_name] = on_source[index], on_target[index]
    return terms
