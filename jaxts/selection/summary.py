"""The content of `summary.json`."""

import math
from typing import Any

from jaxts.config.manifest import Manifest
from jaxts.selection.records import BASELINE, Evaluation, Records
from jaxts.selection.rules import RULES
from jaxts.selection.selector import Decision


def summarize(manifest: Manifest, records: Records, decision: Decision) -> dict[str, Any]:
    chosen = decision.chosen
    if not manifest.is_search:
        return {
            "selected_step": chosen.step,
            "transfer_score": chosen.values["transfer_score"],
            "last_step": records[BASELINE].step,
            "seconds": records[BASELINE].seconds,
        }

    def about(trial: int) -> dict[str, Any]:
        return {"trial": trial, "settings": manifest.trials[trial].entry}

    def row(evaluation: Evaluation) -> dict[str, Any]:
        values = {
            name: value if math.isfinite(value) else None
            for name, value in evaluation.values.items()
            if name in RULES or name == "oracle_accuracy"
        }
        return {**about(evaluation.trial), "step": evaluation.step, **values}

    return {
        "verdict": decision.verdict,
        "reasons": decision.reasons,
        "rule": decision.rule,
        "selected_trial": chosen.trial,
        "selected_step": chosen.step,
        "members": [{"trial": member.trial, "step": member.step} for member in decision.members],
        "ranking": [row(evaluation) for evaluation in decision.ranking],
        "rejected": [about(t) | {"reason": reason} for t, reason in decision.rejections.items()],
    }
