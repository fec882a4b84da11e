"""Raw tables, beside the same rows as a script encodes them, and beside two baselines."""

import argparse
import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import jaxts
from benchmarks import reporting
from benchmarks.baselines.plain import plain
from benchmarks.row_shifts import CREDIT, READERS


def _cells(path: Path, **options: Any) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, na_filter=False, **options)


def _census(data: Path, sex: str) -> str:
    table = _cells(data / "tables/adult.csv")
    own = table[table["sex"].str.strip() == sex][:3_000]
    return own.drop(columns=["sex", "fnlgwt", "native_country", "relationship"]).to_csv(index=False)


def _heart(data: Path, hospital: str) -> str:
    table = _cells(data / f"tables/processed.{hospital}.data", header=None)
    return table.iloc[:, :10].assign(ill=table[13] != "0").to_csv(index=False, header=False)


def _wine(data: Path, colour: str) -> str:
    table = _cells(data / f"tables/winequality-{colour}.csv")
    return table.assign(quality=table["quality"].astype(int) > 5).to_csv(index=False)


RAW: dict[str, Callable[[Path, str], str]] = {
    "census Male Female": _census,
    "heart cleveland hungarian": _heart,
    "wine white red": _wine,
}
"""Each gives a domain as a CSV whose last column is the label."""


def oracle_accuracy(verb: str, source: Any, target: Any, seed: int, **options: Any) -> float:
    with tempfile.TemporaryDirectory() as out:
        result = getattr(jaxts, verb)(source, target, out=out, seed=seed, progress=False, **options)
    return 100 * result.oracle_accuracy


def boosted_accuracy(source: str, target: str, has_header: bool) -> float:
    """Gradient boosting takes categories and blanks as they are."""
    options = {"header": 0 if has_header else None, "na_values": "?", "skipinitialspace": True}
    first, second = (pd.read_csv(io.StringIO(text), **options) for text in (source, target))
    both = pd.concat([first, second]).iloc[:, :-1].rename(columns=str)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    model = HistGradientBoostingClassifier(random_state=0).fit(
        both[: len(first)], first.iloc[:, -1]
    )
    return 100 * model.score(both[len(first) :], second.iloc[:, -1])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="laid out as in docs/balance.md")
    parser.add_argument("--verb", choices=("fit", "adapt"), default="adapt")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(arguments)

    rows = []
    for shift, raw in RAW.items():
        family, *domains = shift.split()
        source, target = (READERS[family](options.data, name) for name in domains)
        texts = [raw(options.data, name) for name in domains]
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"{name}.csv") for name in domains]
            for file, text in zip(files, texts, strict=True):
                file.write_text(text, "utf-8")
            verb, seeds = options.verb, range(options.seeds)
            as_raw = [oracle_accuracy(verb, files[0], files[1], s, label_column=-1) for s in seeds]
        encoded = [oracle_accuracy(verb, source, target, seed) for seed in seeds]
        theirs = 100 * np.mean(plain(*source, target[0]) == target[1])
        boosted = boosted_accuracy(texts[0], texts[1], has_header=family != "heart")
        ours = [f"{np.mean(own):.1f} ± {np.std(own):.1f}" for own in (as_raw, encoded)]
        rows.append([f"{family} {'→'.join(domains)}", *ours, f"{theirs:.1f}", f"{boosted:.1f}"])
    print("Oracle accuracy in percent")
    reporting.print_table(
        ["Shift", "Raw", "Encoded by a script", "Plain", "Gradient boosting"], rows
    )
    print(CREDIT)
    reporting.print_environment()


if __name__ == "__main__":
    main()
