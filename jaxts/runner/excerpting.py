"""Making a folder's excerpt, from its data and the checkpoints that it keeps."""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.data.arrays import subset
from jaxts.models.heads import HeadOutput
from jaxts.models.parts import Variables
from jaxts.refining.correction import softmax
from jaxts.runner.baseline import baseline_logits, fit_baseline
from jaxts.runner.columns import in_table_order, telling_columns
from jaxts.runner.differences import moved_columns, oddness
from jaxts.runner.exhibits import exhibits
from jaxts.runner.inference import infer
from jaxts.runner.prepared import Prepared
from jaxts.runner.teaching import by_class
from jaxts.selection.records import Key
from jaxts.selection.selector import Selector
from jaxts.store.excerpt import SHOWN_ROWS, Excerpt, Notes
from jaxts.store.exhibits import LARGE, Exhibit, small
from jaxts.store.identity import row_ids

_MOST_ROWS = 2**16
_USUAL_VALUES, _MOST_VALUES = 2**24, 2**26  # of two bytes; the second, to have enough rows to show
_MOST_PICTURES = 4_096  # where each takes a pass through a network on pixels
_SOURCE_ROWS = 2_048
_MOST_EXAMPLES, _EXAMPLES_IN_ALL = 3, 1_000


def candidates_of(
    selector: Selector, delivered: list[Key], choices: Collection[Key]
) -> tuple[list[Key], Key | None]:
    """Those delivered, then the rules' `choices`; and the one that did not adapt."""
    found = list(dict.fromkeys([*delivered, *sorted(choices)]))
    reference = selector.reference
    return found, reference.key if reference and reference.key in found else None


def make_excerpt(
    prepared: Prepared,
    candidates: list[Key],
    reference: Key | None,
    weights: Callable[[Key], Variables],
    also: Iterable[int] = (),
) -> Excerpt:
    """The first of the `candidates` gives the features. `also` are target rows that must be in."""
    manifest, (source, target, *_) = prepared.manifest, prepared.inputs
    schema, lead = manifest.schema, candidates[0]
    variables = {key: weights(key) for key in candidates}
    network, data = manifest.network(lead[0]), prepared.data(manifest.trials[lead[0]].sees_target)

    width = 2 * len(network.class_weights(variables[lead].params))  # features are in float32
    width += (len(candidates) + 1) * network.classes + data.target.shape[1] * manifest.takes_rows
    drawn = np.random.RandomState(0).permutation(len(target))[: _row_count(manifest, width)]
    rows = np.concatenate([drawn, np.setdiff1d(np.fromiter(also, int), drawn)])
    shown = drawn[:SHOWN_ROWS]

    def outputs(key: Key) -> HeadOutput:
        own = subset(prepared.data(manifest.trials[key[0]].sees_target).target, rows)
        return infer(manifest.network(key[0]), variables[key], own, features=key == lead)

    found = [*map(outputs, candidates)]
    probabilities = np.stack([softmax(np.asarray(own.logits)) for own in found])
    if reference:
        baseline, unadapted = np.zeros((0, 0), "f"), probabilities[candidates.index(reference)]
    else:
        baseline = fit_baseline(*prepared.source[0])
        unadapted = softmax(baseline_logits(baseline, subset(prepared.data(False).target, rows)))

    # Adaptation draws any row towards a class, so feature rows are compared as they came.
    features, inputs = np.asarray(found[0].features), np.zeros((len(rows), 0))
    places = by_class(data.source_labels, min(_SOURCE_ROWS, _MOST_VALUES // width))
    if manifest.takes_rows:
        inputs, of_source = data.target[rows], data.source[places]
    else:
        own = infer(network, variables[lead], subset(data.source, places), "source")
        of_source = np.asarray(own.features)
    of_target = (inputs if manifest.takes_rows else features)[: len(shown)]
    size = np.abs(of_source).max() or 1  # a network's may be too large to square
    of_source, of_target = (own.astype("f") / size for own in (of_source, of_target))

    ids = row_ids(target)
    telling = telling_columns(schema, source)
    columns = in_table_order(schema, telling)
    notes = Notes(
        [ids[row] for row in rows],
        candidates,
        reference,
        columns,
        exhibits(schema, "target", target, shown, LARGE, columns),
        _typical(prepared, places, of_source, columns),
        moved_columns(schema, source.table, target.table) if schema.is_table else [],
        telling,
    )
    return Excerpt(
        rows,
        target.take(rows).row_digests(),
        inputs.astype(np.float16),
        features.astype(np.float32),
        probabilities.astype(np.float16),
        unadapted.astype(np.float16),
        oddness(of_source, of_target),
        np.bincount(source.class_indices(schema.classes)),
        baseline,
        notes,
    )


def _row_count(manifest: Manifest, width: int) -> int:
    scored = manifest.settings["score_rows"]
    most = _MOST_ROWS if manifest.takes_rows else min(_MOST_PICTURES, scored)
    return max(min(most, _USUAL_VALUES // width), min(SHOWN_ROWS, _MOST_VALUES // width))


def _typical(
    prepared: Prepared, places: np.ndarray, features: np.ndarray, columns: list[str]
) -> list[list[Exhibit]]:
    """For each class, those of these source rows that are nearest to its mean."""
    schema, labels = prepared.manifest.schema, prepared.source[0].labels[places]
    each = max(1, min(_MOST_EXAMPLES, _EXAMPLES_IN_ALL // len(schema.classes)))
    chosen = []
    for label in range(min(len(schema.classes), _EXAMPLES_IN_ALL)):
        own = np.flatnonzero(labels == label)
        distances = np.linalg.norm(features[own] - features[own].mean(axis=0), axis=1)
        chosen.append(own[distances.argsort(kind="stable")[:each]])
    rows = np.flatnonzero(~prepared.held_out)[places[np.concatenate(chosen)]]
    shown = map(small, exhibits(schema, "source", prepared.inputs.source, rows, columns=columns))
    return [[next(shown) for _ in own] for own in chosen]
