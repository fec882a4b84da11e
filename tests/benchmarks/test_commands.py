"""The benchmarks run and report consistent figures. No speed is asserted."""

import functools
import re
import time

import numpy as np
import pytest

import jaxts
from benchmarks import reporting, score, waiting
from benchmarks.baselines.sklearn_score import released_score
from benchmarks.race import Contender, Timing, race


def test_the_released_procedure_computes_the_same_score():
    features, logits, weights = score.candidate(4_800)
    logits = logits / 16  # unsure predictions, for which batches of 32 lose little information
    expected = float(jaxts.score(features, logits, weights).value)
    assert released_score(features, logits, weights) == pytest.approx(expected, abs=0.01)


def test_the_score_leads_with_equal_work(monkeypatch, capsys):
    def made_up_race(contenders, rounds):
        """A probe costs jaxts a millisecond. The peers take 2 s in float32, and else 6 s."""
        seconds = {}
        for name, contender in contenders.items():
            prepare = contender.prepare
            peer = {np.float32: 2, np.float64: 6}.get(prepare.args[-1])
            seconds[name] = peer or prepare.keywords.get("probes", 512) / 1e3
        return {name: Timing(s, s, s, 0, 0, 0) for name, s in seconds.items()}

    monkeypatch.setattr(score, "race", made_up_race)
    monkeypatch.setattr(jaxts, "hopkins", lambda *_, **__: 0.5)
    score.print_results([score.measure(20_000, 1, with_peer=True)])
    equal, saved = capsys.readouterr().out.split("What the defaults save")
    assert re.search(r"jaxts, faiss, 1,000 probes .*\| 2\.0 +\| 6\.0 ", equal)
    assert "default" not in equal
    assert re.search(r"jaxts, faiss, the default 512 .*\| 2\.0 +\|\n", saved)
    assert "scikit-learn" not in saved


def test_a_contender_that_fails_does_not_lose_the_others_times():
    contenders = {
        "broken": Contender(functools.partial(int, "no number")),
        "sound": Contender(functools.partial(functools.partial, time.sleep, 0)),
    }
    with pytest.raises(ExceptionGroup, match=r"broken failed\. sound took .* ms") as raised:
        race(contenders, 1)
    assert raised.group_contains(ValueError, match="no number")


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
