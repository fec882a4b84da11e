"""The sections on what the folder's model makes of the target."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxts.config.manifest import Manifest
from jaxts.report import balance, trust
from jaxts.report.names import abridged
from jaxts.selection.records import Key
from jaxts.store.excerpt import Excerpt
from jaxts.store.exhibits import Exhibit, examples_by_class, readable_columns, small
from jaxts.store.ledger import Ledger
from jaxts.store.views import View

_COUNTED = slice(4_096)
_ODDEST = 12
_COLUMNS_OF_EXAMPLES = 12
_CARDS_IN_SIGHT = 12
_TEXTS_IN_SIGHT = 24


def of_view(manifest: Manifest, view: View, source_only: View | None) -> dict[str, Any]:
    """Of one checkpoint, for a folder that has no excerpt."""
    details, names = view.details, abridged(manifest.schema.classes)
    unadapted = source_only.target_counts if source_only else None
    return (
        balance.compared(names, view.source_counts, view.target_counts, unadapted)
        | _cards(names, view.target_counts, details["examples"])
        | _columns(manifest, details.get("columns", []), details.get("telling", []))
    )


def of_excerpt(
    manifest: Manifest, excerpt: Excerpt, delivered: list[Key], ledger: Ledger, *, adapts: bool
) -> dict[str, Any]:
    """`adapts` says whether the `delivered` checkpoints have seen the target."""
    if step := ledger.current:
        probabilities = excerpt.refined(step.candidates, ledger.correction(step), _COUNTED)
    else:
        probabilities = excerpt.probabilities_of(delivered, _COUNTED).mean(axis=0)
    notes, names = excerpt.notes, abridged(manifest.schema.classes)
    ours, theirs = probabilities.argmax(axis=1), excerpt.unadapted[_COUNTED].argmax(axis=1)
    counts, unadapted = (np.bincount(own, minlength=len(names)) for own in (ours, theirs))
    adapted = bool(step) or adapts
    examples = examples_by_class(
        probabilities[: len(notes.exhibits)], lambda places: [notes.exhibits[p] for p in places]
    )
    oddest = [
        small(notes.exhibits[place])
        | {"confidence": probabilities[place].max(), "name": names[ours[place]]}
        for place in np.argsort(-excerpt.oddness, kind="stable")[:_ODDEST]
    ]
    moved = [own for own in notes.moved if round(own["distance"], 3)]
    moved_names = abridged(own["column"] for own in moved)
    return (
        balance.compared(names, excerpt.source_counts, counts, unadapted if adapted else None)
        | _cards(names, counts, examples)
        | _columns(manifest, notes.columns, notes.telling)
        | {
            "adapted": adapted,
            "unadapted": trust.unadapted_name(manifest, notes.reference),
            "differs": np.mean(ours != theirs),
            "moved": [*zip(moved_names, moved, strict=True)],
            "oddest": _with_short_ids(oddest),
            "far": np.mean(excerpt.oddness > 1),
        }
    )


def _cards(names: list[str], counts: np.ndarray, examples: list[dict[str, Any]]) -> dict[str, Any]:
    """The largest classes are in sight, and the page folds the others away."""
    has_texts = any("text" in row for own in examples for row in own["most"])
    each = max(1, _TEXTS_IN_SIGHT // (2 * len(examples))) if has_texts else None

    def card(own: dict[str, Any]) -> dict[str, Any]:
        most, least = own["most"][:each], own["least"][:each]
        rows, index = _with_short_ids([*most, *least]), own["class"]
        ends = {"Most confident": rows[: len(most)], "Least confident": rows[len(most) :]}
        return {"name": names[index], "count": counts[index], "ends": ends}

    by_size = sorted(examples, key=lambda own: -counts[own["class"]])
    parts = {"cards": by_size[:_CARDS_IN_SIGHT], "folded_cards": by_size[_CARDS_IN_SIGHT:]}
    are_narrow = not has_texts and all(len(own["most"]) <= 1 for own in examples)
    return {"are_cards_narrow": are_narrow} | {
        name: [*map(card, sorted(part, key=lambda own: own["class"]))]
        for name, part in parts.items()
    }


def _with_short_ids(rows: list[Exhibit]) -> list[Exhibit]:
    ids = abridged(row["id"] for row in rows)
    return [row | {"id": own} for row, own in zip(rows, ids, strict=True)]


def _columns(manifest: Manifest, columns: list[str], telling: Sequence[str]) -> dict[str, Any]:
    """Each is its place among a row's cells, and its name. Older folders did not rank them."""
    names = abridged(columns)
    ranked = [(place, names[place]) for place in map(columns.index, telling)] or [*enumerate(names)]
    return {
        "columns": ranked,
        "example_columns": ranked[:_COLUMNS_OF_EXAMPLES],
        "all_columns": len(readable_columns(manifest.schema)),
        "are_telling": bool(telling),
    }
