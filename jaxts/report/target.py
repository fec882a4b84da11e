"""The sections on what the folder's model makes of the target."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.report import trust
from jaxts.selection.records import Key
from jaxts.store.excerpt import Excerpt
from jaxts.store.exhibits import examples_by_class, small
from jaxts.store.ledger import Ledger
from jaxts.store.views import View

_COUNTED = slice(4_096)
_BALANCE_ROWS = 20
_ODDEST = 12


def of_view(manifest: Manifest, view: View) -> dict[str, Any]:
    """Of one checkpoint, for a folder that has no excerpt."""
    return _classes(manifest, view.source_counts, [view.target_counts], view.details["examples"])


def of_excerpt(
    manifest: Manifest, excerpt: Excerpt, delivered: list[Key], ledger: Ledger
) -> dict[str, Any]:
    if step := ledger.current:
        probabilities = excerpt.refined(step.candidates, ledger.correction(step), _COUNTED)
    else:
        probabilities = excerpt.probabilities_of(delivered, _COUNTED).mean(axis=0)
    notes, classes = excerpt.notes, manifest.schema.classes
    ours, theirs = probabilities.argmax(axis=1), excerpt.unadapted[_COUNTED].argmax(axis=1)
    counts = [np.bincount(own, minlength=len(classes)) for own in (ours, theirs)]
    examples = examples_by_class(
        probabilities[: len(notes.exhibits)], lambda places: [notes.exhibits[p] for p in places]
    )
    oddest = [
        small(notes.exhibits[place])
        | {"confidence": probabilities[place].max(), "name": classes[ours[place]]}
        for place in np.argsort(-excerpt.oddness, kind="stable")[:_ODDEST]
    ]
    return _classes(manifest, excerpt.source_counts, counts, examples) | {
        "unadapted": trust.unadapted_name(manifest, notes.reference),
        "differs": np.mean(ours != theirs),
        "columns": notes.columns,
        "moved": notes.moved,
        "oddest": oddest,
        "far": np.mean(excerpt.oddness > 1),
    }


def _classes(
    manifest: Manifest,
    source_counts: np.ndarray,
    predicted_counts: Sequence[np.ndarray],
    examples: list[dict[str, Any]],
) -> dict[str, Any]:
    """`predicted_counts` are the model's, and any of the one that did not adapt."""
    names, own = manifest.schema.classes, predicted_counts[0]
    shares = np.array([counts / counts.sum() for counts in (source_counts, *predicted_counts)])
    shown = np.sort(np.argsort(-np.abs(shares[1] - shares[0]), kind="stable")[:_BALANCE_ROWS])
    return {
        "balance": [(names[index], shares[:, index]) for index in shown],
        "largest_share": shares.max(),
        "rows": int(own.sum()),
        "examples": [
            entry | {"name": names[entry["class"]], "count": own[entry["class"]]}
            for entry in examples
        ],
    }
