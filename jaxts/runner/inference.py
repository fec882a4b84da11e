"""Evaluation-mode passes over any number of rows, which need not fit in memory."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxts.data.arrays import Rows, chunks
from jaxts.models.heads import HeadOutput
from jaxts.models.network import Domain, HeadName, Network
from jaxts.models.parts import Variables
from jaxts.runner.compilation import compiled
from jaxts.runner.padding import filled_with_repeats
from jaxts.training.inference import FEWEST_ROWS, rows_at_once


def infer(
    network: Network,
    variables: Variables,
    rows: Rows,
    domain: Domain = "target",
    head: HeadName = "class",
    *,
    features: bool = True,
) -> HeadOutput:
    """Without `features`, they have no columns and take no memory."""
    of_batch, outputs = inference_of(network, variables, domain, head), []
    for batch in batches_of(rows):
        output: Any = of_batch(batch)
        if not features:
            output = output._replace(features=np.empty((len(batch), 0)))
        outputs.append(jax.device_get(output))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(rows)], *outputs)


def inference_of(
    network: Network, variables: Variables, domain: Domain, head: HeadName = "class"
) -> Callable[[jax.Array], HeadOutput]:
    """A function from one of `batches_of` to its outputs, which stay on the device."""
    # Given only what it uses, one program serves all methods and both domains.
    params, statistics = dict(variables.params), {"target": variables.statistics[domain]}
    if head == "joint":
        statistics["adversary"] = variables.statistics["adversary"]
    else:
        network = dataclasses.replace(network, adversary_kind=None)
        params.pop("adversary", None)
    placed = jax.device_put(Variables(params, statistics))

    def of_batch(batch: jax.Array) -> HeadOutput:
        brief = batch.shape[1:] == (network.encoder_inputs,)  # nearly all its work is one product
        return compiled(_infer, network, head, brief=brief)(placed, batch)

    return of_batch


def batches_of(rows: Rows) -> Iterator[jax.Array]:
    """Batches are filled up with repeats to one of few sizes, since each size is a compilation."""
    size = min(rows_at_once(rows.shape), max(FEWEST_ROWS, 1 << (len(rows) - 1).bit_length()))
    for start in range(0, len(rows), size):
        batch = rows[start : start + size].astype(np.float32)
        yield jax.device_put(filled_with_repeats(batch, size))


def averaged_logits(
    members: Sequence[tuple[Network, Variables]],
    rows: Rows,
    domain: Domain = "target",
    head: HeadName = "class",
) -> np.ndarray:
    """Of several networks on the same rows, which are read only once."""

    def of_part(part: Rows) -> np.ndarray:
        return averaged([infer(*m, part, domain, head, features=False).logits for m in members])

    return of_part(rows) if len(members) == 1 else np.concatenate([*map(of_part, chunks(rows))])


def averaged(logits: Sequence[Any]) -> Any:
    """The logarithm of the mean softmax, in NumPy or traced. One model's stay as they are."""
    if len(logits) == 1:
        return logits[0]
    xp = logits[0].__array_namespace__()
    shifted = xp.stack([own - own.max(axis=1, keepdims=True) for own in logits])
    logs = shifted - xp.log(xp.exp(shifted).sum(axis=2, keepdims=True))
    return functools.reduce(xp.logaddexp, logs) - math.log(len(logits))


def confidence_of(logits: np.ndarray) -> np.ndarray:
    """The softmax probability of each row's predicted class."""
    return 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)


def _infer(network: Network, head: HeadName, variables: Variables, batch: jax.Array) -> HeadOutput:
    return network.infer(*variables, batch, head=head)
