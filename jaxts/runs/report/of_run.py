"""What the page says about one training run."""

from typing import Any

from jaxts.runs.folder import RunFolder
from jaxts.runs.report import sections
from jaxts.runs.selection import select
from jaxts.runs.views import View


def contents(folder: RunFolder) -> dict[str, Any]:
    manifest, evaluations, summary = folder.manifest(), folder.evaluations(), folder.summary()
    config = manifest.config
    page = {"manifest": manifest, "finished": summary is not None}
    if not evaluations:
        return page | {"headline": "No checkpoint yet"}

    chosen, selection = folder.chosen(config), select(evaluations, config)
    score = f"Transfer Score, {chosen['transfer_score']:.3f}"
    if selection.best is None:
        why = "It is the latest. None is chosen until the ramps are over."
    elif selection.settled:
        why = f"Of the first three evaluations that had settled, it has the highest {score}."
    else:
        why = f"Of the checkpoints after the ramps, it has the highest {score}."
    reasons = [why]
    if config.method.sees_target:
        reasons.append(
            "One run cannot show that adapting helped; jaxts adapt compares it with not adapting."
        )
    before, after = (View.load(folder.view(name)) for name in ("start", "chosen"))
    last = evaluations[-1]
    return page | {
        "headline": f"Chosen checkpoint{'' if summary else ' so far'}: step {chosen['step']:,}",
        "reasons": reasons,
        "can_predict": True,
        "oracle_accuracy": (summary or chosen).get("oracle_accuracy"),
        "curves": sections.curves(manifest, evaluations, chosen["step"]),
        "pictures": sections.pictures(manifest, before, after, "Before: step 0"),
        "throughput": sections.throughput(config, last["step"], last["seconds"]),
    }
