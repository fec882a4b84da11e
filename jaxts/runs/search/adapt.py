"""A search from start to finish, in a folder that survives a kill."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
from flax import nnx

from jaxts.data.reading import Data
from jaxts.errors import DivergedError, InputError
from jaxts.methods import RCA
from jaxts.runs.config import Config
from jaxts.runs.defaults import check_for_data, configure
from jaxts.runs.inputs import read_inputs
from jaxts.runs.manifest import Manifest
from jaxts.runs.progress import announce
from jaxts.runs.report.page import write_report
from jaxts.runs.search.examiner import Examiner, hold_out
from jaxts.runs.search.folder import SearchFolder
from jaxts.runs.search.ranking import BASELINE, DEFAULT_RULE, RULES, best, require_rule
from jaxts.runs.search.records import Checkpoint, Search, TrialRecord
from jaxts.runs.search.space import Space, choose_trials, trial_title
from jaxts.runs.search.trials import Pool
from jaxts.runs.search.verdict import Decision, choices, decide
from jaxts.runs.setup import prepare, with_backbone
from jaxts.runs.views import Viewer

SCORE_ROWS = 2_000  # a search scores many more checkpoints than a run does


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """A finished search, as in its `summary.json`. `jaxts.load(result.folder)` is the choice."""

    folder: Path
    verdict: str
    reasons: list[str]
    rule: str
    selected_trial: int
    selected_step: int
    ranking: list[dict[str, Any]]  # each trial's best checkpoint, best first
    rejected: list[dict[str, Any]]  # the trials that have none, and why


def adapt(
    source: Data | None = None,
    target: Data | None = None,
    *,
    target_test: Data | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    task: str | None = None,
    trials: int | None = None,
    space: Space | None = None,
    prune: bool = True,
    preset: str | None = None,
    encoder: nnx.Module | None = None,
    backbone_weights: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> SearchResult:
    """Choose the method, its settings and the checkpoint without target labels.

    The same call resumes a search that was cut short, and returns the result of a finished one.

    Args:
        trials: how many to run, source-only included; by default the usual pool or all of `space`.
        space: your own trials, such as `[{"method": "rca", "vat_radius": [1, 3]}]`, or a JSON file.
        prune: whether to stop hopeless trials early.
        **settings: those of `jaxts train rca`, which all trials start from.

    The other arguments are those of `fit`.
    """
    settings = {"score_rows": SCORE_ROWS} | settings
    if Config.resolve(RCA.name, preset, settings).plan.early_stop:
        raise InputError("early-stop is for jaxts train; a search stops hopeless trials itself")
    if jax.process_count() > 1:
        raise InputError("a search runs on one host; it uses all the devices there")
    inputs = read_inputs(
        source, target, target_test, task=task, label_column=label_column, id_column=id_column
    )
    preset, datasets = preset or task, (inputs.source, inputs.target)
    config = configure(RCA.name, preset, settings, *datasets, own_encoder=encoder is not None)
    pool = choose_trials(config, space, trials)
    base = Manifest.describe(config, preset, inputs)
    held_out = hold_out(inputs.source.class_indices(base.classes))
    if held_out.sum() < 2:
        raise InputError(f"{inputs.source.name}: a search needs 2 more rows than classes")
    base, backbone = with_backbone(base, encoder, backbone_weights)
    search = Search(base, pool, int(held_out.sum()), prune)
    for trial in range(len(pool)):
        check_for_data(search.config(trial), inputs.source)
    folder = SearchFolder(Path("runs", search.folder_name()) if out is None else Path(out))
    folder.require_free_for(search)
    announce("\n".join(inputs.describe()), enabled=progress)
    if (summary := folder.summary()) is not None:
        if inputs.oracle is not None and "oracle_accuracy" not in summary["ranking"][0]:
            announce("Note:    the search had finished, so no oracle is measured", enabled=progress)
        return select(folder.path, by=summary["rule"])

    examiners = {
        manifest.config.method.sees_target: Examiner(
            prepare(manifest, backbone, inputs, progress=progress), held_out
        )
        for manifest in (base, search.manifest(BASELINE))
    }

    viewers = {sees: Viewer(examiner.setup, inputs.target) for sees, examiner in examiners.items()}

    def record_views(checkpoints: Iterable[Checkpoint | None]) -> None:
        for checkpoint in checkpoints:
            if checkpoint and not (path := folder.view(checkpoint.key)).exists():
                manifest = search.manifest(checkpoint.trial)
                viewer = viewers[manifest.config.method.sees_target]
                variables = folder.weights(checkpoint.key, manifest)
                viewer.view(manifest.model, variables, checkpoint.step).save(path)

    def report(trial: int, record: TrialRecord) -> None:
        leader = best(record.checkpoints, "transfer_score")
        score = f", best score {leader.values['transfer_score']:.4f}" if leader else ""
        announce(
            f"Trial {trial} ({trial_title(pool[trial])}) {record.status} "
            f"after {record.seconds:.0f} s{score}",
            enabled=progress,
        )
        with contextlib.suppress(DivergedError):  # a later trial may yet succeed
            so_far = decide(search, folder.records(), DEFAULT_RULE)
            record_views([so_far.baseline, so_far.chosen])

    with folder.claim(search):
        folder.write_preprocessing(examiners[True].setup.preprocessing)
        announce(
            f"Searching in {folder.path}: {len(folder.records())} of {len(pool)} trials done, "
            f"on {jax.device_count()} × {jax.default_backend()}",
            enabled=progress,
        )
        Pool(folder, search, examiners, report).run()
        try:
            record_views(choices(search, folder.records()))
        except DivergedError:
            write_report(folder.path)
            raise
    return select(folder.path)


def select(folder: str | os.PathLike[str], *, by: str = DEFAULT_RULE) -> SearchResult:
    """Choose again from a search's records, by any rule, and make that the folder's model."""
    require_rule(by)
    files = SearchFolder(Path(folder))
    search = files.search()
    with files.locked():
        records = files.records()
        if len(records) < len(search.trials):
            raise InputError(f"{files.path}: the search has not finished; repeat its command")
        summary = _summary(search, decide(search, records, by), by)
        files.write_summary(summary)
        files.keep_only({checkpoint.key for checkpoint in choices(search, records)})
        write_report(files.path)
    return SearchResult(files.path, **summary)


def _summary(search: Search, decision: Decision, rule: str) -> dict[str, Any]:
    def row(checkpoint: Checkpoint) -> dict[str, Any]:
        values = {
            name: value if math.isfinite(value) else None
            for name, value in checkpoint.values.items()
            if name in RULES or name == "oracle_accuracy"
        }
        settings = search.trials[checkpoint.trial]
        return {"trial": checkpoint.trial, "settings": settings, "step": checkpoint.step, **values}

    return {
        "verdict": decision.verdict,
        "reasons": decision.reasons,
        "rule": rule,
        "selected_trial": decision.chosen.trial,
        "selected_step": decision.chosen.step,
        "ranking": [row(checkpoint) for checkpoint in decision.ranking],
        "rejected": [
            {"trial": trial, "settings": search.trials[trial], "reason": reason}
            for trial, reason in decision.rejections.items()
        ],
    }
