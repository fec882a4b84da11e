"""`jaxts score FILE...`."""

import argparse
import json
import math
from collections.abc import Iterable, Sequence

from jaxts.api.comparison import Scored, rank_files, too_close
from jaxts.cli.tables import table
from jaxts.validators import VALIDATORS

_PARTS = {
    "transfer_score": "Transfer\nScore",
    "sampling_error": "sampling\nerror",
    "hopkins": "Hopkins",
    "mutual_information": "mutual\ninform.",
    "uniformity": "uniformity",
}
_SHORT_TITLES = {"proxy_a_distance": "A-dist.", "source_accuracy": "src acc."}


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_score)
    parser.description = "Rank checkpoints from any framework by their Transfer Score."
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="FILE",
        help=".npz file with features [N, D] and logits [N, K] on the same target rows, the last "
        "layer's weights [D, K], and optionally source_features, source_logits and source_labels; "
        "or a folder of them",
    )
    parser.add_argument("--json", action="store_true", dest="as_json", help="print JSON")


def _score(paths: list[str], as_json: bool) -> None:
    ranked = rank_files(paths)
    print(_json(ranked) if as_json else _report(ranked))


def _json(ranked: Sequence[Scored]) -> str:
    candidates = [
        {"path": path} | {name: x if math.isfinite(x) else None for name, x in values.items()}
        for path, values in ranked
    ]
    result = {
        "best": ranked[0].path,
        "within_sampling_error": too_close(ranked),
        "candidates": candidates,
    }
    return json.dumps(result, indent=2, allow_nan=False)


def _report(ranked: Sequence[Scored]) -> str:
    names = [_printable(path) for path, _ in ranked]
    others = {
        name: f"{_SHORT_TITLES.get(name, validator.title)}\n"
        + ("(higher)" if validator.higher_is_better else "(lower)")
        for name, validator in VALIDATORS.items()
        if name not in _PARTS and any(name in values for _, values in ranked)
    }
    rows = [[*row, name] for row, name in zip(_rows(ranked, _PARTS), names, strict=True)]
    lines = [table(["#", *_PARTS.values(), "file"], rows, ends_in_text=True)]
    lines += ["", "Other validators, and which way is better:"]
    lines += [table(["#", *others.values()], _rows(ranked, others))]
    lines += ["", f"Best: {names[0]}"]
    if too_close(ranked):
        lines.append("The top two are within sampling error: the score cannot tell them apart.")
    if any(math.isnan(values["transfer_score"]) for _, values in ranked):
        lines.append("A file scored as nan holds a NaN or an infinity, and is never chosen.")
    return "\n".join(lines)


def _rows(ranked: Sequence[Scored], names: Iterable[str]) -> list[list[str]]:
    return [
        [str(place), *(f"{values[name]:z.4f}" if name in values else "-" for name in names)]
        for place, (_, values) in enumerate(ranked, 1)
    ]


def _printable(path: str) -> str:
    return path if path.isprintable() else ascii(path)
