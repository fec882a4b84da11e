"""The benchmarks run and report consistent figures. No speed is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import jaxts
from benchmarks import reporting, waiting
from benchmarks.baselines.sklearn_score import released_score
from benchmarks.score import candidate


def test_the_released_procedure_computes_the_same_score():
    features, logits, weights = candidate(4_800)
    logits = logits / 16  # unsure predictions, for which batches of 32 lose little information
    expected = float(jaxts.score(features, logits, weights).value)
    assert released_score(features, logits, weights) == pytest.approx(expected, abs=0.01)


@pytest.mark.extended
def test_the_accelerator_benchmark_runs_every_part():
    small = "--networks quick --peers eager released --rows 600 --rounds 1 --steps 4 --json"
    output = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.accelerator", *small.split()],
        cwd=Path(__file__).parents[2],
    )
    results = json.loads(output)
    exact, rounded = results["agreement"]
    assert exact["losses"] < 1e-3
    assert exact["losses"] < rounded["losses"] < 0.1
    assert max(exact["score_faiss"], exact["score_xla"]) < 1e-4

    (step,) = results["step"]
    # The encoder's three wide convolutions, in 4 forward, 4 input-gradient and 3 kernel passes.
    wide = 11 * step["batch_size"] * 2 * 9 * 32 * 32 * (16 * 16 + 2 * 8 * 8)
    assert wide < step["flops"] < 1.3 * wide
    for table in (step, *results["score"]):
        assert table["speedups"].keys() == table["timings"].keys()
        assert all(timing["median"] > 0 for timing in table["timings"].values())
    (run,) = results["accuracy"][0]["runs"]
    assert run["selected_step"] == 4
    assert 0.3 < results["accuracy"][0]["plain_oracle_accuracy"] < 0.9
    assert all(0 < run[f"{name}_oracle_accuracy"] < 1 for name in ("rca", "source_only", "adabn"))


def test_a_table_takes_values_of_any_type(capsys):
    reporting.print_records([{"name": "a", "image_size": 56, "share": 1 / 3, "none": None}])
    assert capsys.readouterr().out.split()[-9:] == [
        "|",
        "a",
        "|",
        "56",
        "|",
        "0.33333",
        "|",
        "None",
        "|",
    ]


def test_a_wait_is_for_that_clones_code_and_ends_at_its_file(tmp_path):
    (clone := tmp_path / "clone").mkdir()
    (clone / "slow.py").write_text(
        "import os, time\n"
        "open('part', 'w').write(os.environ['JAXTS_CACHE'])\n"
        "os.rename('part', 'first')\n"
        "time.sleep(60)\n"
        "open('second', 'w')\n"
    )
    user = waiting._User(clone, tmp_path)
    user.seconds("slow", until="first")
    assert (tmp_path / "first").read_text() == str(tmp_path / "cache")
    assert not (tmp_path / "second").exists()
    with pytest.raises(SystemExit, match="absent failed"):
        user.seconds("absent")
