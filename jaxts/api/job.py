"""A run or a search from start to finish: in memory, or in a folder that survives a kill."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxts.api.predictor import Predictor, stored_model
from jaxts.config.manifest import Manifest
from jaxts.config.request import Request
from jaxts.config.space import settings_title
from jaxts.data.arrays import digest
from jaxts.data.inputs import Inputs
from jaxts.data.schema import Schema
from jaxts.errors import DivergedError, InputError, warn_of
from jaxts.files import remove, write_json
from jaxts.models.backbones import Pretrained
from jaxts.report.charts import prepare_embedding
from jaxts.report.page import write_report
from jaxts.runner import hosts, program_cache
from jaxts.runner.compilation import return_freed_memory
from jaxts.runner.console import announce
from jaxts.runner.history import History, Watcher
from jaxts.runner.journal import Journal, restore
from jaxts.runner.loop import Loop
from jaxts.runner.oracle import oracle_sha256
from jaxts.runner.prepared import Prepared
from jaxts.runner.preprocessing import Preprocessing
from jaxts.runner.progress import starting_line, watch_progress
from jaxts.runner.tensorboard_log import TensorBoardLog
from jaxts.selection.records import BASELINE
from jaxts.selection.selector import Selector
from jaxts.selection.summary import summarize
from jaxts.store.folder import Folder
from jaxts.store.identity import with_new_ids
from jaxts.store.opening import claimed, locked, open_folder, require_usable

Summary = dict[str, Any]


class Trained(NamedTuple):
    manifest: Manifest
    summary: Summary
    model: Predictor


def train_in_memory(request: Request, inputs: Inputs, *, progress: bool) -> Trained:
    manifest, backbone = request.fresh(inputs, Schema.of(inputs))
    warn_of(inputs.notes)
    _require_devices(manifest)
    prepared = Prepared(manifest, inputs, backbone, progress=progress, use_cache=False)
    return _train(prepared, History(), [], None, progress)


@program_cache.writing()
def train_in_folder(
    request: Request,
    read: Callable[..., Inputs],
    out: str | os.PathLike[str] | None,
    *,
    progress: bool,
    tensorboard: bool = False,
) -> tuple[Path, Trained]:
    """Start, resume, or return what the folder has finished. Bad input leaves it untouched."""
    progress = progress and hosts.is_first()
    inputs, shared, manifest, backbone = _settle(request, read, out, progress)
    folder, path = Folder(shared.path), shared.path
    if (summary := shared.summary()) is not None:
        if tensorboard and hosts.is_first():
            with contextlib.closing(TensorBoardLog(folder.tensorboard)) as log:
                log(History(open_folder(path).records()))
        return path, _finished(shared, manifest, summary, inputs, progress)

    _require_devices(manifest)
    learnt = hosts.from_first(folder.file("preprocessing").exists)
    stored = Preprocessing.stored_in(shared, manifest) if learnt else None
    with hosts.all_or_none():
        prepared = Prepared(manifest, inputs, backbone, stored, progress=progress)
        prepared.check()
    with contextlib.ExitStack() as held:
        hosts.from_first(lambda: held.enter_context(claimed(path, manifest)))
        history = restore(shared, manifest)
        journal = Journal(folder, prepared, history)
        hosts.from_first(lambda: journal.start(history))
        watchers: list[Watcher] = [journal]
        if tensorboard and hosts.is_first():
            watchers += [held.enter_context(contextlib.closing(TensorBoardLog(folder.tensorboard)))]
        announce(starting_line(manifest, history.records, path), enabled=progress)
        prepare_embedding()
        try:
            trained = _train(prepared, history, watchers, path, progress)
        except DivergedError as error:
            if hosts.is_first():
                write_report(path, failure=str(error))
            raise
        hosts.from_first(lambda: journal.finish(history, lambda: conclude(folder, trained.summary)))
    return path, trained


def conclude(folder: Folder, summary: Summary) -> None:
    """Write the summary and the report. The caller holds the lock."""
    remove(folder.report)  # or a kill would leave an outdated one for good
    write_json(folder.summary_file, summary)
    write_report(folder.path)


def _settle(
    request: Request,
    read: Callable[..., Inputs],
    out: str | os.PathLike[str] | None,
    progress: bool,
) -> tuple[Inputs, Folder, Manifest, Pretrained | None]:
    """The data, the folder, what it is to hold, and what a backbone starts from."""
    shared, held = (None, None) if out is None else _opened(Path(out))
    with hosts.all_or_none():
        inputs, fresh = read(stored=held and held.schema.encoding), None
        schema = Schema.of(inputs)
        if out is None:
            fresh = request.fresh(inputs, schema)
            out = Path("runs", request.folder_name(fresh[0]))
    if shared is None:
        shared, held = _opened(Path(out))
    path = shared.path
    with hosts.all_or_none():
        manifest, backbone = (
            request.resumed(held, schema, path) if held else fresh or request.fresh(inputs, schema)
        )
    hosts.require_same_run(digest(manifest.identity()))
    announce("\n".join(inputs.description), enabled=progress)
    if not progress and hosts.is_first():
        warn_of(inputs.notes)
    if held and hosts.is_first():
        others = settings_title(request.departures(held, inputs))
        line = f"The settings stored in {path} take the place of the defaults"
        announce(f"{line}: {others}" if others else line, enabled=progress or bool(others))
    return inputs, shared, manifest, backbone


def _opened(path: Path) -> tuple[Folder, Manifest | None]:
    """The folder, and what it holds already."""
    shared = hosts.SharedFolder(path)
    hosts.from_first(lambda: require_usable(path))
    return shared, shared.manifest() if shared.description() else None


def _require_devices(manifest: Manifest) -> None:
    if not manifest.is_search:
        hosts.require_divisible(manifest.settings["batch_size"])
    elif jax.process_count() > 1:
        raise InputError("a search runs on one host; it uses all the devices there")


def _train(
    prepared: Prepared,
    history: History,
    watchers: Sequence[Watcher],
    folder: Path | None,
    progress: bool,
) -> Trained:
    manifest = prepared.manifest
    # Under a caller's x64, the settings would be traced as float64 and spread to the gradients.
    with watch_progress(manifest, history, enabled=progress) as show, jax.enable_x64(False):
        # A fit in memory is often one of many on folds of other sizes, which then share a scan.
        Loop(prepared, history, [*watchers, show], scores_apart=folder is None).run()
    return_freed_memory()
    if not manifest.is_search and (record := history.records[BASELINE]).status == "diverged":
        plan, step = manifest.trials[BASELINE].plan, record.step
        kept = f"step {step} is kept in {folder}" if step else "no checkpoint had been saved"
        raise DivergedError(
            f"training diverged between steps {step} and {min(step + plan.eval_every, plan.steps)} "
            f"(a loss, weight or score is not finite){f'; {kept}' if folder else ''}. "
            "Try a lower learning-rate"
        )
    decision = Selector(manifest, history.records).decide()
    summary = summarize(manifest, history.records, decision)
    weights = {member.key: history.weights[member.key] for member in decision.members}
    model = Predictor(manifest, prepared.preprocessing, weights)
    return Trained(manifest, _with_oracle(summary, prepared, model), model)


def _finished(
    shared: Folder, manifest: Manifest, summary: Summary, inputs: Inputs, progress: bool
) -> Trained:
    """Nothing is written, unless the labels or the ids are new, or the report is missing."""
    folder, model, before = Folder(shared.path), stored_model(shared, manifest, summary), summary
    labels = inputs.oracle and oracle_sha256(inputs.oracle, model.classes)
    if labels and manifest.is_search and "oracle_accuracy" not in summary["ranking"][0]:
        announce("Note:    the search had finished, so no oracle is measured", enabled=progress)
    elif labels and not manifest.is_search and summary.get("oracle_sha256") != labels:
        prepared = Prepared(manifest, inputs, None, model.preprocessing, progress=progress)
        summary = _with_oracle(summary, prepared, model)
    with hosts.all_or_none():
        if hosts.is_first():
            renamed = with_new_ids(folder, inputs.target)
            if renamed or summary != before or not folder.report.exists():
                with locked(folder.path):
                    if renamed:
                        renamed.save(folder)
                    conclude(folder, summary)
    return Trained(manifest, summary, model)


def _with_oracle(summary: Summary, prepared: Prepared, model: Predictor) -> Summary:
    """With the delivered model's accuracy on all the labelled rows, if there are any."""
    if not (oracle := prepared.oracle(model.preprocessing.sees_target)):
        return summary
    labels = {} if prepared.manifest.is_search else {"oracle_sha256": oracle.sha256}
    return summary | {"oracle_accuracy": oracle.accuracy(model.members), **labels}
